"""Resuming a fit, in one process."""

import resource
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_friedman1

from hybridcc import CascadeClassifier, CascadeRegressor, load
from hybridcc.arrays import digest
from hybridcc.estimators.cascade import CascadeEstimator
from support import PLANTS, refusal, succeeds

X, values = make_friedman1(9000, noise=1, random_state=0)
labels = np.digitize(values, [12, 17])


def outcome(model):
    history = [entry | {"seconds": 0} for entry in model.history_]
    metadata, arrays = model.to_contents()
    return (
        digest(*arrays.values()),
        history,
        metadata["stop_reason"],
        metadata["inverse_temperature"],
        metadata["metrics"],
    )


def fit_one_round(model, *data):
    """Returns whether the fit had to be interrupted."""

    def interrupt(self, entry):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CascadeEstimator, "_report", interrupt)
        try:
            model.fit(*data)
        except KeyboardInterrupt:
            return True
    return False


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (CascadeClassifier(block_size=16), 9000, labels),
        (CascadeRegressor(block_size=16, steps=100, max_units=96), 200, values),
        (CascadeClassifier("classic", patience=3, siblings=True), 150, labels),
        (CascadeRegressor(max_units=64, block_size=16, early_stopping=False), 200, values),
        (CascadeRegressor(loss="quantile", quantile=0.8, max_units=400), 400, values),
        (CascadeClassifier(candidates="trees", max_units=200), 400, labels),
    ],
)
def test_a_fit_interrupted_after_every_round_ends_as_an_unbroken_one(tmp_path, model, rows, y):
    data = X[:rows], y[:rows]
    unbroken = clone(model).set_params(random_state=0).fit(*data)
    model = clone(unbroken).set_params(checkpoint=tmp_path / "c.hcc")
    interruptions = 0
    while fit_one_round(model, *data):
        interruptions += 1
    assert interruptions == len(unbroken.history_) > 2
    assert outcome(model) == outcome(unbroken) == outcome(load(tmp_path / "c.hcc"))


def test_a_fit_without_a_seed_keeps_the_one_that_it_drew(tmp_path):
    model = CascadeRegressor(max_units=32, checkpoint=tmp_path / "a")
    assert fit_one_round(model, X, values)
    (tmp_path / "b").write_bytes((tmp_path / "a").read_bytes())
    twin = clone(model).set_params(checkpoint=str(tmp_path / "b"))
    assert outcome(model.fit(X, values)) == outcome(twin.fit(X, values))


def test_a_warm_start_resumes_too(tmp_path):
    models = [CascadeClassifier(max_units=16, random_state=0).fit(X, labels) for _ in range(2)]
    for model in models:
        model.set_params(warm_start=True, max_units=48, block_size=16, patience=5)
    assert fit_one_round(models[0].set_params(checkpoint=tmp_path / "c"), X, labels)
    assert outcome(models[0].fit(X, labels)) == outcome(models[1].fit(X, labels))


def test_a_job_that_ran_out_of_time_can_be_given_more(tmp_path):
    model = CascadeClassifier(max_time=1e-6, random_state=0, checkpoint=tmp_path / "c")
    assert model.fit(X, labels).stop_reason_ == "max_time"
    unhurried = CascadeClassifier(random_state=0).fit(X, labels)
    assert outcome(model.set_params(max_time=None).fit(X, labels)) == outcome(unhurried)


def test_other_files_and_other_jobs_are_refused_and_kept(tmp_path):
    path = tmp_path / "c.hcc"
    model = CascadeClassifier(max_units=16, random_state=0, checkpoint=path).fit(X, labels)

    def refused(message, model=model, data=(X, labels)):
        before = path.read_bytes()
        with pytest.raises(ValueError, match=rf"c\.hcc: .*{message}"):
            model.fit(*data)
        assert path.read_bytes() == before

    refused("different rows", data=(X[1:], labels[1:]))
    refused("different classes", data=(X, labels + 1))
    refused("different max_units", clone(model).set_params(max_units=32))
    refused(
        "different kinds of model", CascadeRegressor(max_units=16, random_state=0, checkpoint=path)
    )
    path.write_bytes(path.read_bytes()[:-40])
    refused("truncated")
    model.save(path)
    refused("not a checkpoint")


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_write_that_finds_no_room_keeps_the_previous_checkpoint(tmp_path):
    path = tmp_path / "c.hcc"
    model = CascadeClassifier(random_state=0, checkpoint=path)
    assert fit_one_round(model, X, labels)
    before = path.read_bytes()
    (tmp_path / ".c.hcc.0123456789ab.tmp").write_text("what a killed writer left")
    with files_limited_to(len(before)), pytest.raises(OSError, match=r"c\.hcc"):
        model.fit(X, labels)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_the_command_predicts_from_a_checkpoint(tmp_path):
    model, checkpoint = tmp_path / "m.hcc", tmp_path / "c.hcc"
    train = "train", PLANTS, "--target", "height", "--checkpoint", checkpoint, "-o"
    succeeds(*train, model)
    assert (
        succeeds("predict", model, PLANTS).stdout == succeeds("predict", checkpoint, PLANTS).stdout
    )
    assert "different files" in refusal(*train, checkpoint)
