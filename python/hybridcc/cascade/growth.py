"""The growth loop: the same for every kind of block, and for one process or many."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, NotRequired, Protocol, TypedDict, TypeVar

from hybridcc.cascade.stopping import Grown, Limits, Stopping, supersedes
from hybridcc.parallel import Workers

UNFINISHED = "unfinished"

G = TypeVar("G", bound=Grown)
G_contra = TypeVar("G_contra", bound=Grown, contravariant=True)


class Round(TypedDict):
    """One entry of ``history_``."""

    round: int
    units: int
    steps: int
    loss: float
    score: float
    seconds: float
    kept: bool
    trees: NotRequired[int]  # If they were among the candidates.


@dataclass
class State(Generic[G]):
    """All that one round hands to the next, and so all that a checkpoint must hold."""

    latest: G
    best: G
    round: int = 0  # The next. Round 0 trains only the direct weights.
    preset: int = 0  # The weakest that is still worth trying.
    stopping: Stopping = field(default_factory=Stopping)
    history: list[Round] = field(default_factory=list)
    stop_reason: str = UNFINISHED


class Site(Protocol[G_contra]):
    """Where a network grows: the ranks, their rows, and the room that is left."""

    @property
    def config(self) -> Limits: ...
    @property
    def workers(self) -> Workers: ...
    @property
    def holds_out(self) -> bool: ...
    def install(self, candidate: G_contra, /) -> None: ...
    def room(self, candidate: G_contra, /) -> int: ...


class Pool(Protocol[G]):
    def best_of_pool(self, latest: G, units: int, round: int, weakest: int, /) -> tuple[G, int]:
        """`latest` with about `units` more, and the weakest preset for later rounds."""


def grow(state: State[G], validation: Site[G], search: Pool[G]) -> Iterator[State[G]]:
    """Advance `state` until growth stops, and yield it after every round. A collective call."""
    config, workers = validation.config, validation.workers
    while state.stop_reason == UNFINISHED:
        if state.round:
            validation.install(state.latest)
        units = min(config.block_size, validation.room(state.latest)) if state.round else 0
        state.latest, state.preset = search.best_of_pool(
            state.latest, units, state.round, state.preset
        )
        if supersedes(state.latest, state.best, validated=validation.holds_out):
            state.best = state.latest
        shown = state.latest if state.round else state.best
        _record(state, shown, workers.seconds())

        stalled = state.stopping.has_stalled(shown.score, config)
        if state.latest.solved:
            state.stop_reason = "solved"
        elif workers.out_of_time():
            state.stop_reason = "max_time"
        elif validation.room(state.latest) <= 0:
            state.stop_reason = "max_units"
        elif stalled:
            state.stop_reason = "stalled"
        state.round += 1
        yield state


def _record(state: State[G], candidate: G, seconds: float) -> None:
    state.history.append(
        Round(
            round=state.round,
            units=candidate.units,
            steps=candidate.steps,
            loss=candidate.score.loss,
            score=candidate.score.quality,
            seconds=seconds,
            kept=False,
        )
    )
    for entry in state.history:
        entry["kept"] = entry["units"] <= state.best.units
