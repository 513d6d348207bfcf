"""A checkpoint: the model file of the best round so far, and what growth needs to go on from it."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hybridcc.arrays import Array
from hybridcc.io.archive import (
    Contents,
    assembling,
    read_archive,
    under,
    within,
    write_archive,
)
from hybridcc.io.atomic import check_writable, remove_drafts
from hybridcc.models.base import Estimator
from hybridcc.models.cascade import storage
from hybridcc.models.cascade.growth import Proposal, Stage, State
from hybridcc.models.cascade.progress import Progress
from hybridcc.models.objectives import Score
from hybridcc.parallel import Workers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Saved:
    model: Any
    state: State
    choices: dict[str, Any]  # What the first run chose for the whole job, such as the seed.


class Checkpoint:
    """`job` is all that the result depends on. Only rank 0 touches the file."""

    def __init__(self, path: str | os.PathLike[str], workers: Workers, job: dict[str, Any]) -> None:
        self.path, self.workers = Path(path), workers
        self.job = job | {"max_time": None}  # A job that ran out of time may be given more.

    def read(self) -> Saved | None:
        """What an earlier run left, if anything. A collective call."""
        saved = None
        with self.workers.comm.together():
            if self.workers.comm.rank == 0:
                check_writable(self.path)
                if self.path.exists() and self.path.stat().st_size:
                    saved = self._open()
                remove_drafts(self.path)
        return self.workers.comm.from_first(saved)

    def write(self, model: Estimator, state: State, choices: dict[str, Any]) -> None:
        """A collective call."""
        with self.workers.comm.together():
            if self.workers.comm.rank == 0:
                facts, arrays = model.to_contents()
                growth, more = _pack(state)
                growth |= {"job": self.job, "choices": choices, "devices": self.workers.devices}
                write_archive(
                    self.path, Contents(facts | {"growth": growth}, arrays | under("growth", more))
                )

    def _open(self) -> Saved:
        contents = read_archive(self.path)
        if "growth" not in contents.facts:
            raise ValueError(f"{self.path}: this is not a checkpoint, so it is not overwritten")
        with assembling(self.path):
            growth = contents.facts["growth"]
            changed = [name for name in self.job if growth["job"].get(name) != self.job[name]]
            model = Estimator.from_contents(contents)
            state = _unpack(growth, within("growth", contents.arrays), model)
            saved, devices = Saved(model, state, growth["choices"]), growth["devices"]
        if changed:
            raise ValueError(
                f"{self.path}: this is the checkpoint of a job with different {changed[0]}; "
                "delete it, or choose another path"
            )
        log.info("resuming from %s, after round %d", self.path, state.number - 1)
        if devices != self.workers.devices:
            log.warning("%s: begun with %s, so the result will differ a little", self.path, devices)
        return saved


def _pack(state: State) -> tuple[dict[str, Any], dict[str, Array]]:
    assert state.best is not None and state.progress.mark is not None
    facts: dict[str, Any] = vars(state) | {
        "best": {"solved": state.best.model.solved},
        "progress": vars(state.progress) | {"mark": None},
        "latest": [],
    }
    arrays = {"weights": state.best.score.weights}
    for fold, proposal in enumerate(state.latest):
        facts["latest"].append(vars(proposal) | {"network": proposal.network.activations})
        arrays |= under(str(fold), storage.network_arrays(proposal.network))
    for name, score in ("best", state.best.score), ("progress", state.progress.mark):
        facts[name]["score"] = [score.quality, score.sharpness]
        arrays[name] = score.losses
    return facts, arrays


def _unpack(facts: dict[str, Any], arrays: dict[str, Array], model: Any) -> State:
    best, mark = (
        Score(arrays[name], arrays["weights"], *facts[name].pop("score"))
        for name in ("best", "progress")
    )
    latest = []
    for fold, proposal in enumerate(facts["latest"]):
        own = within(str(fold), arrays)
        network = storage.read_network(own, proposal["network"], model.n_features_in_)
        latest.append(Proposal(**proposal | {"network": network}))
    return State(
        latest,
        facts["number"],
        Progress(**facts["progress"] | {"mark": mark}),
        facts["history"],
        Stage([Proposal(model.network_, **facts["best"])], best),
        facts["boldest"],
        facts["stop_reason"],
    )
