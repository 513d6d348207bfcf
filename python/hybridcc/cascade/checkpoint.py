"""A checkpoint: the model file of the best round so far, and what growth needs to go on from it."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hybridcc.arrays import Array, Doubles
from hybridcc.cascade.blocks import Trained
from hybridcc.cascade.forest import Trees
from hybridcc.cascade.growth import State
from hybridcc.cascade.losses import Score
from hybridcc.cascade.model import CascadeModel
from hybridcc.cascade.network import Network
from hybridcc.cascade.pool import Pool, TreeGrowth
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

_CHOICES = (
    "precision",
    "pool_size",
    "period",
    "binned",
)  # They could differ on other ranks or hosts.


class SavedTrees(NamedTuple):
    """As in `Boosted` and `TreeGrowth`."""

    trees: list[Trees]
    gains: Doubles
    blocks: int
    seen: int
    stop_reason: str


@dataclass(frozen=True)
class Saved:
    model: CascadeModel
    state: State[Candidate]
    trees: SavedTrees | None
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
        pool: Pool,
        seed: int,
    ) -> None:
        """A collective call."""
        with workers.comm.together():
            if workers.comm.rank == 0:
                growth, arrays = Contents.joined(_pack(pool.neurons), _pack_trees(pool.trees))
                growth |= {"job": self.job, "seed": seed, "devices": workers.devices}
                growth["choices"] = {
                    name: getattr(pool.validation.config, name) for name in _CHOICES
                }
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
            own = Contents(growth, within("growth", contents.arrays))
            state, choices = _unpack(*own, model), growth["choices"]
            choices["binned"] = tuple(choices["binned"])
            saved = Saved(model, state, _unpack_trees(own), growth["seed"], choices)
            last = state.history[-1]["round"]
        log.info("resuming from %s, after round %d", self.path, last)
        if devices != workers.devices:
            log.warning("%s: begun with %s, so the result will differ a little", self.path, devices)
        return saved


def _pack(state: State[Candidate]) -> Contents:
    mark = state.stopping.mark
    scores = {"best": state.best.score, "latest": state.latest.score} | (
        {"mark": mark} if mark else {}
    )
    metadata: dict[str, Any] = vars(state) | {
        "best": state.best.solved,
        "latest": [],
        "members": state.latest.members,
        "stopping": vars(state.stopping) | {"mark": None},
        "scores": {name: [s.quality, s.inverse_temperature] for name, s in scores.items()},
    }
    arrays = {name: s.losses for name, s in scores.items()} | {"weights": state.best.score.weights}
    # The model's network has the bias in it.
    arrays["outputs"], arrays["targets"] = state.best.score.biased_rows()
    arrays["ceilings"] = np.array([score.ceiling for score in scores.values()])
    for fold, trained in enumerate(state.latest.trained):
        layout, weights = trained.network.to_contents()
        metadata["latest"].append(trained._asdict() | {"network": layout})
        arrays |= under(str(fold), weights)
    return Contents(metadata, arrays)


def _unpack(
    metadata: dict[str, Any], arrays: dict[str, Array], model: CascadeModel
) -> State[Candidate]:
    scores = {
        name: replace(
            Score(arrays[name], arrays["weights"], *metadata["scores"][name]),
            ceiling=float(ceiling),
        )
        for name, ceiling in zip(("best", "latest", "mark"), arrays["ceilings"], strict=False)
    }
    scores["best"] = replace(scores["best"], rows=(arrays["outputs"], arrays["targets"]))
    sizes, latest = (model.encoder.n_inputs, model.targets.n_outputs), []
    for fold, trained in enumerate(metadata["latest"]):
        own = Contents(trained["network"], within(str(fold), arrays))
        latest.append(Trained(**trained | {"network": Network.from_contents(own, *sizes)}))
    return State(
        Candidate(latest, scores["latest"], metadata["members"]),
        Candidate([Trained(model.network, solved=metadata["best"])], scores["best"]),
        metadata["round"],
        metadata["preset"],
        Stopping(**metadata["stopping"] | {"mark": scores.get("mark")}),
        metadata["history"],
        metadata["stop_reason"],
    )


def _pack_trees(growth: TreeGrowth | None) -> Contents:
    if growth is None:
        return Contents({}, {})
    best, arrays = growth.best, dict[str, Array]()
    for fold, trees in enumerate(best.trees):
        arrays |= under(f"trees/{fold}", vars(trees))
    return Contents(
        {"trees": [best.blocks, best.seen, growth.stop_reason]}, arrays | {"gains": best.gains}
    )


def _unpack_trees(contents: Contents) -> SavedTrees | None:
    if "trees" not in contents.metadata:
        return None
    gains = contents.arrays["gains"]
    trees = [Trees.read(contents, f"trees/{fold}") for fold in range(len(gains))]
    return SavedTrees(trees, gains, *contents.metadata["trees"])
