"""The native loops of the fixed-size networks at every SIMD level, against float64 NumPy."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.special import log_softmax
from skimage.filters import gaussian

from hybridcc import _core
from hybridcc.estimators.hopfield import MOST_UPDATES, Networks
from oracles import normal

pytestmark = pytest.mark.parametrize("level", _core.simd_levels())


def convolved(images, filters, side):
    for stage in filters:
        pad = [(0, 0), (side // 2,) * 2, (side // 2,) * 2, (0, 0)]
        patches = np.lib.stride_tricks.sliding_window_view(np.pad(images, pad), (side,) * 2, (1, 2))
        kernel = stage[1:].reshape(side, side, images.shape[3], -1)
        sums = np.einsum("nyxcij,ijcf->nyxf", patches, kernel) + stage[0]
        n, height, width, channels = sums.shape
        even = np.pad(sums, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)])
        images = even.reshape(n, -(-height // 2), 2, -1, 2, channels).max(axis=(2, 4)).clip(0)
    return images.reshape(len(images), -1)


@pytest.mark.parametrize(
    ("shape", "side", "channels", "hidden"),
    [
        ((1, 150, 1), 1, [], [70, 19]),
        ((1, 3, 1), 1, [], []),
        ((15, 13, 3), 3, [5, 18], [7]),
        ((1, 9, 1), 5, [17, 2, 3], []),
    ],
)
def test_a_step_goes_down_the_gradient(level, shape, side, channels, hidden):
    rng = np.random.default_rng(0)
    images, labels = normal(rng, 11, *shape), rng.integers(3, size=11, dtype="i4")
    weights = rng.uniform(0.5, 1.5, 11).astype("f4")
    depths = zip([shape[2], *channels], channels, strict=False)
    filters = [normal(rng, 1 + side**2 * a, b) / np.float32(side * a**0.5) for a, b in depths]
    sizes = [convolved(images, filters, side).shape[1], *hidden, 3]
    layers = [normal(rng, 1 + a, b) / np.float32(a**0.5) for a, b in pairwise(sizes)]

    def logs(arrays):
        values = convolved(images.astype(float), arrays[: len(filters)], side)
        for layer in arrays[len(filters) :]:
            sums = values @ layer[1:] + layer[0]
            values = np.tanh(sums / 2) / 2
        return log_softmax(sums, axis=1)

    def loss(arrays):
        return -np.mean(weights * (logs(arrays) * (0.7 * np.eye(3)[labels] + 0.1)).sum(axis=1))

    engine, rows = _core.Engine(level, 2), images.reshape(11, -1)
    if filters:
        features = np.empty((11, sizes[0]), "f4")
        _core.convolve(engine, rows, shape, side, filters, features)
        np.testing.assert_allclose(features, convolved(images, filters, side), atol=1e-5)

    before = [array.astype(float) for array in filters + layers]
    descent = _core.Descent(decay=0, ridge=0, beta1=0.5, beta2=0, epsilon=0, warmup=1, adam=False)
    rest = dict(smoothing=0.3, batch=11, epochs=1, error_goal=-1, shift=0, mirror=False, seed=0)
    settings = _core.BackpropSettings(descent=descent, rate=1, **rest)
    examples = rows, np.arange(11), labels, weights
    job = _core.BackpropJob(*examples, layers, "sigmoid", settings, shape, side, filters)
    (error,) = _core.backpropagate(engine, job)
    misses = np.exp(logs(before)) - np.eye(3)[labels]
    assert error == pytest.approx(np.mean(weights[:, None] * misses**2), rel=1e-4)
    for old, new in zip(before, filters + layers, strict=True):
        for _ in range(3):
            nudge = 1e-7 * rng.standard_normal(old.shape)
            slope = loss([a + nudge if a is old else a for a in before]) - loss(before)
            assert ((old - new) * nudge).sum() / 1e-7 == pytest.approx(slope / 1e-7, abs=2e-3)


def packed(signs):
    padded = np.pad(signs > 0, [(0, 0), (0, -signs.shape[1] % 64)])
    return np.packbits(padded, axis=1, bitorder="little").view("u8")


def test_packed_recall_is_the_dense_dynamics(level):
    rng, seen = np.random.default_rng(0), set()
    for neurons, count in [(5, 2), (9, 4), (12, 7), (64, 5), (70, 9), (131, 6), (200, 20), (33, 1)]:
        patterns = rng.choice([-1, 1], (count, neurons))
        noise = rng.random((300, neurons)) < rng.uniform(0, 0.5, (300, 1))
        probes = patterns[rng.integers(count, size=300)] * np.where(noise, -1, 1)
        weights = patterns.T @ patterns - count * np.eye(neurons, dtype=int)
        wanted, states = np.full((300, count), -1), probes
        for update in range(MOST_UPDATES + 1):
            fields = states @ weights
            after = np.where(fields == 0, states, np.sign(fields))
            still = (after == states).all(axis=1, keepdims=True)
            wanted[still & (states @ patterns.T == neurons) & (wanted < 0)] = update
            states = after
        network = Networks(packed(patterns), np.array([0, count]), neurons)
        overlaps, updates = network.recall(_core.Engine(level, 2), packed(probes))
        assert (overlaps == probes @ patterns.T).all()
        assert (updates == wanted).all()
        seen |= set(wanted.max(axis=1))
    assert seen >= {-1, 0, 1, 2, 3, 4}


@pytest.mark.parametrize("clip", [3, 40])
def test_binarising_is_clahe_cut_in_the_middle(level, clip):
    image = gaussian(np.random.default_rng(0).random((128, 192)), 3) + np.linspace(0, 0.3, 192)
    levels = ((image - image.min()) / np.ptp(image) * 255).round().astype(int)
    bits = np.empty((1, image.size // 64), "u8")
    _core.binarise(_core.Engine(level, 1), levels.reshape(1, -1).astype("f4") - 9, 192, clip, bits)
    ours = np.unpackbits(bits.view("u1"), bitorder="little").reshape(image.shape)

    tiles = levels.reshape(8, 16, 8, 24).swapaxes(1, 2).reshape(8, 8, 384, 1)
    counts = np.minimum((tiles == np.arange(256)).sum(axis=2), clip * 384 // 256)
    mappings = (counts + (384 - counts.sum(axis=2, keepdims=True)) / 256).cumsum(axis=2) / 384
    y, x = np.indices(levels.shape) + 0.5
    equalised = map_coordinates(
        mappings, [y / 16 - 0.5, x / 24 - 0.5, levels], order=1, mode="nearest"
    )
    assert ((ours == (equalised > 0.5)) | np.isclose(equalised, 0.5)).all()


def k_means(rows, count, symmetry):
    def apart(centres):
        return np.linalg.norm(rows[:, None] - centres, axis=2)

    centres = rows[[apart(rows.mean(axis=0, keepdims=True)).argmin()]]
    while len(centres) < count:
        centres = np.vstack([centres, rows[apart(centres).min(axis=1).argmax()]])

    def mirrored(centres):
        arms = rows[:, None] - centres
        sums = np.linalg.norm(arms[:, None] + arms, axis=3)
        return (sums / (apart(centres)[:, None] + apart(centres) + 1e-30)).min(axis=1)

    for distance in [apart] * 20 + [mirrored] * 20 * symmetry:
        owners = distance(centres).argmin(axis=1)
        for centre in set(owners):
            centres[centre] = rows[owners == centre].mean(axis=0)
    return centres


def test_k_means_under_both_distances(level):
    rng = np.random.default_rng(3)
    groups, found = [normal(rng, 41, 3) + 100, normal(rng, 30, 2)], []
    for symmetry in False, True:
        centres = [np.empty((3, group.shape[1]), "f4") for group in groups]
        _core.find_centres(_core.Engine(level, 2), groups, symmetry, centres)
        for group, own in zip(groups, centres, strict=True):
            np.testing.assert_allclose(own, k_means(group.astype(float), 3, symmetry), atol=1e-4)
        found.append(centres[0])
    assert not np.allclose(*found, atol=0.01)


def test_gaussians_and_their_normal_equations(level):
    rng, engine = np.random.default_rng(0), _core.Engine(level, 2)
    rows, centres, values = normal(rng, 301, 7), normal(rng, 35, 7), np.empty((301, 35), "f4")
    _core.Gaussians(centres, 1.5).respond(engine, rows, values)
    wanted = np.exp(-np.square(rows[:, None] - centres).sum(axis=2, dtype=float) / 4.5)
    np.testing.assert_allclose(values, wanted, atol=1e-5)
    sums = np.ones((35, 35))
    _core.add_gram(engine, values, sums)
    np.testing.assert_allclose(sums, 1 + np.tril(wanted.T @ wanted), rtol=1e-5)
