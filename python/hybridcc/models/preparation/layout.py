"""What the shards of one table must have in common."""

from collections.abc import Sequence
from typing import NamedTuple

from hybridcc.arrays import Array


class Layout(NamedTuple):
    """A shard's arrays without their rows."""

    inputs: Array
    targets: Array
    names: list[str]

    def traits(self) -> dict[str, object]:
        return {
            "numbers of columns": self.inputs.shape[1],
            "column names": self.names,
            "numbers of targets": self.targets.shape[1:],
        }


def common_layout(layouts: Sequence[Layout | None]) -> Layout:
    """`layouts` has one for each rank, or None where a rank has no rows."""
    known = [(rank, layout) for rank, layout in enumerate(layouts) if layout is not None]
    if not known:
        raise ValueError("no rank was given any rows")
    first_rank, first = known[0]
    for rank, layout in known[1:]:
        for name, value in layout.traits().items():
            if value != first.traits()[name]:
                raise ValueError(f"ranks {first_rank} and {rank} were given different {name}")
    return first
