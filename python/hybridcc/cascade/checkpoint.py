"""A checkpoint: the model file of the best round so far, and what growth needs to go on from it."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hybridcc.arrays import Array
from hybridcc.cascade.blocks import Trained
from hybridcc.cascade.config import Config
from hybridcc.cascade.growth import State
from hybridcc.cascade.losses import Score
from hybridcc.cascade.model import CascadeModel
from hybridcc.cascade.network import Network
from hybridcc.cascade.stopping import Stopping
from hybridcc.cascade.validation import Candidate
from hybridcc.io.archive import (
    Contents,
    assembling,
    read_archive,
    under,
    within,
    write_archive,
)
from hybridcc.io.atomic import check_writable, remove_drafts
from hybridcc.parallel import Workers

log = logging.getLogger(__name__)

_CHOICES = "precision", "pool_size", "period"  # They would differ on other ranks or hosts.


@dataclass(frozen=True)
class Saved:
    model: CascadeModel
    state: State[Candidate]
    seed: int
    choices: dict[str, Any]  # The part of the config that the first run chose for the whole job.


class Checkpoint:
    """`job` is all that the result depends on. Only rank 0 touches the file."""

    def __init__(self, path: str | os.PathLike[str], job: dict[str, Any]) -> None:
        self.path = Path(path)
        self.job = job | {"max_time": None}  # A job that ran out of time may be given more.

    def read(self, workers: Workers) -> Saved | None:
        """What an earlier run left, if anything. A collective call."""
        saved = None
        with workers.comm.together():
            if workers.comm.rank == 0:
                check_writable(self.path)
                if self.path.exists() and self.path.stat().st_size:
                    saved = self._open(workers)
                remove_drafts(self.path)
        return workers.comm.broadcast(saved)

    def write(
        self,
        workers: Workers,
        model: CascadeModel,
        state: State[Candidate],
        config: Config,
        seed: int,
    ) -> None:
        """A collective call."""
        with workers.comm.together():
            if workers.comm.rank == 0:
                growth, arrays = _pack(state)
                growth |= {"job": self.job, "seed": seed, "devices": workers.devices}
                growth["choices"] = {name: getattr(config, name) for name in _CHOICES}
                own = Contents({"growth": growth}, under("growth", arrays))
                write_archive(self.path, Contents.joined(model.to_contents(), own))

    def _open(self, workers: Workers) -> Saved:
        contents = read_archive(self.path)
        if "growth" not in contents.metadata:
            raise ValueError(f"{self.path}: this is not a checkpoint, so it is not overwritten")
        with assembling(self.path):
            growth = contents.metadata["growth"]
            changed = [name for name in self.job if growth["job"].get(name) != self.job[name]]
        if "choices" not in growth:
            raise ValueError(
                f"{self.path}: an earlier release wrote this checkpoint, and only it can resume; "
                "choose another path, or load it as a model and grow it with warm_start"
            )
        if changed:
            raise ValueError(
                f"{self.path}: this is the checkpoint of a job with different {changed[0]}; "
                "delete it, or choose another path"
            )
        with assembling(self.path):
            model, devices = CascadeModel.from_contents(contents), growth["devices"]
            state = _unpack(growth, within("growth", contents.arrays), model)
            saved = Saved(model, state, growth["seed"], growth["choices"])
        log.info("resuming from %s, after round %d", self.path, state.round - 1)
        if devices != workers.devices:
            log.warning("%s: begun with %s, so the result will differ a little", self.path, devices)
        return saved


def _pack(state: State[Candidate]) -> Contents:
    assert state.stopping.mark is not None
    scores = {"best": state.best.score, "latest": state.latest.score, "mark": state.stopping.mark}
    metadata: dict[str, Any] = vars(state) | {
        "best": state.best.solved,
        "latest": [],
        "members": state.latest.members,
        "stopping": vars(state.stopping) | {"mark": None},
        "scores": {name: [s.quality, s.inverse_temperature] for name, s in scores.items()},
    }
    arrays = {name: s.losses for name, s in scores.items()} | {"weights": state.best.score.weights}
    for fold, trained in enumerate(state.latest.trained):
        layout, weights = trained.network.to_contents()
        metadata["latest"].append(trained._asdict() | {"network": layout})
        arrays |= under(str(fold), weights)
    return Contents(metadata, arrays)


def _unpack(
    metadata: dict[str, Any], arrays: dict[str, Array], model: CascadeModel
) -> State[Candidate]:
    scores = {n: Score(arrays[n], arrays["weights"], *v) for n, v in metadata["scores"].items()}
    sizes, latest = (model.encoder.n_inputs, model.targets.n_outputs), []
    for fold, trained in enumerate(metadata["latest"]):
        own = Contents(trained["network"], within(str(fold), arrays))
        latest.append(Trained(**trained | {"network": Network.from_contents(own, *sizes)}))
    return State(
        Candidate(latest, scores["latest"], metadata["members"]),
        Candidate([Trained(model.network, solved=metadata["best"])], scores["best"]),
        metadata["round"],
        metadata["preset"],
        Stopping(**metadata["stopping"] | {"mark": scores["mark"]}),
        metadata["history"],
        metadata["stop_reason"],
    )
