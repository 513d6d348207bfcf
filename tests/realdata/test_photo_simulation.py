"""The simulator of photos, which needs the head model's eyes."""

import numpy as np
import pytest

from bench.datasets import DATA
from hybridcc import _core
from hybridcc.faces.photos.aligner import MOTION, WINDOW, inputs_of
from hybridcc.faces.photos.locate import nearest
from hybridcc.faces.photos.poses import motions_between, moved
from hybridcc.faces.simulation import photo_aligning
from hybridcc.faces.simulation.heads import procedural_heads, read_heads
from hybridcc.faces.simulation.photographs import Photographer
from hybridcc.parallel import Workers, one_blas_thread


@pytest.fixture(autouse=True, scope="module")
def _as_in_make_weights():
    """On these small matrices, BLAS's other threads only spin."""
    with one_blas_thread():
        yield


@pytest.fixture(scope="module")
def examples():
    photographer = Photographer.of(read_heads(DATA / "ict_face_model.npz"))
    return [
        e for n in range(10**5, 10**5 + 20) for e in photo_aligning.examples_of(photographer, n)
    ]


def test_the_built_in_aligner_finds_the_poses_of_new_people(examples):
    misses = []
    for pixels, truth in examples[::4]:
        found = nearest(_core.Picture(pixels.astype("f4")), truth * [1.05, 1.15])
        misses.append(
            1 if found is None else np.abs(motions_between(found[None], truth[None])).max()
        )
    assert np.median(misses) < 0.04


def test_a_short_training_learns_which_way_the_face_lies(examples):
    tower, shifts = photo_aligning.train(workers := Workers(), examples, 200, 0), []
    for pixels, truth in examples[::4]:
        starts = moved(np.array([truth] * 2), np.array([[0.2, 0, 0, 0], [-0.2, 0, 0, 0]]))
        cuts = WINDOW.cut(_core.Picture(pixels.astype("f4")), starts)
        shifts.append(tower.run(workers.engine, inputs_of(cuts))[:, MOTION][:, 0])
    assert (np.diff(shifts) > 0).mean() > 0.8


def test_a_head_model_without_eyes_is_refused():
    with pytest.raises(ValueError, match="eyes"):
        Photographer.of(procedural_heads())
