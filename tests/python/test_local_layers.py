"""Towers of convolutional, local and dense layers, against float64 NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from hybridcc import _core
from hybridcc.cascade.local import Descent, Plan, Tower
from hybridcc.parallel import Workers
from oracles import ACTIVATIONS, normal

IMAGE = 9, 8, 3
PLANS = Plan(16, 4, 2, True), Plan(32, 3, 1, True), Plan(16, 2, 1), Plan(48), Plan(16)


def tower_and_rows(rows):
    rng = np.random.default_rng(0)
    tower = Tower(IMAGE, 5, PLANS).started(rng)
    tower = replace(tower, weights=tuple(w + normal(rng, *w.shape) / 20 for w in tower.weights))
    return tower, normal(rng, rows, *IMAGE), normal(rng, rows, 5), normal(rng, rows, 16) / rows


def exact(weights, images, extras):
    values = images.astype(float)
    for plan, own in zip(PLANS, weights, strict=True):
        if plan.side:
            margin = plan.shared * (plan.side - 1) // 2
            padded = np.pad(values, [(0, 0), *[(margin, margin)] * 2, (0, 0)])
            windows = sliding_window_view(padded, (plan.side,) * 2, (1, 2))
            windows = np.moveaxis(windows[:, :: plan.step, :: plan.step], 3, -1)
            windows = windows.reshape(*windows.shape[:3], 1, -1)
            each = own if plan.shared else own.reshape(*windows.shape[1:3], -1, plan.units)
            values = (windows @ each[..., 1:, :])[..., 0, :] + each[..., 0, :]
        else:
            if values.ndim > 2:
                values = np.hstack([values.reshape(len(values), -1), extras])
            values = values @ own[1:] + own[0]
        values = values if own is weights[-1] else ACTIVATIONS["gelu"](values)
    return values


@pytest.mark.parametrize("level", _core.simd_levels())
@pytest.mark.parametrize("rows", [1, 131])
def test_outputs(level, rows):
    tower, images, extras, _ = tower_and_rows(rows)
    outputs = tower.run(_core.Engine(level, 2), images, extras)
    np.testing.assert_allclose(outputs, exact(tower.weights, images, extras), atol=2e-5)


def stepped(rows, threads):
    tower, images, extras, deltas = tower_and_rows(rows)
    descent = Descent(workers := Workers(n_threads=threads), tower, 10, 0.1, 0)
    descent.step(tower.passes(workers.local_engine, images, extras), deltas)
    return descent


def test_gradients_are_the_losss_slopes():
    tower, images, extras, deltas = tower_and_rows(70)
    descent, rng = stepped(70, 1), np.random.default_rng(1)
    for layer, gradient in enumerate(descent._gradients):
        way, losses = rng.standard_normal(tower.weights[layer].shape), []
        for step in 1e-6, -1e-6:
            moved = [w + step * way if i == layer else w for i, w in enumerate(tower.weights)]
            losses.append((exact(moved, images, extras) * deltas).sum())
        slope = (losses[0] - losses[1]) / 2e-6
        assert gradient @ way.ravel() / 2**26 == pytest.approx(slope, rel=1e-3)
        change = (descent.tower.weights[layer] - tower.weights[layer]).ravel()
        assert (np.sign(change) == -np.sign(gradient))[np.abs(gradient) > 100].all()


def test_threads_do_not_change_the_bits():
    one, two = (stepped(1500, threads).tower.weights for threads in (1, 2))
    assert all((a == b).all() for a, b in zip(one, two, strict=True))


def test_weights_that_do_not_fit_are_refused():
    tower, images, extras, _ = tower_and_rows(2)
    engine = Workers(n_threads=1).local_engine
    with pytest.raises(ValueError, match="do not fit"):
        tower.run(engine, images[:, 1:].copy(), extras)
    with pytest.raises(ValueError, match="do not fit"):
        replace(tower, weights=tuple(w[1:] for w in tower.weights)).run(engine, images, extras)
