"""The tree kernels against float64 NumPy, at every SIMD level."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from hybridcc import _core
from hybridcc.cascade.boosting import Task
from hybridcc.cascade.forest import Bins, Trees
from oracles import LOSSES, normal

ROWS, DEPTH, RATE, RIDGE, PULL = 777, 3, 0.5, 2e-3, 5e-3


@pytest.fixture(params=_core.simd_levels())
def engine(request):
    return _core.Engine(request.param, 2)


def leaves_of(binned, splits):
    turns = binned[:, splits[::2]] > splits[1::2]
    return turns @ 2 ** np.arange(turns.shape[1])[::-1]


def grow(engine, binned, targets, outputs, loss=LOSSES["squared_error"][0], trees=1, **changes):
    rows, columns = binned.shape
    weights = (1 + np.arange(rows) % 3).astype("f4")
    room = vars(Trees.blank(trees, DEPTH, outputs.shape[1]))
    odds, gains = np.ones(columns, "f4"), np.zeros(columns)
    task = Task(np.arange(rows), weights / weights.sum(), outputs.copy(), 0, 5, odds, gains, **room)
    plain = dict(
        rate=RATE,
        ridge=RIDGE,
        smoothing=PULL,
        row_share=1,
        columns=columns,
        coarseness=0,
        jitter=0,
        magnitude=1,
        spread=0.7,
    )
    settings = _core.Boosting(**plain | changes)
    assert _core.boost(engine, binned, binned.max(axis=0), targets, loss, settings, [task]) == [
        trees
    ]
    return task


def test_bins_count_the_cuts_below_a_value(engine):
    rng = np.random.default_rng(0)
    columns = (
        normal(rng, 3000),
        rng.integers(3, size=3000),
        np.ones(3000),
        normal(rng, 3000).clip(1),
    )
    rows = np.column_stack(columns).astype("f4")
    bins = Bins.of(rows, np.arange(4), 3)
    assert bins.inputs.tolist() == [0, 1, 3]
    assert bins.tops.tolist() == [
        255,
        16,
        255,
    ]  # The rarer values share what the common one leaves.
    rows[:255, 0] = bins.cuts[0]
    for some in rows, rows[:1], rows[:0]:
        wanted = [cuts.searchsorted(some[:, j]) for j, cuts in zip(*bins, strict=True)]
        np.testing.assert_array_equal(bins.apply(engine, some).T, wanted)
    assert np.ptp(np.bincount(bins.apply(engine, np.array(columns, "f4").T.copy())[:, 0])) <= 1


@pytest.mark.parametrize(
    ("rows", "depth", "outputs"), [(1, 6, 1), (200, 1, 3), (65, 5, 2), (70, 8, 1)]
)
def test_trees_add_their_leaves(engine, rows, depth, outputs):
    rng = np.random.default_rng(0)
    binned, chosen = rng.integers(256, size=(300, 7), dtype="u1"), rng.integers(300, size=rows)
    splits = rng.integers([7, 256] * depth, size=(9, 2 * depth), dtype="i4")
    leaves, got = normal(rng, 9, outputs << depth), np.ones((rows, 3), "f4")
    Trees(splits, leaves).add_to(engine, binned, chosen, got)
    wanted = np.ones((rows, 3))
    for own, values in zip(splits, leaves, strict=True):
        wanted[:, -outputs:] += values.reshape(outputs, -1).T[leaves_of(binned[chosen], own)]
    np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_each_level_takes_the_split_that_gains_most(engine):
    rng = np.random.default_rng(0)
    binned = rng.integers([40] * 19 + [2] * 2, size=(ROWS, 21), dtype="u1")
    y = np.sin(binned[:, 18] / 9) + binned[:, 20] * (binned[:, 2] > 12) + normal(rng, ROWS) / 4
    task = grow(engine, binned, y[:, None].astype("f4"), np.zeros((ROWS, 1), "f4"))

    def scores(nodes, count):
        sums, masses = (np.bincount(nodes, v * task.weights, count) for v in (y, 1))
        return sums**2 / (masses + RIDGE)

    nodes, gains = np.zeros(ROWS, int), np.zeros(21)
    for level, (column, cut) in enumerate(task.splits.reshape(-1, 2)):
        found = {}
        for j, b in np.ndindex(21, 40):
            children = scores(2 * nodes + (binned[:, j] > b), 2 << level).reshape(-1, 2).sum(axis=1)
            found[j, b] = (children - scores(nodes, 1 << level)).clip(0).sum()
        assert max(found, key=found.get) == (column, cut)
        gains[column] += found[column, cut]
        nodes = 2 * nodes + (binned[:, column] > cut)
    np.testing.assert_allclose(task.gains / 2**28, gains, rtol=1e-3)


@pytest.mark.parametrize("loss", [*LOSSES, "two classes", "five classes"])
def test_leaves_take_newton_steps_near_their_parents(engine, loss):
    rng, width = np.random.default_rng(0), {"two classes": 1, "five classes": 5}.get(loss, 2)
    binned, z = rng.integers(256, size=(ROWS, 4), dtype="u1"), normal(rng, ROWS, width) / 2
    if loss in LOSSES:
        targets = np.abs(normal(rng, ROWS, 2))
        gradients = LOSSES[loss][1](z, targets)
        curves = {
            "poisson": (np.exp(z) + targets) / 2,
            "quantile": 0.7 / (np.abs(z - targets) + 0.7),
        }
        hessians = curves.get(loss, np.ones_like(z))
    else:
        targets = rng.integers(max(2, width), size=ROWS, dtype="i4")
        p = expit(z) if width == 1 else softmax(z, axis=1)
        gradients, hessians = p - np.eye(max(2, width))[targets, -width:], p * (1 - p)
    native = LOSSES.get(loss, LOSSES["squared_error"])[0]
    task = grow(engine, binned, targets, z, native, row_share=0.5, coarseness=3)

    leaves, steps = leaves_of(binned, task.splits[0]), np.zeros((1, width))
    for level in range(DEPTH + 1):
        members = (leaves >> DEPTH - level == np.arange(1 << level)[:, None]) * task.weights
        parents = steps[np.arange(1 << level) // 2]
        steps = (PULL * parents - members @ gradients) / (members @ hessians + PULL + RIDGE)
    np.testing.assert_allclose(task.leaves.reshape(width, -1).T, RATE * steps, atol=1e-4)
    np.testing.assert_allclose(task.outputs, z + RATE * steps[leaves], atol=1e-4)


def test_bins_and_splits_out_of_range_are_refused(engine):
    binned, rows, out = np.zeros((4, 2), "u1"), np.arange(4), np.zeros((4, 1), "f4")
    for splits in [2, 0], [-1, 0], [0, 256]:
        with pytest.raises(ValueError, match="does not exist"):
            Trees(np.array([splits], "i4"), np.zeros((1, 2), "f4")).add_to(
                engine, binned, rows, out
            )
    with pytest.raises(ValueError, match="out of range"):
        Trees.blank(1, 1, 1).add_to(engine, binned, rows + 1, out)
