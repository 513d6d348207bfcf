"""Commands start without the packages that only training needs, and lose nothing by it."""

import numpy as np
import pytest
import trimesh
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from hybridcc import faces
from hybridcc.estimators import CLASSIFIERS
from hybridcc.faces.embedding import inputs
from hybridcc.faces.matching.classifier import MODELS
from hybridcc.faces.scans import finder, generic_face, grid, rotations
from hybridcc.faces.scans.locate import _dilated
from support import photo, run_python

HEAVY = {"sklearn", "pandas", "matplotlib", "trimesh", "pillow_heif", "hybridcc.faces.simulation"}
# Any part of SciPy takes as long to import as all else together.
SCIPY = {"scipy.special", "scipy.sparse", "scipy.linalg"}
SCRIPT = """
import atexit, sys
from hybridcc.__main__ import main
atexit.register(lambda: print(*(name for name, module in sys.modules.items() if module)))
main()
"""


def imported_by(*arguments):
    done = run_python("-c", SCRIPT, "faces", *arguments)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_identifying_a_scan_imports_nothing_heavy(scans, tmp_path):
    cloud = trimesh.load(scans / "probes/synthetic-000/1.ply")
    mesh = trimesh.Trimesh(cloud.vertices, np.arange(len(cloud.vertices) // 3 * 3).reshape(-1, 3))
    for kind in "ply", "obj", "stl", "glb":
        mesh.export(tmp_path / f"a.{kind}")
    modules = imported_by("identify", scans / "faces.hcc", tmp_path)
    assert "numpy" in modules
    assert not modules & (HEAVY | SCIPY | {"filelock", "pyarrow"})


def test_identifying_a_photo_imports_nothing_heavy(album, tmp_path):
    photo(0, 2).save(tmp_path / "a.jpg")
    assert not imported_by("identify", album / "faces.hcc", tmp_path) & (HEAVY | SCIPY)


def test_adding_a_scan_imports_nothing_for_training(scans, database):
    modules = imported_by("enroll", scans / "strangers", "-o", database, "--add")
    assert not modules & (HEAVY | SCIPY)


def test_a_new_process_reads_heic(tmp_path):
    photo(0, 0).convert("RGB").save(tmp_path / "a.heic")
    assert "pillow_heif" in imported_by("inspect", tmp_path / "a.heic")


def test_every_name_is_found():
    assert all(getattr(faces, name).__name__ == name for name in faces.__all__)
    assert (*CLASSIFIERS, "nearest") == MODELS


def test_the_shipped_tables_are_those_of_the_generic_face():
    with np.load(finder.FILE) as shipped:
        for name, table in generic_face.tables().items():
            np.testing.assert_allclose(shipped[name], table, atol=1e-5, err_msg=name)


def test_rotations_agree_with_scipy():
    rows = np.vstack([np.random.default_rng(0).normal(0, 2, (20, 4)), [0, 0, 0, 1]])
    for ours, theirs in (
        (rotations.from_quaternions(rows), Rotation.from_quat(rows)),
        (rotations.from_rotation_vectors(rows[:, :3]), Rotation.from_rotvec(rows[:, :3])),
    ):
        np.testing.assert_allclose(ours, theirs.as_matrix(), atol=1e-14)
    with pytest.raises(ValueError, match="not a rotation"):
        rotations.from_quaternions([0, 0, 0, 0])


def test_closing_and_cosines_agree_with_scipy():
    mask = np.random.default_rng(0).random(grid.SHAPE) < 0.01
    np.testing.assert_array_equal(~_dilated(~_dilated(mask)), ndimage.grey_closing(mask, 13))
    wanted = fft.dct(np.eye(43), axis=0, norm="ortho")[:18]
    np.testing.assert_allclose(inputs._cosines(43, 18), wanted, atol=1e-7)
