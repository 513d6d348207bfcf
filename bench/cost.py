"""The cost model of block growth that docs/clusters.md describes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from hybridcc.estimators.cascade.block import BLOCK_PERIOD
from hybridcc.estimators.cascade.schedule import schedule

_UNITS = 128
_OTHERS_A_FIT, _OTHERS_A_ROUND = 35, 12  # Small collectives: checks, scaling and scores.


class Link(NamedTuple):
    latency: float  # One way, in seconds.
    bandwidth: float  # Bytes a second.


class Cost(NamedTuple):
    """Of one rank."""

    flops: float
    bytes: float
    collectives: float

    def seconds(self, ranks: int, flop_rate: float, link: Link) -> float:
        """Collectives take log₂(ranks) hops, and an allreduce moves its bytes nearly twice."""
        hops, copies = math.log2(ranks), 2 * (1 - 1 / ranks)
        waits = self.collectives * hops * link.latency + self.bytes * copies / link.bandwidth
        return self.flops / flop_rate + waits


@dataclass(frozen=True)
class Job:
    rows: int
    inputs: int
    outputs: int
    rounds: int

    def cost(self, ranks: int, sharded: bool) -> Cost:
        """With ``exchange="auto"``. The rows are compact, and shards are mixed already."""
        flops, size, collectives = 0.0, 0.0, float(_OTHERS_A_FIT)
        sharers = 1 if sharded else min(ranks, _UNITS // 16)
        for number in range(self.rounds):
            width = 1 + self.inputs + number * _UNITS
            steps, batch = schedule(self.rows, width, ranks if sharded else 1)
            # An Adam update of a weight takes about as long as 80 flops of a product.
            flops += (
                steps * _UNITS / sharers * (batch * (4 * width + 6 * self.outputs) + 80 * width)
            )
            flops += 2 * self.rows / ranks * width * _UNITS
            exchanges = math.ceil(steps / 2 / BLOCK_PERIOD) if sharded else steps
            collectives += exchanges + _OTHERS_A_ROUND
            if sharded:
                size += exchanges * 4 * _UNITS * (width + self.outputs)
            else:
                size += exchanges * 4 * batch * 16 * math.ceil(self.outputs / 16)
                size += self.rows * (4 * self.outputs + (_UNITS if number else self.inputs))
        return Cost(flops, size, collectives) if ranks > 1 else Cost(flops, 0, 0)
