import errno
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from hybridcc import CascadeClassifier, CascadeRegressor, load
from hybridcc.io import archive
from hybridcc.io.archive import ModelFileError, read_archive, write_archive
from hybridcc.io.npy import read_npy
from support import succeeds

FIXTURES = Path(__file__).with_name("fixtures")
SAVED = FIXTURES / "v1_classifier.hcc"
X, y = load_iris(return_X_y=True, as_frame=True)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (CascadeClassifier(max_units=np.int64(20)), y),
        (CascadeClassifier("classic", siblings=True), y.map({0: "é", 1: "007", 2: "NA"})),
        (CascadeRegressor(max_units=20), X * X),
    ],
)
def test_a_loaded_model_is_the_saved_one(tmp_path, model, targets):
    model.set_params(random_state=3).fit(X, targets).save(tmp_path / "m.hcc")
    loaded = load(tmp_path / "m.hcc")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    assert (loaded.get_params(), loaded.history_) == (model.get_params(), model.history_)


@pytest.mark.parametrize("version", range(1, archive.VERSION + 1))
def test_every_format_version_still_predicts_the_same(version):
    for kind, extra in ("classifier", ["--probabilities"]), ("regressor", []):
        name = f"v{version}_{kind}"
        output = succeeds("predict", FIXTURES / f"{name}.hcc", FIXTURES / "plants.csv", *extra)
        got, wanted = (
            np.loadtxt(text.splitlines()[1:], delimiter=",")
            for text in (output.stdout, (FIXTURES / f"{name}.csv").read_text())
        )
        np.testing.assert_allclose(got, wanted, atol=1e-3)


@pytest.mark.parametrize("kind", ["mlp", "ocon", "rbf", "hopfield", "cnn"])
@pytest.mark.parametrize("version", range(1, archive.VERSION + 1))
def test_the_other_networks_of_every_version_give_the_same_outputs(version, kind):
    saved = json.loads((FIXTURES / f"v{version}_networks.json").read_text())
    outputs = load(FIXTURES / f"v{version}_{kind}.hcc")._outputs(np.array(saved["probes"]))
    np.testing.assert_allclose(outputs, saved[kind], atol=1e-3)


def rezipped(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(SAVED) as old, zipfile.ZipFile(path, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return path


def test_a_newer_version_is_named(tmp_path):
    def newer(name, data):
        return json.dumps(json.loads(data) | {"version": 99}) if name == "manifest.json" else data

    with pytest.raises(ModelFileError, match=r"m\.hcc.*version 99 is newer"):
        load(rezipped(tmp_path / "m.hcc", newer))


@pytest.mark.parametrize("member", ["manifest.json", "output/weights.npy"])
def test_an_altered_member_is_refused(tmp_path, member):
    def alter(name, data):
        return data[:-1] + b" " + data[-1:] if name == member else data

    with pytest.raises(ModelFileError, match="altered"):
        load(rezipped(tmp_path / "m.hcc", alter))


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "m.hcc").open("wb") as stream:
        stream.write(b"PK")
        stream.truncate(archive.MOST_BYTES + 1)
    with pytest.raises(ModelFileError, match="too large"):
        load(tmp_path / "m.hcc")


def test_arrays_that_lie_or_hold_pickles_are_refused():
    huge, pickled = io.BytesIO(), io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(huge, header)
    np.save(pickled, np.array([{}]))
    for stream, cause in (huge, "claims the shape"), (pickled, "pickled"):
        with pytest.raises(ValueError, match=cause):
            read_npy(io.BytesIO(stream.getvalue()), stream.tell())


def test_weights_that_do_not_fit_are_refused(tmp_path):
    contents = read_archive(SAVED)
    contents.arrays["output/weights"] = contents.arrays["output/weights"][1:]
    write_archive(tmp_path / "m.hcc", contents)
    with pytest.raises(ModelFileError, match="output/weights has the wrong shape"):
        load(tmp_path / "m.hcc")


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_is_refused_or_harmless(tmp_path_factory, where, flip, cut):
    data, path = bytearray(SAVED.read_bytes()), tmp_path_factory.getbasetemp() / "damaged.hcc"
    place = int(where * len(data))
    data[place] ^= flip
    path.write_bytes(data[:place] if cut else data)
    try:
        loaded = load(path)
    except ModelFileError as error:
        assert str(path) in str(error)
    else:  # The byte was one of zip's own, such as a date.
        assert not cut
        assert (loaded.network_.output.weights == load(SAVED).network_.output.weights).all()


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "m.hcc").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*m\.hcc"):
        load(SAVED).save(tmp_path / "m.hcc")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("m.hcc", "old")]
