"""The size of a round of block growth: its units, its steps, and their rows."""

import math

from hybridcc.models.objectives import Classification, Objective
from hybridcc.models.preparation.sampling import SMALL_TABLE

_LONG_ROUND = 1000  # Steps.
_LEAST_SHARD_BATCH = 60  # Rows. With fewer, Adam's steps are mostly noise.


def usual_units(objective: Objective, n_rows: int, n_inputs: int, on_card: bool) -> int:
    """Where a unit is cheap, fewer and wider blocks get further in the same time."""
    if n_rows <= SMALL_TABLE:
        return 128
    if on_card:
        return 256
    return 192 if isinstance(objective, Classification) and n_inputs < 256 else 128


def schedule(
    n_rows: int, width: int, shards: int, steps: int | None = None, length: float = 1
) -> tuple[int, int]:
    """The steps of a round, and the rows that one of `shards` takes in each."""
    batch = 12 * min(max(round(math.sqrt(n_rows) / 12), 2), 40)
    usual = max(min(1000, 100_000 / batch), 2.5 * n_rows / batch)
    if n_rows <= SMALL_TABLE:  # Many features fit few rows in few steps.
        usual = min(usual, max(200, 200_000 / width))
    # A long round is shared by taking fewer steps, and a short one by taking smaller batches.
    fewer = 1 if steps else min(max(1, usual / _LONG_ROUND), shards)
    own_batch = max(6 * math.ceil(batch * fewer / shards / 6), min(batch, _LEAST_SHARD_BATCH))
    return math.ceil((steps or usual) * length / fewer), own_batch


def card_schedule(n_rows: int, width: int, steps: int | None, length: float) -> tuple[int, int]:
    """A GPU takes hardly longer over a large batch than a small one, so it takes fewer steps."""
    usual, batch = schedule(n_rows, width, 1)
    if n_rows > SMALL_TABLE:
        larger = 128 * math.ceil(min(max(2 * batch, n_rows / 100), 16_384) / 128)
        usual, batch = min(usual, max(500, math.ceil(usual * batch / larger))), larger
    return math.ceil((steps or usual) * length), batch
