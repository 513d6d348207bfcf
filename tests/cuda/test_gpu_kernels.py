"""Every CUDA kernel against float64 NumPy. Operands are halves, so they agree to about 2⁻¹¹."""

import numpy as np
import pytest

from hybridcc import _core
from oracles import ACTIVATIONS, SETTINGS, block_for_a_loss, normal, trained_block, with_ones

ENGINE = _core.Engine(_core.simd_levels()[0], 1)


def linear(weights):
    return weights, "identity", np.ones(weights.shape[1], "f4"), np.zeros(weights.shape[1], "f4")


@pytest.mark.parametrize("side", [64, 128])
@pytest.mark.parametrize(
    ("steps", "batch", "inputs", "units", "outputs", "classes"),
    [
        (19, 1, 1, 1, 2, True),
        (6, 7, 17, 33, 3, False),
        (3, 65, 130, 129, 70, True),
        (3, 391, 63, 64, 9, True),
        (40, 9001, 500, 300, 10, True),
    ],
)
def test_training_follows_adamw_and_repeats(
    cuda, side, steps, batch, inputs, units, outputs, classes
):
    if batch > 1000 and "emulated" in cuda.__name__:
        pytest.skip("this fills a real GPU, with blocks that race each other")
    rng = np.random.default_rng(0)
    x, direct = normal(rng, 60, inputs), normal(rng, 1 + inputs, outputs) / 4
    targets = rng.integers(outputs, size=60, dtype="i4") if classes else normal(rng, 60, outputs)
    batches = rng.integers(60, size=(steps, batch))
    start = [
        normal(rng, 1 + inputs, units) / 8,
        normal(rng, units, outputs) / 4,
        normal(rng, outputs),
    ]
    store = cuda.Store(ENGINE, cuda.gpus()[0], x, targets, outputs)
    store.install([linear(direct)])
    runs = [[array.copy() for array in start] for _ in range(2)]
    for got in runs:
        block = dict(zip(("units", "output", "bias"), got, strict=True))
        options = dict(smoothing=0.1, batches=batches, settings=SETTINGS, shrinkage=0.5, side=side)
        assert store.train_block(ENGINE, **options, **block) == steps
    wanted = trained_block(start, x, targets, with_ones(x) @ direct, batches)
    # Over 40 steps, NumPy itself drifts by 0.003 if it rounds the same operands to halves.
    drift = 0.002 if steps < 20 else 0.004
    for first, second, exact, before in zip(*runs, wanted, start, strict=True):
        assert (first == second).all()
        np.testing.assert_allclose(first, exact, atol=0.05 * np.abs(exact - before).max())
        assert np.abs(first - exact).mean() < drift * np.abs(exact - before).mean()


@pytest.mark.parametrize("loss", ["poisson", "quantile"])
def test_training_follows_other_losses(cuda, loss):
    x, targets, block, wanted = block_for_a_loss(loss)
    store = cuda.Store(ENGINE, cuda.gpus()[0], x, targets, 2)
    store.install([linear(np.zeros((6, 2), "f4"))])
    store.train_block(ENGINE, **block)
    for name, exact in wanted.items():
        np.testing.assert_allclose(block[name], exact, atol=2e-3)


@pytest.mark.parametrize("rows", [0, 1, 131])
@pytest.mark.parametrize("installed", [0, 2])
def test_layers_read_all_before_them(cuda, rows, installed):
    rng = np.random.default_rng(1)
    x, layers = normal(rng, 140, 7), []
    values = with_ones(x)
    store = cuda.Store(ENGINE, cuda.gpus()[0], x, np.zeros(140, "i4"), 2)
    for units, kind in [(1, "sigmoid"), (135, "gelu"), (3, "gaussian")]:
        weights, gain, offset = normal(rng, values.shape[1], units) / 9, *normal(rng, 2, units)
        values = np.hstack([values, ACTIVATIONS[kind](values @ weights) * gain + offset])
        layers.append((weights, kind, gain, offset))
        if len(layers) == installed:
            store.install([*layers, linear(normal(rng, values.shape[1], 2))])
    last, chosen = normal(rng, values.shape[1], 18) / 9, rng.integers(140, size=rows)
    out = np.empty((rows, 18), "f4")
    store.forward([*layers[installed:], linear(last)], chosen, out)
    np.testing.assert_allclose(out, values[chosen] @ last, atol=4e-3)
    with pytest.raises(ValueError, match="out of range"):
        store.forward([*layers[installed:], linear(last)], np.array([140]), np.empty((1, 18), "f4"))


def test_threads_upload_a_table_in_several_runs(cuda):
    if "emulated" in cuda.__name__:
        pytest.skip("the emulator would take minutes")
    rng = np.random.default_rng(2)
    x, weights = normal(rng, 100_003, 131), normal(rng, 132, 2) / 12
    engine, out = _core.Engine(_core.simd_levels()[0], 3), np.empty((len(x), 2), "f4")
    store = cuda.Store(engine, cuda.gpus()[0], x, np.zeros(len(x), "i4"), 2)
    store.forward([linear(weights)], np.arange(len(x)), out)
    np.testing.assert_allclose(out, with_ones(x) @ weights, atol=4e-3)
