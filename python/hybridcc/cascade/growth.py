"""The growth loop: the same for both rules, and for one process or many."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypedDict

from hybridcc.cascade.network import Network
from hybridcc.cascade.regularisation import PresetSearch
from hybridcc.cascade.stopping import Stopping, supersedes
from hybridcc.cascade.validation import Candidate, Validation

UNFINISHED = "unfinished"


class Round(TypedDict):
    """One entry of ``history_``."""

    round: int
    units: int
    steps: int
    loss: float
    score: float
    seconds: float
    kept: bool


@dataclass
class State:
    """All that one round hands to the next, and so all that a checkpoint must hold."""

    latest: Candidate
    best: Candidate
    round: int = 0  # The next. Round 0 trains only the direct weights.
    preset: int = 0  # The weakest that is still worth trying.
    stopping: Stopping = field(default_factory=Stopping)
    history: list[Round] = field(default_factory=list)
    stop_reason: str = UNFINISHED

    @classmethod
    def begin(
        cls, validation: Validation, start: Network | None = None, warm: bool = False
    ) -> "State":
        """A `warm` start may have seen the validation rows, so it is not evaluated, only grown."""
        constant = validation.constant()
        if start is None:
            return cls(constant, constant)
        return cls(validation.given(start), constant, len(start.hidden) + 1 if warm else 0)


def grow(state: State, validation: Validation, search: PresetSearch) -> Iterator[State]:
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


def _record(state: State, candidate: Candidate, seconds: float) -> None:
    state.history.append(
        Round(
            round=state.round,
            units=candidate.units,
            steps=candidate.trained[-1].steps,
            loss=candidate.score.loss,
            score=candidate.score.quality,
            seconds=seconds,
            kept=False,
        )
    )
    for entry in state.history:
        entry["kept"] = entry["units"] <= state.best.units
