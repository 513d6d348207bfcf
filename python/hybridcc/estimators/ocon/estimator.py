"""The OCON classifier."""

import dataclasses
import itertools
from collections.abc import Sequence
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Floats, digest
from hybridcc.cascade.layers import Stack
from hybridcc.encoding.rows import Sample, hash_rows
from hybridcc.encoding.whitening import whiten_within_classes
from hybridcc.estimators.backprop import (
    TRAINING_DOC,
    Backprop,
    default_rate,
    random_layers,
    relative,
)
from hybridcc.estimators.base import Estimator
from hybridcc.estimators.classifier import TrainingSet
from hybridcc.estimators.constraints import (
    Constraint,
    one_of,
)
from hybridcc.estimators.ocon import folders
from hybridcc.estimators.ocon.member import Member, Task, grow, lesson, rival_count
from hybridcc.io.archive import Contents, under
from hybridcc.parallel import Workers
from hybridcc.wording import count

Folders = Sequence[str | PathLike[str]]

_MOST_REPORTS = 20


class OCONClassifier(Backprop, kind="OCONClassifier"):
    __doc__ = f"""One small network for each class, which tells that class from all others.

    Ranks and threads each train whole networks.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(64,)
    network : {{"mlp", "cascade"}}, default="mlp"
        A cascade chooses its own size and schedule, and ignores the other training parameters.
    {TRAINING_DOC}

    Attributes
    ----------
    n_epochs_ : ndarray of shape (n_classes,)
        Epochs of each class's network, or rounds of its cascade.
    errors_ : list of ndarray
        For each class, the error after each of those.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = OCONClassifier(random_state=0).fit(X[y > 0], y[y > 0])
    >>> model.add_class(0, X[y == 0]).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    _constraints: ClassVar[dict[str, Constraint]] = Backprop._constraints | {
        "network": one_of("mlp", "cascade")
    }
    network: str
    members_: list[Member]

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (64,),
        *,
        network: str = "mlp",
        activation: str = "gelu",
        solver: str = "adam",
        learning_rate: float | None = None,
        momentum: float = 0.9,
        batch_size: int | None = None,
        max_epochs: int | None = None,
        error_goal: float | None = None,
        weight_decay: float | None = None,
        label_smoothing: float = 0.0,
        n_threads: int | None = None,
        comm: Any = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    @property
    def errors_(self) -> list[Doubles]:
        return [member.errors for member in self.members_]

    @property
    def n_epochs_(self) -> Array:
        return np.array([len(errors) for errors in self.errors_])

    def add_class(self, label: Any, X: ArrayLike, others: ArrayLike | None = None) -> Self:
        """Train a network for one more class, from its rows `X`. No other network changes.

        Parameters
        ----------
        label : str or int
        X : frame or array of shape (n_samples, n_features)
        others : frame or array, default=None
            Rows of the known classes. The model keeps no rows, so for a class that they miss it
            makes stand-ins from that class's mean, which serves only if the class is compact.

        Returns
        -------
        self
        """
        workers = self._workers()
        with workers.comm.together():
            self.check_parameters()
            own = self._outputs(X, self._scaled)
            classes = self._with_label(label)
            rest = own[:0] if others is None else self._outputs(others, self._scaled)
            engine = workers.local_engine
            rest = rest[~np.isin(hash_rows(engine, rest), hash_rows(engine, own))]
        inputs = np.vstack(
            [own, rest, self._stand_ins(own, self._scores(engine, rest).argmax(axis=1))]
        )
        _, seed = self._agree(workers, digest(inputs), labels=repr(label))
        rows = Sample(np.arange(len(inputs)), np.ones(len(inputs)))
        task = lesson(workers.local_engine, inputs, rows[: len(own)], rows[len(own) :])
        (member,) = self._teach(workers, inputs, [task], [seed])
        self._check_members([member])
        member = dataclasses.replace(
            member, generation=1 + max(m.generation for m in self.members_)
        )
        place = classes.tolist().index(label)
        self.members_ = [*self.members_[:place], member, *self.members_[place:]]
        self.targets_ = dataclasses.replace(self.targets_, classes=classes)
        return self

    def save_classes(self, paths: Folders, copies: int = 2, replace: bool = False) -> None:
        """Store each class's network in a file of its own, in `copies` of these folders.

        Parameters
        ----------
        paths : sequence of path-like
            The folders. Files that are already there are not written again.
        copies : int, default=2
        replace : bool, default=False
            Whether another fit's files may be removed. Otherwise their folder is refused.
        """
        folders.write(paths, self.to_contents(), copies, replace)

    @classmethod
    def load_classes(cls, paths: Folders) -> "OCONClassifier":
        """Open what `save_classes` wrote. One sound copy of each class is enough.

        Parameters
        ----------
        paths : sequence of path-like

        Returns
        -------
        OCONClassifier
        """
        return folders.read(paths, Estimator.from_contents)

    def _with_label(self, label: Any) -> Array:
        known = self.classes_.tolist()
        value = label.item() if isinstance(label, np.generic) else label
        whole = isinstance(value, int | float) and abs(value) < 2**53 and value == int(value)
        if not (isinstance(value, str) if isinstance(known[0], str) else whole):
            raise ValueError(f"{label!r} is not one label like {known[0]!r}")
        if value in known:
            raise ValueError(f"{label!r} is already a class")
        value = value if isinstance(value, str) else int(value)
        return np.unique(np.append(self.classes_, value))

    def _stand_ins(self, own: Floats, shown: Array) -> Floats:
        """The new class's rows, moved to the mean of each class that has few rows among `shown`."""
        sizes = np.bincount(shown, minlength=len(self.members_))
        means = np.array([member.mean for member in self.members_])[sizes <= sizes.max() // 20]
        spread = (own - own.mean(axis=0))[: max(5, 5000 // len(self.members_))]
        return np.vstack([means, (means[:, None] + spread).reshape(-1, own.shape[1])])

    def _fit(self, workers: Workers, data: TrainingSet) -> None:
        scaler = whiten_within_classes(workers, self.scaler_, data.table, data.sample, data.labels)
        span = scaler.high - scaler.low  # A class that is added later may lie outside the range.
        scaler = scaler.covering(scaler.low - span, scaler.high + span)
        self.encoder_ = dataclasses.replace(self.encoder_, scaler=scaler)
        inputs = self.scaler_.apply_together(workers, data.table)
        classes, labels = data.by_class(), data.labels[data.sample.rows]
        sizes = [len(own) + rival_count(len(own), len(labels) - len(own)) for own in classes]
        mine = workers.comm.deal(sizes)
        engine = workers.local_engine
        tasks = [lesson(engine, inputs, classes[i], data.sample[labels != i]) for i in mine]
        members = self._teach(workers, inputs, tasks, [data.seed + i for i in mine])
        self.members_ = workers.comm.collect(dict(zip(mine, members, strict=True)))
        self._check_members(self.members_)

    def _teach(
        self, workers: Workers, inputs: Floats, tasks: Sequence[Task], seeds: Sequence[int]
    ) -> list[Member]:
        pairs = list(zip(tasks, seeds, strict=True))
        finished, period = itertools.count(1), -(-len(tasks) // _MOST_REPORTS)

        def report(_: int, error: float) -> None:
            if (done := next(finished)) % period == 0 or done == len(tasks):
                own = " on this rank" * (workers.comm.size > 1)
                self._progress(workers, f"network {done} of {len(tasks)}{own}: error {error:.3g}")

        if self.network == "cascade":
            members = []
            for number, (task, seed) in enumerate(pairs):
                members.append(grow(workers.alone(), inputs, task, seed))
                report(number, members[-1].errors[-1])
            return members
        width, jobs, networks = inputs.shape[1], [], []
        for task, seed in pairs:
            rows = len(task.rows)
            settings = self._settings(
                rows,
                seed,
                rate=2 * default_rate(width),
                batch=min(max(rows // 16, 48), 240),
                steps=min(max(rows // 4, 150), 1000),
                epochs=5,
            )
            layers = random_layers(self._sizes(width, 2), np.random.default_rng(seed))
            examples = task.rows, task.labels, relative(task.weights)
            jobs.append(_core.BackpropJob(inputs, *examples, layers, self.activation, settings))
            networks.append(Stack.of(layers, self.activation))
        errors = _core.backpropagate_each(workers.local_engine, jobs, report)
        return [
            Member(network, task.mean, np.array(own))
            for network, task, own in zip(networks, tasks, errors, strict=True)
        ]

    def _check_members(self, members: Sequence[Member]) -> None:
        if self.network == "mlp":
            weights = [array for m in members for array in m.to_contents().arrays.values()]
            self._check_outcome([member.errors[-1] for member in members], weights)

    def _scaled(self, engine: _core.Engine, rows: Array) -> Floats:
        return self.scaler_.apply(engine, rows)

    def _run(self, engine: _core.Engine, rows: Array) -> Doubles:
        return self._scores(engine, self._scaled(engine, rows))

    def _scores(self, engine: _core.Engine, inputs: Floats) -> Doubles:
        """The log of the chance that a network says yes, and all that were added later say no.

        Those have met its class, while it has never met theirs.
        """
        logits = np.array([member.logits(engine, inputs) for member in self.members_], np.float64)
        scores = -np.logaddexp(0, -logits)
        generations = np.array([member.generation for member in self.members_])
        for added in np.flatnonzero(generations):
            scores[generations < generations[added]] -= np.logaddexp(0, logits[added])
        return scores.T

    def summary(self) -> dict[str, str]:
        units = sum(member.network.units for member in self.members_)
        return {
            "networks": f"{len(self.members_):,} networks with {count(units, 'hidden unit')}",
            "trained": f"to errors of {max(errors[-1] for errors in self.errors_):.3g} or less",
        }

    def _export(self) -> Contents:
        metadata, arrays = super()._export()
        metadata["members"] = []
        for number, member in enumerate(self.members_):
            own, more = member.to_contents()
            metadata["members"].append(own)
            arrays |= under(f"members/{number}", more)
        return Contents(metadata, arrays)

    def _restore(self, contents: Contents) -> None:
        super()._restore(contents)
        members = folders.members(contents)
        self.members_ = [Member.from_contents(own, self.encoder_.n_inputs) for own in members]
        if len(self.members_) != len(self.classes_):
            raise ValueError("the networks do not match the classes")
