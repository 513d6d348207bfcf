"""Accuracy on public data. Speed is measured in bench/."""

import json

import numpy as np
import pytest

from bench import datasets, tables
from hybridcc import CascadeClassifier, CNNClassifier, HopfieldClassifier, RBFClassifier
from support import run_python, succeeds


def accuracy(split, seed=0):
    model = CascadeClassifier(random_state=seed).fit(split.X, split.y)
    return model.score(split.X_test, split.y_test)


def test_letter_from_the_command_on_two_ranks(tmp_path):
    train, test = (datasets.DATA / f"letter_{part}.csv" for part in ("train", "test"))
    model = tmp_path / "letter.hcc"
    result = run_python(
        "-m", "hybridcc", "train", train, "--target", "letter", "-o", model, ranks=2
    )
    assert result.returncode == 0, result.stderr
    # One seed varies by about 0.2 points around the median.
    assert json.loads(succeeds("score", model, test, "--json").stdout)["accuracy"] >= 0.973


def test_letter_and_satellite_medians():
    for split, target in (datasets.letter(), 0.975), (datasets.satellite(), 0.905):
        assert np.median([accuracy(split, seed) for seed in range(5)]) >= target


def test_orl_faces_from_five_pictures_each():
    assert np.mean([accuracy(split) for split in datasets.orl_splits(5)]) >= 0.95


@pytest.mark.parametrize(
    ("model", "size", "splits", "least"),
    [
        (RBFClassifier(), (16, 16), 10, 0.962),
        (HopfieldClassifier(image_shape=(112, 92)), (92, 112), 10, 0.8),
        (CNNClassifier(image_shape=(28, 23), mirror=True), (23, 28), 2, 0.962),
    ],
    ids=["rbf", "hopfield", "cnn"],
)
def test_the_papers_networks_on_orl(model, size, splits, least):
    model.set_params(random_state=0)
    chosen = list(datasets.orl_splits(5, datasets.orl_images(size=size)))[:splits]
    assert np.mean([model.fit(s.X, s.y).score(s.X_test, s.y_test) for s in chosen]) >= least


@pytest.mark.parametrize(
    ("name", "catboost"), [("churn", 0.284), ("concrete", 4.542), ("puma32h", 0.00712)]
)
def test_real_tables_are_near_catboost_or_better(name, catboost):
    """Its errors are those of `python -m bench.tables --validation`."""
    (task,) = (task for task in tables.tasks(validation=True) if task.name == name)
    assert tables.measure(tables.hybridcc, task)[0] < 1.06 * catboost
