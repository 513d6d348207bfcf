"""Sampling pictures and scanning them, against NumPy, SciPy and scikit-image."""

import numpy as np
from scipy import ndimage
from skimage import data, feature

from hybridcc import _core
from hybridcc.faces.photos.detect import cascade

PIXELS = np.random.default_rng(0).uniform(1, 255, (30, 40)).astype("f4")


def sample(first, step, *shape):
    return _core.Picture(PIXELS).sample(*np.array([[first], [step]], "c8"), *shape)[0]


def test_small_steps_interpolate_and_mark_what_lies_outside():
    first, step = 3.3 - 2.1j, 0.8 * np.exp(0.5j)
    points = first + step * (np.arange(50) + 1j * np.arange(45)[:, None])
    wanted = ndimage.map_coordinates(
        PIXELS, [points.imag - 0.5, points.real - 0.5], order=1, mode="nearest"
    )
    inside = (np.abs(points.real - 20) <= 20) & (np.abs(points.imag - 15) <= 15)
    np.testing.assert_allclose(
        sample(first, step, 45, 50), np.where(inside, wanted, -wanted), atol=2e-3
    )


def test_large_steps_average():
    np.testing.assert_allclose(
        sample(2.5 + 2.5j, 5, 6, 8), PIXELS.reshape(6, 5, 8, 5).mean(axis=(1, 3)), rtol=1e-5
    )


def test_the_cascade_passes_the_windows_that_scikit_image_does():
    grey = data.astronaut()[40:200, 140:300, 1].reshape(40, 4, 40, 4).mean(axis=(1, 3), dtype="f4")
    cascade().scan(grey, 1, stages := np.empty((16, 16), "u1"))
    theirs = feature.Cascade(data.lbp_frontal_face_cascade_filename())
    # No overlap exceeds 2, so it merges no windows.
    found = theirs.detect_multi_scale(grey, 2, 1, (24, 24), (25, 25), 0, 2)
    assert found and {(w["r"], w["c"]) for w in found} == set(map(tuple, np.argwhere(stages == 20)))
