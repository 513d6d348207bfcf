"""What the five networks besides the cascade share: how they are fitted, and how they answer."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from typing import Any, NamedTuple, Self

from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, Rows
from hybridcc.cascade.losses import softmax
from hybridcc.encoding.encoder import InputEncoder
from hybridcc.encoding.examples import Examples
from hybridcc.encoding.rows import Sample
from hybridcc.encoding.targets import Targets
from hybridcc.estimators.base import Estimator
from hybridcc.estimators.shapley import sampled_shapley_values
from hybridcc.io.archive import Contents
from hybridcc.parallel import Workers
from hybridcc.parallel.workers import map_rows


class TrainingSet(NamedTuple):
    table: Rows  # The inputs, before scaling.
    labels: Array  # For each row of the table.
    sample: Sample
    by_class: Callable[[], list[Sample]]
    seed: int


class Classifier(ClassifierMixin, Estimator):
    """The network has an output for each class, and the largest wins."""

    def _keep(self, arguments: dict[str, Any]) -> None:
        """For constructors, which only store their arguments."""
        self.__dict__.update({name: arguments[name] for name in self._constraints})

    @property
    def classes_(self) -> Array:
        assert self.targets_.classes is not None
        return self.targets_.classes

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Train the network. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Rows whose label is missing are left out.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of two is the same as a repeated row.

        Returns
        -------
        self
        """

        def fit(workers: Workers) -> None:
            examples = Examples.read(workers, self._labelled(workers, X, y, sample_weight))
            _, seed = self._agree_on(workers, examples)
            self.targets_, (self.encoder_, table) = (
                examples.targets,
                self._encode(workers, examples),
            )
            rows = examples.answers, examples.sample, examples.by_class
            self._fit(workers, TrainingSet(table, *rows, seed))

        return self._fit_or_roll_back(fit)

    def predict(self, X: Any) -> Array:
        """Name the most probable class of each row.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        best = self._outputs(X, lambda engine, rows: self._run(engine, rows).argmax(axis=1))
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Doubles:
        """Give the probability of each class.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return self._outputs(X, lambda engine, rows: softmax(self._logits(engine, rows)))

    def explain(self, X: Any) -> Doubles:
        self._check_fitted()

        def explained(engine: _core.Engine, rows: Array) -> Doubles:
            logits = partial(self._logits, engine)
            return sampled_shapley_values(logits, self.encoder_, rows, self._widest())

        return self._outputs(X, explained, (1 + self.n_features_in_) * len(self.classes_))

    def to_onnx(self, path: str | PathLike[str]) -> None:
        from hybridcc.estimators.export import network_graph

        self._check_fitted()
        network_graph(self).save(path)

    explain.__doc__, to_onnx.__doc__ = Estimator.explain.__doc__, Estimator.to_onnx.__doc__

    def _encode(self, workers: Workers, examples: Examples) -> tuple[InputEncoder, Rows]:
        return InputEncoder.fit(workers, examples)

    def _progress(self, workers: Workers, text: str) -> None:
        if workers.comm.rank == 0:
            self._say(f"{text}, {workers.own_seconds():.2f} s")

    def _fit(self, workers: Workers, data: TrainingSet) -> None:
        raise NotImplementedError

    def _run(self, engine: _core.Engine, rows: Array) -> Array:
        """The network's outputs, from inputs that are not yet scaled."""
        raise NotImplementedError

    def _logits(self, engine: _core.Engine, rows: Array) -> Array:
        return self._run(engine, rows)

    def _widest(self) -> int:
        """The most values that `_run` holds for a row."""
        return max(self.encoder_.n_inputs, len(self.classes_))

    def _slots(self, X: Any) -> Array:
        X = self._checked(X)
        return self.encoder_.slots(X)

    def _outputs(
        self, X: Any, run: Callable[[_core.Engine, Array], Array] | None = None, width: int = 0
    ) -> Array:
        """What `run`, by default the network, gives on each row. It may hold `width` values."""
        slots, run = self._slots(X), run or self._run

        def on_slots(engine: _core.Engine, rows: Array) -> Array:
            return run(engine, self.encoder_.unscaled(engine, rows))

        return map_rows(on_slots, slots, max(width, self._widest()), self.n_threads)

    def _export(self) -> Contents:
        return Contents.joined(self.encoder_.to_contents(), self.targets_.to_contents())

    def _restore(self, contents: Contents) -> None:
        self.encoder_ = InputEncoder.from_contents(contents)
        self.targets_ = Targets.from_contents(contents)
