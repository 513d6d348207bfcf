"""Whole native phases at every SIMD level, against float64 NumPy."""

import numpy as np
import pytest
from scipy.special import softmax

from hybridcc import _core
from hybridcc.models.cascade.network import Network
from hybridcc.models.layers import Layer

pytestmark = pytest.mark.parametrize("level", _core.simd_levels())


def gelu(z):
    u = np.clip(z / 2, -1, 1)
    gate = 0.5 + 0.75 * u - 0.25 * u**3
    return z * gate, gate + 0.75 * u * (1 - u**2)


ACTIVATIONS = {
    "gelu": lambda z: gelu(z)[0],
    "sigmoid": lambda z: np.tanh(z / 2) / 2,
    "gaussian": lambda z: np.exp(-(z**2) / 2),
}


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def with_ones(x):
    return np.column_stack([np.ones(len(x)), x])


@pytest.mark.parametrize(
    ("batch", "inputs", "units", "outputs"), [(1, 1, 1, 2), (7, 17, 33, 3), (53, 130, 80, 19)]
)
def test_block_training_follows_adamw(level, batch, inputs, units, outputs):
    rng = np.random.default_rng(0)
    x, frozen = normal(rng, 60, inputs), normal(rng, 60, outputs)
    labels, batches = rng.integers(outputs, size=60, dtype="i4"), rng.integers(60, size=(6, batch))
    got = [normal(rng, 1 + inputs, units) / 4, normal(rng, units, outputs), normal(rng, outputs)]
    wanted = [array.astype(float) for array in got]
    settings = dict(decay=0.1, ridge=0.02, beta1=0.8, beta2=0.9, epsilon=1e-2, warmup=2)
    _core.train_block(
        _core.Engine(level, 2),
        [x],
        targets=labels,
        smoothing=0.1,
        batches=batches,
        settings=_core.BlockSettings(0.02, 0.03, _core.Descent(**settings)),
        units=got[0],
        output=got[1],
        bias=got[2],
        frozen_outputs=frozen,
        carry=0.5,
    )

    means, squares = ([np.zeros_like(array) for array in wanted] for _ in range(2))
    for t, rows in enumerate(batches, 1):
        w, v, b = wanted
        hidden, slopes = gelu(with_ones(x[rows]) @ w)
        goal = 0.9 * np.eye(outputs)[labels[rows]] + 0.1 / outputs
        errors = (softmax(0.5 * frozen[rows] + b + hidden @ v, axis=1) - goal) / batch
        gradients = with_ones(x[rows]).T @ (errors @ v.T * slopes), hidden.T @ errors, errors.sum(0)
        for i, (peak, penalised) in enumerate([(0.02, 1), (0.03, 1), (0.03, 0)]):
            rate = peak * min(t / 2, 1 - (t - 1) / 6)
            gradient = gradients[i] + 0.02 * penalised * wanted[i]
            means[i] += 0.2 * (gradient - means[i])
            squares[i] += 0.1 * (gradient**2 - squares[i])
            step = means[i] / (1 - 0.8**t) / (np.sqrt(squares[i] / (1 - 0.9**t)) + 1e-2)
            wanted[i] = wanted[i] * (1 - rate * 0.1 * penalised) - rate * step
    for ours, exact in zip(got, wanted, strict=True):
        np.testing.assert_allclose(ours, exact, atol=1e-4)


@pytest.mark.parametrize("rows", [1, 49, 301])
def test_prediction_passes_through_every_layer(level, rows):
    rng = np.random.default_rng(1)
    x = normal(rng, rows, 5)
    values, hidden = with_ones(x), []
    for units, kind in [(1, "sigmoid"), (35, "gelu"), (3, "gaussian")]:
        weights = normal(rng, values.shape[1], units) / 3
        layer = Layer(weights, kind, normal(rng, units), normal(rng, units))
        new = ACTIVATIONS[kind](values @ weights) * layer.gain + layer.offset
        values = np.hstack([values, new])
        hidden.append(layer)
    network = Network(tuple(hidden), Layer.plain(normal(rng, values.shape[1], 18)))
    outputs = network.run(_core.Engine(level, 2), x)
    np.testing.assert_allclose(outputs, values @ network.output.weights, atol=1e-4)


@pytest.mark.parametrize("axes", [0, 3])
def test_standardising_keeps_detail_under_an_offset(level, axes):
    rng = np.random.default_rng(2)
    table, gain = rng.normal(1e12, 1, (13, 21)), rng.uniform(1, 2, 21)
    p, q, out = normal(rng, 21, axes), normal(rng, axes, 21), np.empty((13, 21), "f4")
    _core.standardise(
        _core.Engine(level, 1), table, np.full(21, 1e12), gain, np.full(21, 2, "f4"), p, q, out
    )
    z = np.clip((table - 1e12) * gain, -2, 2)
    np.testing.assert_allclose(out, z + z @ p @ q, atol=1e-4)


def test_only_equal_rows_hash_alike(level):
    def hashes(table):
        out = np.empty(len(table), np.uint64)
        _core.hash_rows(_core.Engine(level, 2), table, out)
        return out

    bits = (np.arange(2**17)[:, None] >> np.arange(17) & 1).astype("f4")
    assert len(set(hashes(bits))) == len(bits)
    assert (hashes(bits) == hashes(np.where(bits, 1.0, -0.0))).all()
    assert len(set(hashes(1e12 + bits.astype(float)))) == len(bits)


def test_rows_out_of_range_are_refused(level):
    x = np.zeros((4, 2), "f4")
    layer = Layer.plain(np.zeros((3, 1), "f4")).native
    with pytest.raises(ValueError, match="out of range"):
        _core.forward(_core.Engine(level, 1), [x], np.array([4]), [layer], [np.zeros((1, 1), "f4")])
