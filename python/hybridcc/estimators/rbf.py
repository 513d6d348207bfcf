"""The radial basis function network."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg
from sklearn.metrics.pairwise import euclidean_distances

from hybridcc import _core
from hybridcc.arrays import UNBOUNDED, Array, Doubles, Floats, spans
from hybridcc.cascade.layers import DenseLayer, Packed, run_layers
from hybridcc.cascade.losses import calibrate
from hybridcc.estimators.classifier import Classifier, TrainingSet
from hybridcc.estimators.constraints import (
    COMMON,
    NONE,
    Constraint,
    number,
    one_of,
    whole,
)
from hybridcc.io.archive import Contents, checked
from hybridcc.parallel import Workers, one_blas_thread
from hybridcc.wording import count

MOST_CENTRES = 12_000  # Solving for the outputs takes their square in memory, and cube in time.
_DEFAULT_CENTRES = 1000
_MOST_CLUSTERED = 4096  # Rows of one class. Clustering takes their square in memory.
_EVALUATED_ROWS = 2000
_RIDGES = 10.0 ** np.arange(-6, 1.1, 0.5)  # As shares of the units' mean variance.
LEAST_RESPONSE = np.exp(-(3**2) / 2)  # That of a unit whose centre is three widths away.


@dataclass(frozen=True, eq=False)
class Gaussians(Packed):
    centres: Floats
    width: float

    @cached_property
    def native(self) -> _core.Gaussians:
        return _core.Gaussians(self.centres, self.width)


class RBFClassifier(Classifier, kind="RBFClassifier"):
    """Gaussian units at centres that k-means finds in each class, and a linear output layer.

    Parameters
    ----------
    centres_per_class : int or None, default=None
        A class with no more rows gets a centre on each. None shares about 1,000 among the classes.
    distance : {"symmetry", "euclidean"}, default="symmetry"
        What k-means goes by. "symmetry" is Su and Chou's point-symmetry distance.
    width : float, default=1.0
        The Gaussians' deviation, as a multiple of the usual distance between neighbouring centres.
    reject_margin : float, default=0.5
        `rejects` turns a row away if its best output, whose target is 1, leads by less than this.
    n_threads, comm, verbose, random_state :
        As for `CascadeClassifier`. Nothing is random.

    Attributes
    ----------
    centres_ : ndarray of shape (n_centres, n_features)
        In scaled units. A centre of one row is that row.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = RBFClassifier().fit(X, y)
    >>> model.predict(X[:1]), model.rejects([X[0], [50, 0, 0, 0]])
    (array([0]), array([False,  True]))
    """

    _constraints: ClassVar[dict[str, Constraint]] = {
        "centres_per_class": whole(1, _MOST_CLUSTERED) | NONE,
        "distance": one_of("symmetry", "euclidean"),
        "width": number("[]", 0.01, 100),
        "reject_margin": number("[)", 0, np.inf),
        **COMMON,
    }
    centres_per_class: int | None
    distance: str
    width: float
    reject_margin: float

    def __init__(
        self,
        centres_per_class: int | None = None,
        *,
        distance: str = "symmetry",
        width: float = 1.0,
        reject_margin: float = 0.5,
        n_threads: int | None = None,
        comm: Any = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    @property
    def centres_(self) -> Floats:
        return self.gaussians_.centres

    def rejects(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Whether each row is too doubtful to name: a close call, or far from every centre.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of bool, of shape (n_samples,)
        """

        def doubtful(engine: _core.Engine, rows: Array) -> Array:
            units = self._units(engine, self.scaler_.apply(engine, rows))
            second, best = np.partition(run_layers(engine, [self.output_], units), -2)[:, -2:].T
            far = units.max(axis=1) < LEAST_RESPONSE
            return far | (best - second < self.reject_margin)

        return self._outputs(X, doubtful)

    def _fit(self, workers: Workers, data: TrainingSet) -> None:
        # A row far outside the training range must stay far from every centre.
        self.encoder_ = replace(self.encoder_, scaler=self.scaler_.covering(-UNBOUNDED, UNBOUNDED))
        centres = self._find_centres(workers, data)
        self._progress(workers, f"found {count(len(centres), 'centre')}")
        some = self.scaler_.apply(workers.local_engine, data.table[data.sample.rows[:500]])
        with one_blas_thread():
            width = workers.comm.broadcast(self.width * _spacing(centres, some))
        self.gaussians_ = Gaussians(centres, width)
        sums = self._normal_equations(workers, data)
        self._progress(workers, f"measured their responses to {count(len(data.sample), 'row')}")
        solution: Any = None
        with workers.comm.together(), one_blas_thread():
            if workers.comm.rank == 0:
                solution = self._solve(workers.local_engine, data, sums)
        weights, self.inverse_temperature_ = workers.comm.broadcast(solution)
        self.output_ = DenseLayer.plain(weights)
        self._progress(workers, "solved for the output weights")

    def _find_centres(self, workers: Workers, data: TrainingSet) -> Floats:
        classes = [own.rows for own in data.by_class() if len(own)]
        wanted = self.centres_per_class or max(1, _DEFAULT_CENTRES // len(classes))
        if (total := sum(min(wanted, len(rows)) for rows in classes)) > MOST_CENTRES:
            raise ValueError(f"there would be {total:,} centres; the limit is {MOST_CENTRES:,}")
        classes = [rows[: min(max(8 * wanted, 1024), _MOST_CLUSTERED)] for rows in classes]
        mine = workers.comm.deal([len(rows) ** 2 for rows in classes])
        groups = [self.scaler_.apply(workers.local_engine, data.table[classes[i]]) for i in mine]
        centres = [np.empty_like(group[:wanted]) for group in groups]
        _core.find_centres(workers.local_engine, groups, self.distance == "symmetry", centres)
        return np.vstack(workers.comm.collect(dict(zip(mine, centres, strict=True))))

    def _design(self, engine: _core.Engine, data: TrainingSet, rows: Array) -> Floats:
        """For each row: 1, its units' values, and its targets."""
        units = self._units(engine, self.scaler_.apply(engine, data.table[rows]))
        targets = data.labels[rows, None] == np.arange(len(self.classes_))
        return np.hstack([np.ones_like(units[:, :1]), units, targets])

    def _normal_equations(self, workers: Workers, data: TrainingSet) -> Doubles:
        """The weighted mean product of each column of the design with each."""
        comm, size = workers.comm, 1 + len(self.centres_) + len(self.classes_)
        sums, weights = np.zeros((size, size)), data.sample.weights
        roots = np.sqrt(weights / weights.mean()).astype(np.float32)
        for run in spans(len(roots), max(size, self.encoder_.n_inputs)):
            rows = data.sample.rows[run]
            design, parts = np.empty((len(rows), size), np.float32), comm.split(len(rows))
            mine = parts[comm.rank]
            design[mine] = (
                self._design(workers.local_engine, data, rows[mine]) * roots[run][mine, None]
            )
            comm.share_rows(design, parts)
            _core.add_gram(workers.engine, design, sums)
        comm.add_in_place(sums.view(np.int32).ravel())  # Each sum is zero on all ranks but one.
        return sums / sums[0, 0]

    def _solve(
        self, engine: _core.Engine, data: TrainingSet, sums: Doubles
    ) -> tuple[Floats, float]:
        """Ridge regression, with the penalty that best predicts rows that are left out in turn.

        Returns the weights, and the factor on the outputs that calibrates their softmax.
        """
        k, means = len(self.centres_), sums[1:, 0]
        covariances = sums[1:, 1:] - np.outer(means, means)
        spectrum, axes = linalg.eigh(covariances[:k, :k], driver="evd")
        spectrum = np.maximum(spectrum, 0) + 1e-12
        pulls = axes.T @ covariances[k:, :k].T

        # A class's only row could never be predicted from the others.
        labels = data.labels[data.sample.rows]
        evaluated = data.sample[np.bincount(labels)[labels] > 1][:_EVALUATED_ROWS]
        ridge, inverse_temperature = 1e-3 * spectrum.mean(), 20.0
        if len(evaluated):
            design = self._design(engine, data, evaluated.rows)[:, 1:] - means
            along, targets = design[:, :k] @ axes, design[:, k:]
            shares, squares = evaluated.weights / data.sample.weights.sum(), np.square(along)

            def misses(ridge: float) -> Doubles:
                leverage = shares * (1 + squares @ (1 / (spectrum + ridge)))
                residuals = targets - along @ (pulls / (spectrum + ridge)[:, None])
                return residuals / np.maximum(1 - leverage, 1e-6)[:, None]

            ridges = _RIDGES * spectrum.mean()
            ridge = min(ridges, key=lambda tried: shares @ np.square(misses(tried)).sum(axis=1))
            left_out = targets + means[k:] - misses(ridge)
            inverse_temperature, _ = calibrate(
                left_out, data.labels[evaluated.rows], evaluated.weights
            )
        weights = axes @ (pulls / (spectrum + ridge)[:, None])
        return np.vstack([means[k:] - means[:k] @ weights, weights]).astype(
            np.float32
        ), inverse_temperature

    def _units(self, engine: _core.Engine, inputs: Floats) -> Floats:
        values = np.empty((len(inputs), len(self.centres_)), np.float32)
        self.gaussians_.native.respond(engine, inputs, values)
        return values

    def _run(self, engine: _core.Engine, rows: Array) -> Floats:
        return run_layers(
            engine, [self.output_], self._units(engine, self.scaler_.apply(engine, rows))
        )

    def _widest(self) -> int:
        return max(super()._widest(), len(self.centres_))

    def _logits(self, engine: _core.Engine, rows: Array) -> Array:
        return self.inverse_temperature_ * self._run(engine, rows).astype(np.float64)

    def summary(self) -> dict[str, str]:
        return {"hidden": count(len(self.centres_), "centre"), "distance": self.distance}

    def _export(self) -> Contents:
        metadata, arrays = super()._export()
        arrays |= {"centres": self.centres_, "output/weights": self.output_.weights}
        metadata |= {
            "width": self.gaussians_.width,
            "inverse_temperature": self.inverse_temperature_,
        }
        return Contents(metadata, arrays)

    def _restore(self, contents: Contents) -> None:
        super()._restore(contents)
        metadata, arrays = contents
        centres = checked(arrays, "centres", np.float32, None, self.encoder_.n_inputs)
        self.gaussians_ = Gaussians(centres, float(metadata["width"]))
        shape = 1 + len(centres), len(self.classes_)
        self.output_ = DenseLayer.plain(checked(arrays, "output/weights", np.float32, *shape))
        self.inverse_temperature_ = float(metadata["inverse_temperature"])


def _spacing(centres: Floats, rows: Floats) -> float:
    """The mean distance from a centre to the nearest other, or more if rows lie far from all."""
    distinct = np.unique(centres, axis=0).astype(np.float64)
    if len(distinct) < 2:
        return 1.0
    between = euclidean_distances(distinct)
    np.fill_diagonal(between, np.inf)
    reach = euclidean_distances(rows.astype(np.float64), distinct).min(axis=1).mean()
    return float(max(between.min(axis=1).mean(), 1.5 * reach, 0.01))
