"""Redundant parallel Hopfield networks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.metaestimators import available_if

from hybridcc import _core
from hybridcc.arrays import Array, Floats, Indices
from hybridcc.cascade.layers import Packed
from hybridcc.estimators.classifier import TrainingSet
from hybridcc.estimators.constraints import (
    COMMON,
    NONE,
    SEQUENCE,
    Constraint,
    number,
    whole,
)
from hybridcc.estimators.images import SHAPE_DOC, ImageClassifier
from hybridcc.io.archive import Contents, checked
from hybridcc.parallel import Workers
from hybridcc.wording import count

Bits = NDArray[np.uint64]

MOST_UPDATES = 30  # By then, a state that still moves is going round in a cycle.
_MOST_NETWORKS = 1000
_SHORTLIST = 5
# Fabricated images: steps down and to the right, and whether mirrored. The mildest come first.
_VARIANTS = sorted(
    product(range(-3, 4), range(-3, 4), (False, True)), key=lambda v: (math.hypot(*v[:2]), v[2])
)


class Recalled(NamedTuple):
    """For each probe and stored pattern."""

    overlaps: NDArray[np.int32]  # Before the first update.
    updates: NDArray[np.int32]  # After which the state stood still on the pattern, or −1.


@dataclass(frozen=True, eq=False)
class Networks(Packed):
    """Network i stores ``patterns[starts[i]:starts[i + 1]]``."""

    patterns: Bits
    starts: Indices
    neurons: int

    @cached_property
    def native(self) -> list[_core.Hopfield]:
        return [_core.Hopfield(self.patterns[a:b], self.neurons) for a, b in pairwise(self.starts)]

    def recall(self, engine: _core.Engine, probes: Bits) -> Recalled:
        result = Recalled(*np.empty((2, len(probes), len(self.patterns)), np.int32))
        _core.recall(engine, self.native, probes, MOST_UPDATES, *result)
        return result


class HopfieldClassifier(ImageClassifier, kind="HopfieldClassifier"):
    __doc__ = f"""Hopfield networks that each store one black-and-white image of a few people.

    The network that settles on a stored image in the fewest updates names the probe. `X` is
    (n_samples, height, width), the same with channels, or such images as rows.

    Parameters
    ----------
    n_networks : int or None, default=None
        Networks that store each person, with another image in each. Missing images are made by
        mirroring and moving. None means 9, or as many as a person has, up to 100.
    capacity : int or None, default=None
        People in one network. None means all of up to five, and otherwise three.
    clip_limit : float, default=40.0
        Of CLAHE, as a multiple of a flat histogram's height.
    {SHAPE_DOC}
    n_threads, comm, verbose, random_state :
        As for `CascadeClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits(n_class=3)
    >>> model = HopfieldClassifier(random_state=0).fit(digits.images[3:], digits.target[3:])
    >>> model.predict(digits.images[:2]), model.rejects(digits.images[:2])
    (array([0, 1]), array([False, False]))
    """

    _constraints: ClassVar[dict[str, Constraint]] = {
        "n_networks": whole(1, _MOST_NETWORKS) | NONE,
        "capacity": whole(1, 1000) | NONE,
        "clip_limit": number("(]", 0, 256),
        "image_shape": SEQUENCE | NONE,
        **COMMON,
    }
    n_networks: int | None
    capacity: int | None
    clip_limit: float

    def __init__(
        self,
        n_networks: int | None = None,
        *,
        capacity: int | None = None,
        clip_limit: float = 40.0,
        image_shape: Sequence[int] | None = None,
        n_threads: int | None = None,
        comm: Any = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    # Recall gives a verdict, and no probabilities.
    predict_proba = available_if(lambda _: False)(ImageClassifier.predict_proba)

    def rejects(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Whether each image has no match. `predict` then names the person it overlaps most.

        Parameters
        ----------
        X : array of images

        Returns
        -------
        ndarray of bool, of shape (n_samples,)
        """
        return self._outputs(X, lambda engine, rows: self._run(engine, rows).max(axis=1) < 1)

    def _fit(self, workers: Workers, data: TrainingSet) -> None:
        own = [np.unique(s.rows, return_index=True) for s in data.by_class()]
        own_rows = [rows[order.argsort()] for rows, order in own]  # Distinct, and still in order.
        people = np.flatnonzero([len(rows) for rows in own_rows])
        copies = self.n_networks or min(max(9, *map(len, own_rows)), 100)
        capacity = self.capacity or (5 if len(people) <= 5 else 3)

        comm, engine = workers.comm, workers.local_engine
        self.clip_limit_ = float(self.clip_limit)
        mine = {
            i: self._binarise(engine, self._images_of(data, own_rows[people[i]], copies))
            for i in range(len(people))[comm.split(len(people))[comm.rank]]
        }
        patterns = np.array(comm.collect(mine))
        self._progress(workers, f"binarised {count(copies * len(people), 'image')}")

        # Each copy has other company, so that a look-alike spoils only some of them.
        rng = np.random.default_rng(data.seed)
        orders = np.array([rng.permutation(len(people)) for _ in range(copies)])
        groups = math.ceil(len(people) / capacity)
        self.owners_: Indices = people[orders].ravel()
        self.networks_ = Networks(
            patterns[orders, np.arange(copies)[:, None]].reshape(orders.size, -1),
            np.arange(copies * groups + 1) * len(people) // groups,
            math.prod(self.image_shape_[:2]),
        )
        self.least_overlap_ = self._chance_overlap(engine, np.ascontiguousarray(patterns[:100, 0]))
        self._progress(workers, f"stored them in {count(copies * groups, 'network')}")

    def _chance_overlap(self, engine: _core.Engine, one_of_each: Bits) -> int:
        """What the images of two people usually have in common, or else what noise could reach."""
        neurons, count = self.networks_.neurons, len(one_of_each)
        apart = Networks(one_of_each, np.arange(count + 1), neurons).recall(engine, one_of_each)
        usual = np.median(apart.overlaps[~np.eye(count, dtype=bool)]) if count > 1 else 0
        return int(max(usual, min(5 * math.sqrt(neurons), neurons / 4)))

    def _images_of(self, data: TrainingSet, rows: Indices, wanted: int) -> Floats:
        real = self._grey(data.table[rows[:wanted]])
        height, width = real.shape[1:]
        images = []
        for copy in range(wanted):
            down, right, mirrored = _VARIANTS[copy // len(real) % len(_VARIANTS)]
            ys = np.clip(np.arange(height) - down * math.ceil(height / 40), 0, height - 1)
            xs = np.clip(np.arange(width) - right * math.ceil(width / 40), 0, width - 1)
            images.append(real[copy % len(real)][np.ix_(ys, xs[::-1] if mirrored else xs)])
        return np.array(images)

    def _grey(self, rows: Array) -> Floats:
        images = rows.reshape(len(rows), *self.image_shape_)
        grey = images[..., 0] if images.shape[-1] == 1 else images[..., :3].mean(axis=-1)
        if not np.can_cast(grey.dtype, np.float32):  # An offset would swallow the detail.
            grey = grey - grey.min(axis=(1, 2), keepdims=True)
        return np.ascontiguousarray(grey, np.float32)

    def _binarise(self, engine: _core.Engine, images: Floats) -> Bits:
        pixels = images.reshape(len(images), -1)
        bits = np.empty((len(images), math.ceil(pixels.shape[1] / 64)), np.uint64)
        _core.binarise(engine, pixels, images.shape[2], self.clip_limit_, bits)
        return bits

    def _run(self, engine: _core.Engine, rows: Array) -> Array:
        """Whoever was recalled scores 1 or more, and the sooner the higher. Overlap breaks ties.

        Among many people some network always recalls somebody, even from noise. So only the five
        count whom the probe overlaps most, and only if it does so by more than chance.
        """
        overlaps, updates = self.networks_.recall(engine, self._binarise(engine, self._grey(rows)))
        likeness = (overlaps + self.networks_.neurons) / (2 * self.networks_.neurons + 1)
        nearest = self._best_of_each(likeness)
        recalled = self._best_of_each(
            np.where(
                (updates < 0) | (overlaps < self.least_overlap_),
                0,
                1 + MOST_UPDATES - updates + likeness,
            )
        )
        fifth = np.sort(nearest)[:, -_SHORTLIST:][:, :1]
        return np.where((recalled > 0) & (nearest >= fifth), recalled, nearest)

    def _best_of_each(self, scores: Array) -> Array:
        people, order = np.unique(self.owners_), self.owners_.argsort()
        best = np.full((len(scores), len(self.classes_)), -1.0)
        best[:, people] = np.maximum.reduceat(
            scores[:, order], np.searchsorted(self.owners_[order], people), axis=1
        )
        return best

    def _widest(self) -> int:
        return max(super()._widest(), 4 * len(self.owners_))

    def summary(self) -> dict[str, str]:
        return {
            "networks": f"{count(len(self.networks_.starts) - 1, 'network')} of "
            + count(self.networks_.neurons, "neuron"),
            "stored": count(len(self.owners_), "image"),
        }

    def _export(self) -> Contents:
        metadata, arrays = super()._export()
        arrays |= {"patterns": self.networks_.patterns, "starts": self.networks_.starts}
        return Contents(
            metadata | {"clip_limit": self.clip_limit_, "least_overlap": self.least_overlap_},
            arrays | {"owners": self.owners_},
        )

    def _restore(self, contents: Contents) -> None:
        super()._restore(contents)
        arrays, neurons = contents.arrays, math.prod(self.image_shape_[:2])
        self.clip_limit_ = float(contents.metadata["clip_limit"])
        self.least_overlap_ = int(contents.metadata["least_overlap"])
        patterns = checked(arrays, "patterns", np.uint64, None, math.ceil(neurons / 64))
        starts = checked(arrays, "starts", np.int64, None)
        self.owners_ = checked(arrays, "owners", np.int64, len(patterns))
        if (
            starts[[0, -1]].tolist() != [0, len(patterns)]
            or (np.diff(starts) < 1).any()
            or not np.isin(self.owners_, np.arange(len(self.classes_))).all()
        ):
            raise ValueError("the patterns do not match the networks or the classes")
        self.networks_ = Networks(patterns, starts, neurons)
