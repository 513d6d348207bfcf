"""Whole native phases at every SIMD level, against float64 NumPy."""

import numpy as np
import pytest

from hybridcc import _core
from hybridcc.estimators.cascade.network import Network
from hybridcc.cascade.layers import Layer
from oracles import ACTIVATIONS, SETTINGS, normal, trained_block, with_ones

pytestmark = pytest.mark.parametrize("level", _core.simd_levels())


@pytest.mark.parametrize(
    ("batch", "inputs", "units", "outputs"), [(1, 1, 1, 2), (7, 17, 33, 3), (53, 130, 80, 19)]
)
def test_block_training_follows_adamw(level, batch, inputs, units, outputs):
    rng = np.random.default_rng(0)
    x, frozen = normal(rng, 60, inputs), normal(rng, 60, outputs)
    labels, batches = rng.integers(outputs, size=60, dtype="i4"), rng.integers(60, size=(6, batch))
    got = [normal(rng, 1 + inputs, units) / 4, normal(rng, units, outputs), normal(rng, outputs)]
    wanted = trained_block(got, x, labels, frozen, batches)
    _core.train_block(
        _core.Engine(level, 2),
        [x],
        targets=labels,
        smoothing=0.1,
        batches=batches,
        settings=SETTINGS,
        units=got[0],
        output=got[1],
        bias=got[2],
        frozen_outputs=frozen,
        carry=0.5,
    )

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
        _core.forward(_core.Engine(level, 1), [x], np.array([4]), [layer], np.zeros((1, 1), "f4"))
