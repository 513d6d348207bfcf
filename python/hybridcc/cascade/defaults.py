"""The formulas that make a config from the parameters, the table's sizes and the machine."""

import math
from dataclasses import replace

import numpy as np

from hybridcc import _core
from hybridcc.cascade import tree_defaults
from hybridcc.cascade.config import LARGE_TABLE, Config, Machine, Parameters, Preset, Sizes
from hybridcc.cascade.int8 import TOLERANCE

MICRO_BATCH = 240  # Rows.
_MOST_CELLS_MOVED = 1 << 26  # To one rank, from shards that would idle.
_MOST_CACHED = 3_500_000  # Rows.
_MOST_BINNED = 8  # Quantities, where trees can choose them.


def resolve(
    given: Parameters,
    sizes: Sizes,
    machine: Machine,
    loss: str = "squared_error",
    quantile: float = 0.5,
) -> Config:
    rows, classes = sizes.rows, sizes.classes
    large, blocks = rows > LARGE_TABLE, given.growth == "block"
    # A given network reads the inputs as they are, and may rely on detail that int8 lacks.
    fresh_blocks = blocks and not sizes.given_start
    few_shot = classes and sizes.outputs > 200 and rows < 50 * sizes.outputs
    trees = tree_defaults.wanted(given, sizes, machine)
    # Trees take over the thresholds and the noisy tables, so the neurons beside them can be fewer
    # and need no search for their regularisation. Blocks in int8 or on a GPU are cheap as they are.
    light = trees and fresh_blocks and not (large and (classes or machine.gpus))
    default_size = tree_defaults.block_size(sizes) if light else _block_size(sizes, machine)
    block_size = (given.block_size or default_size) if blocks else 1
    folds, share, refit = _validation(given, sizes, block_size)
    steps, batch, micro_batches = _schedule(rows, given.steps, machine.gpus)
    sharing, trainers = _sharing(given, sizes, machine, block_size, micro_batches)
    # Averaging spares a network, but costs accuracy unless each of few shards has large batches.
    averages = sharing == "rows" and given.exchange == "auto" and machine.hosts > 1
    averages &= blocks and micro_batches >= 4 * machine.ranks**2
    cache_outputs = not blocks or sizes.outputs <= max(1024, (1 << 26) / rows)
    int8 = (
        fresh_blocks
        and classes
        and cache_outputs
        and not few_shot
        and given.max_units > 0
        and block_size >= 48  # Fewer units spend more on gathering rows than on products.
        and allows_int8(given.precision, machine, rows, sizes.columns + given.max_units)
    )
    direct, presets = _presets(rows, classes and not large) if blocks else ((Preset(1, 0),),) * 2
    large_batch = batch / 2048 if machine.gpus else micro_batches / 2
    balance = sizes.balance  # Smoothing and shrinkage must not swamp the rarest class.
    config = Config(
        loss=loss,
        quantile=quantile,
        neurons=given.candidates != "trees" or not trees,
        trees=tree_defaults.tree_config(given, sizes, machine, folds, light) if trees else None,
        bins=_bins(sizes) * fresh_blocks,
        most_binned=sizes.quantities,
        whiten=fresh_blocks and large,
        folds=folds,
        validation_share=share,
        refit=refit,
        max_units=given.max_units,
        patience=given.patience or (25 if not blocks else 1 if large or not folds else 2),
        grace=int(given.patience is None and (large or not folds)),
        extrapolate=large and folds > 0,
        direct_presets=direct,
        presets=presets,
        search=folds > 0 and not large,
        tie=0.3 if classes else 1,
        growth=given.growth,
        block_size=block_size,
        pool_size=given.pool_size or (machine.ranks if blocks else 8),
        learning_rate_scale=given.learning_rate_scale,
        steps=steps if blocks else given.steps or 200,
        most_steps_by_fan_in=math.inf if large or given.steps else 200_000,
        batch=batch,
        micro_batches=micro_batches,
        start=0.5,
        rates=(0.13, 0.012),
        rate_scale=min(math.sqrt(max(1, large_batch)), 1.5),
        direct_steps=(200, 2000) if large else (200,),
        direct_batch=min(120, rows),
        centroids=fresh_blocks and few_shot and sizes.columns <= 1024,
        label_smoothing=(0.07 if large else 0.03) * balance,
        logit_shrinkage=1 - (0.3 if large else 0.1) * balance if classes else 0.8,
        gentle_start=classes and large,
        activation=given.activation,
        siblings=given.siblings,
        device="cuda" if machine.gpus else "cpu",
        precision="int8" if int8 else "float",
        # On millions of rows, floats would take three times as long for two tenths of a point.
        int8_tolerance=TOLERANCE * min(max(1, math.sqrt(rows / 1e6)), 2.5),
        cache_outputs=cache_outputs,
        # Where a round sees each row less than twice, a cache saves no time for its memory.
        streams=blocks and not machine.gpus and rows > _MOST_CACHED and cache_outputs,
        sharing=sharing,
        trainers=trainers,
        period=8 * averages,
    )
    if light:
        # Only the most useful quantities get bins, and so each can have more.
        few = sizes._replace(quantities=min(sizes.quantities, _MOST_BINNED))
        bins = _bins(few) * (config.bins > 1)
        config = replace(
            tree_defaults.lightened(config, given, sizes), bins=bins, most_binned=few.quantities
        )
    return tree_defaults.hurried(config, given, sizes, light)


def allows_int8(precision: str, machine: Machine, rows: int, longest_sum: int) -> bool:
    """A sum of many more than 100,000 products could overflow."""
    fast = machine.fast_int8 and not machine.gpus
    return precision == "auto" and fast and rows > LARGE_TABLE and longest_sum <= 100_000


def _bins(sizes: Sizes) -> int:
    """Bins let a network follow steps and kinks. Many columns or classes leave no room for them."""
    room = 256 // max(1, sizes.quantities * sizes.outputs)
    return int(min(room, 8, math.sqrt(sizes.rows) / 4))


def _block_size(sizes: Sizes, machine: Machine) -> int:
    """Where a unit is cheap, fewer and wider blocks get further in the same time."""
    if sizes.rows <= LARGE_TABLE:
        return 128
    if machine.gpus:
        return 256
    return 192 if sizes.classes and sizes.columns < 256 else 128


def _validation(given: Parameters, sizes: Sizes, block_size: int) -> tuple[int, float, bool]:
    """The folds, the share of the rows that each holds out, and whether to refit."""
    if sizes.given_validation or (given.early_stopping and given.validation_fraction):
        return 1, 0.0 if sizes.given_validation else given.validation_fraction or 0, False
    if not given.early_stopping:
        return 0, 0.0, False
    # Fewer than 800 rows cannot tell two rounds apart or calibrate, and a rare class needs more.
    scarcity = sizes.scarcity
    held_out = min(max(sizes.rows / 20, 800 * scarcity), 20_000, (1 << 24) / sizes.outputs)
    share = float(min(held_out / sizes.rows, 1 / 5))
    folds = int(np.clip(30_000 * min(scarcity, 2) // sizes.rows, 1, 5))
    if (
        given.growth == "block"
        and not sizes.given_start
        and given.max_units >= 2 * folds * block_size
    ):
        return folds, share, False
    # One network is wanted, so the folds need only say when to stop it.
    return (1, share, False) if sizes.rows > LARGE_TABLE else (folds, share, True)


def _sharing(
    given: Parameters, sizes: Sizes, machine: Machine, block_size: int, micro_batches: int
) -> tuple[str, tuple[int, ...]]:
    """How ranks share a block, and which of them do."""
    everyone = tuple(range(machine.ranks))
    if machine.gpus:
        many = "pool" if machine.sharded else "speed"
        return many if machine.ranks > 1 else "none", everyone
    # A shard of a few rows cannot train a candidate alone.
    if given.exchange == "round" and not (machine.sharded and sizes.rows < 500 * machine.ranks):
        return "pool", everyone
    forced = given.exchange == "step"
    if given.growth == "classic" or (machine.sharded and forced):
        return "rows", everyone
    if machine.sharded:
        # With less than a micro-batch, a shard would spend longer on its gradient than on its rows.
        for_memory = math.ceil(sizes.rows * sizes.columns / _MOST_CELLS_MOVED)
        return "rows", everyone[: max(micro_batches, for_memory)]
    if micro_batches > 1:
        able = everyone if forced else machine.with_cores
        turns = math.ceil(micro_batches / len(able))
        return "micro-batches", able[: math.ceil(micro_batches / turns)]
    # These steps take less time than a message between hosts.
    return "units", (everyone if forced else machine.near)[: math.ceil(block_size / _core.PANEL)]


def _schedule(rows: int, given_steps: int | None, gpu: bool) -> tuple[float, int, int]:
    """The steps of a round, the rows of a step, and the micro-batches that those form."""
    batch, parts = 12 * min(max(round(math.sqrt(rows) / 12), 2), 40), 1
    passes = np.clip(2.5 * math.sqrt(2e6 / rows), 1, 2.5)
    steps = max(min(1000, 100_000 / batch), float(passes * rows / batch))
    if gpu and rows > LARGE_TABLE:  # It takes hardly longer over a large batch than a small one.
        larger = 128 * math.ceil(min(max(2 * batch, rows / 100), 16_384) / 128)
        return given_steps or min(steps, max(500, steps * batch / larger)), larger, 1
    # Beyond a thousand steps or so, a larger batch gains as much as more steps, and is easier to
    # share. A power of two divides evenly among most layouts.
    if (wanted := min(rows / 110_000, math.sqrt(rows / 5000))) >= 2:
        parts = 2 ** int(math.log2(wanted))
        steps, batch = steps * batch / (parts * MICRO_BATCH), parts * MICRO_BATCH
    return given_steps or steps, batch, parts


def _presets(rows: int, few_labels: bool) -> tuple[tuple[Preset, ...], tuple[Preset, ...]]:
    """For the direct weights, and for blocks."""
    direct = tuple(Preset(1, ridge / rows) for ridge in (0.03, 1, 10, 100))
    strengths: tuple[tuple[float, float, float], ...]
    if few_labels:
        strengths = ((1, 0, 0.1), (0.5, 0, 1), (0.25, 3, 3))
    else:
        strengths = ((1, 0, 0.04), (1, 1.5, 0.3), (0.5, 10, 1))
    return direct, tuple(Preset(length, ridge / rows, decay) for length, ridge, decay in strengths)
