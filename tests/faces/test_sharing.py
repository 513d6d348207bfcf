"""Several programs change one face database, and some are killed."""

import errno
import fcntl
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from hybridcc import load
from hybridcc.faces import FaceRecognizer
from hybridcc.io import lock
from support import ROOT, hybridcc, python_command


def person(scans, number):
    return {f"p{number}": scans / f"gallery/synthetic-{number:03}"}


@pytest.fixture
def small(scans, tmp_path):
    path = tmp_path / "small.hcc"
    FaceRecognizer("nearest").enroll(person(scans, 0) | person(scans, 1)).save(path)
    return path


def test_a_stale_save_neither_loses_a_person_nor_brings_one_back(scans, small):
    first, second = load(small), load(small)
    first.forget("p0").save(small)
    first.enroll(person(scans, 2)).save(small)
    with pytest.raises(ValueError, match=r"small\.hcc: another program has changed"):
        second.save(small)
    assert load(small).people_ == ["p1", "p2"]
    second.save(small, force=True)
    assert load(small).people_ == ["p0", "p1"]


def test_editors_take_turns_without_flock(scans, small, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    def add(number):
        with FaceRecognizer.editing(small) as recognizer:
            recognizer.enroll(person(scans, number))

    for name in "flock", "lockf":
        monkeypatch.setattr(fcntl, name, unsupported)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(add, [2, 3]))
    assert load(small).people_ == ["p0", "p1", "p2", "p3"]
    assert list(small.parent.iterdir()) == [small]


@pytest.mark.parametrize("host", [socket.gethostname(), "another-node"])
def test_a_killed_holder_does_not_block_for_ever(tmp_path, monkeypatch, host):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.5)
    script = f"""
import os, pathlib, socket
socket.gethostname = lambda: {host!r}
from hybridcc.io import lock
lock.LEASE_SECONDS = 0.5
with lock.locked(pathlib.Path("f.hcc")):
    os.kill(os.getpid(), 9)
"""
    subprocess.run(python_command("-c", script), cwd=tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / ".f.hcc.lock"]
    with lock.locked(tmp_path / "f.hcc"):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "status"), [("p0", 0), ("only in the draft", 2)])
def test_forget_leaves_no_draft_of_a_killed_save(small, name, status):
    shutil.copy(small, small.with_name(".small.hcc.0123456789ab.tmp"))
    assert hybridcc("faces", "forget", small, name).exit_code == status
    assert list(small.parent.iterdir()) == [small]


def test_models_and_databases_do_not_replace_each_other(small, tmp_path):
    model = shutil.copy(ROOT / "tests/python/fixtures/v1_classifier.hcc", tmp_path / "m.hcc")
    for source, target in (model, small), (small, model):
        before = target.read_bytes()
        with pytest.raises(ValueError, match="face database"):
            load(source).save(target)
        assert target.read_bytes() == before
