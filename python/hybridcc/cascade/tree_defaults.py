"""The part of the defaults that trees bring: their own, and those of the neurons beside them."""

import math
from dataclasses import replace

import numpy as np

from hybridcc import _core
from hybridcc.cascade.config import (
    LARGE_TABLE,
    Config,
    Machine,
    Parameters,
    Preset,
    Sizes,
    TreeConfig,
)

_MOST_BYTES = 1 << 26  # Of the rows that one block of trees learns from.
_MOST_OUTPUTS = 100  # Every leaf has a value for each.
_MOST_CHEAP = 64  # A tree's work on a row: 1 for each column that it draws, and 4 for each output.


def wanted(given: Parameters, sizes: Sizes, machine: Machine) -> bool:
    if given.candidates == "neurons" or given.growth == "classic" or not given.max_units:
        return False
    if sizes.given_start:
        return sizes.given_trees or given.candidates == "trees"
    # Only validation rows can weigh trees against neurons, and a slow link suits no histograms.
    validated = given.early_stopping or sizes.given_validation
    slow_link = machine.sharded and given.exchange == "round"
    return given.candidates == "trees" or (
        validated and not slow_link and sizes.outputs <= _MOST_OUTPUTS
    )


def tree_config(
    given: Parameters, sizes: Sizes, machine: Machine, folds: int, light: bool
) -> TreeConfig:
    classes = sizes.classes
    rows = first = min(sizes.rows, max(10_000, _MOST_BYTES // (sizes.columns + 8 * sizes.outputs)))
    # Beside blocks in int8, trees of many columns or outputs take most of a fit's time.
    dear = not light and 3 * math.sqrt(sizes.columns) + 4 * sizes.outputs > _MOST_CHEAP
    if given.candidates != "trees" and not sizes.given_start:
        # A trial on some of the rows shows whether trees can keep up.
        least = 2000 if dear else 50_000 if light else 20_000
        first = min(rows, max(least, min(sizes.rows // 20, (1 << 20) // sizes.columns)))
    return TreeConfig(
        most=math.ceil(given.max_units / 2),
        lag=0.3 if light or dear else 0.1,
        price=0.004 if light else 0.04 if dear else 0.01,
        head_start=1 if dear else 2 if light and first == rows else 3,
        first_rows=first,
        rows=rows,
        share_rows=machine.sharded
        or (folds < 2 and machine.ranks > 1 and rows >= 50_000 * machine.ranks),
        depth=6,
        rate=min(0.17 * given.learning_rate_scale, 1),
        ridge=0.1 if classes else 1,
        smoothing=0.1 if classes else 10,
        row_share=1 if classes else 0.6,
        coarseness=3,
        jitter=0.3,
    )


def block_size(sizes: Sizes) -> int:
    """Of the neurons in a `lightened` config."""
    units = math.sqrt(sizes.rows) * (1 if sizes.outputs > 2 else 0.5)
    return _core.PANEL * int(np.clip(round(units / _core.PANEL), 2, 8))


def lightened(config: Config, given: Parameters, sizes: Sizes) -> Config:
    """Narrow blocks that learn quickly, with one preset, until the first round without a gain."""
    rows = sizes.rows
    steps = float(np.clip(14 * rows, 15_000, 150_000)) / config.batch
    steps = given.steps or max(steps, config.steps * (rows > LARGE_TABLE))
    # Descent takes longer to meet a rare class, and to untangle nearly as many columns as rows.
    crowding = 5 * sizes.columns / rows
    direct_steps = round(100 * min(max(sizes.scarcity, crowding), 4))
    return replace(
        config,
        patience=given.patience or 1,
        direct_presets=config.direct_presets[crowding < 1 :],
        presets=(Preset(1, 0, float(np.clip(4000 / rows, 0.04, 0.2))),),
        search=True,
        solo_length=2.5,
        steps=steps,
        most_steps_by_fan_in=math.inf,
        start=1,
        rates=(0.25, 0.03),
        direct_steps=(direct_steps, *config.direct_steps[1:]),
        label_smoothing=0.06 * sizes.balance,
        logit_shrinkage=1 - 0.3 * sizes.balance,
    )


def hurried(config: Config, given: Parameters, sizes: Sizes, light: bool) -> Config:
    """If `max_time` would cut the fit short, fewer folds that learn faster get further.

    The estimate is for one core of today, so that all ranks agree. A job with a checkpoint is meant
    to go on later, and is not hurried.
    """
    if (
        not (config.trees and config.folds and given.max_time)
        or given.checkpoint
        or sizes.given_start
    ):
        return config
    seconds_a_fold = 0.008 + sizes.rows * (14e-6 + 0.16e-6 * sizes.columns)
    folds = given.max_time / seconds_a_fold
    if folds >= config.folds:
        return config
    trees = config.trees._replace(rate=min(1.4 * config.trees.rate, 1))
    if config.folds > 1:
        # Each row that no fold trains on is lost, so fewer folds hold out less.
        config = replace(
            config, folds=max(1, round(folds)), validation_share=min(config.validation_share, 1 / 8)
        )
    if light:
        config = replace(
            config,
            direct_presets=(Preset(1, 10 / sizes.rows),),
            direct_steps=(config.direct_steps[0] // 3,),
            steps=given.steps or 0.6 * config.steps,
        )
    return replace(config, trees=trees)
