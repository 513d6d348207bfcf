"""Whole native phases at every SIMD level, against float64 NumPy."""

import numpy as np
import pytest

from hybridcc import _core
from hybridcc.cascade.layers import DenseLayer
from hybridcc.cascade.network import Network
from hybridcc.encoding.features import INDICATOR, LOOKUP, RAMP, Feature, Features
from hybridcc.encoding.rows import Sample
from oracles import ACTIVATIONS, SETTINGS, normal, trained_block, with_ones

pytestmark = pytest.mark.parametrize("level", _core.simd_levels())


@pytest.mark.parametrize(
    ("batch", "inputs", "units", "outputs"), [(1, 1, 1, 2), (7, 17, 33, 3), (53, 130, 80, 19)]
)
@pytest.mark.parametrize(("cached", "parts"), [(True, 1), (False, 1), (True, 3)])
def test_block_training_follows_adamw(level, batch, inputs, units, outputs, cached, parts):
    rng = np.random.default_rng(0)
    x, direct = normal(rng, 60, inputs), DenseLayer.plain(normal(rng, 1 + inputs, outputs) / 8)
    frozen = (with_ones(x) @ direct.weights).astype("f4")
    labels, batches = (
        rng.integers(outputs, size=60, dtype="i4"),
        rng.integers(60, size=(6, parts * batch)),
    )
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
        frozen_outputs=frozen if cached else frozen[:0],
        frozen_layer=None if cached else direct.native,
        shrinkage=0.5,
        micro_batches=parts,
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
        layer = DenseLayer(weights, kind, normal(rng, units), normal(rng, units))
        new = ACTIVATIONS[kind](values @ weights) * layer.gain + layer.offset
        values = np.hstack([values, new])
        hidden.append(layer)
    network = Network(tuple(hidden), DenseLayer.plain(normal(rng, values.shape[1], 18)))
    outputs = network.run(_core.Engine(level, 2), x)
    np.testing.assert_allclose(outputs, values @ network.output.weights, atol=1e-4)


@pytest.mark.parametrize("axes", [0, 3])
def test_standardising_keeps_detail_under_an_offset(level, axes):
    rng = np.random.default_rng(2)
    table, gain = rng.normal(1e12, 1, (13, 21)), rng.uniform(1, 2, 21)
    p, q, out = normal(rng, 21, axes), normal(rng, axes, 21), np.empty((13, 21), "f4")
    table[3, 5], ends = np.nan, (np.full(21, end, "f4") for end in (-1, 2))
    scaler = _core.Scaler(np.full(21, 1e12), gain, *ends, 21)
    _core.standardise(_core.Engine(level, 1), table, scaler, np.empty(0, "u1"), p, q, out)
    z = np.nan_to_num(np.clip((table - 1e12) * gain, -1, 2))
    np.testing.assert_allclose(out, z + z @ p @ q, atol=1e-4)


def test_inputs_are_derived_as_their_kinds_say(level):
    rng = np.random.default_rng(3)
    table = np.column_stack([rng.normal(size=(50, 2)), rng.integers(-1, 5, 50)])
    table[::9], values, folds = (
        np.nan,
        rng.normal(size=(3, 6)),
        rng.integers(3, size=50, dtype="u1"),
    )
    kinds = [
        Feature(RAMP, 0, partner=1, slope=0.5, low=-1, high=0.5, fill=7),
        Feature(INDICATOR, 2, low=1, high=2, fill=1),
        Feature(LOOKUP, 2, start=2, high=3, fill=-4),
    ]
    a, b, code = table.T
    looked_up = values[folds, 2 + np.nan_to_num(code).clip(0, 3).astype(int)]
    wanted = [
        np.nan_to_num(np.clip(a - 0.5 * b, -1, 0.5), nan=7),
        ~((code < 1) | (code > 2)),
        np.where((code >= 0) & (code <= 3), looked_up, -4),
    ]
    found = Features.of(kinds, values).expand(_core.Engine(level, 2), table, folds)
    np.testing.assert_array_equal(found, np.transpose(wanted))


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
    layer = DenseLayer.plain(np.zeros((3, 1), "f4")).native
    with pytest.raises(ValueError, match="out of range"):
        _core.forward(_core.Engine(level, 1), [x], np.array([4]), [layer], np.zeros((1, 1), "f4"))


@pytest.mark.parametrize("count", [0, 1, 40_000])
def test_hashes_are_sorted_stably(level, count):
    rng, order = np.random.default_rng(4), np.empty(count, np.int64)
    hashes = rng.choice(rng.integers(2**64, size=count, dtype=np.uint64), count)
    _core.sort_hashes(_core.Engine(level, 2), hashes, order)
    assert (order == hashes.argsort(kind="stable")).all()


def test_rows_are_drawn_by_weight_and_each_micro_batch_alone(level):
    sample = Sample(np.arange(1200), 1.0 + np.arange(1200) % 3)

    def draw(threads, wanted):
        return sample.draw(
            _core.Engine(level, threads), np.random.default_rng(0), 600, 50, 4, wanted
        )

    whole = draw(1, slice(None))
    np.testing.assert_allclose(np.bincount(whole.ravel()), 50 * sample.weights, rtol=0.25)
    assert (draw(2, slice(1, 3)) == whole[:, 50:150]).all()
