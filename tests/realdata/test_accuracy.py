"""Accuracy on public data. Speed is measured in bench/."""

import json

import numpy as np

from bench import datasets
from hybridcc import CascadeClassifier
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
