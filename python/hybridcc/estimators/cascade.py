"""The cascade classifier and regressor."""

import logging
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from hybridcc.arrays import Array, Doubles, digest
from hybridcc.cascade.checkpoint import Checkpoint
from hybridcc.cascade.config import Parameters
from hybridcc.cascade.fitting import Fit
from hybridcc.cascade.growth import Round
from hybridcc.cascade.model import ROUND, CascadeModel
from hybridcc.encoding.examples import Examples, HeldOut
from hybridcc.estimators.base import Estimator
from hybridcc.estimators.cascade_docs import ATTRIBUTES_DOC, PARAMETERS_DOC
from hybridcc.estimators.constraints import (
    BOOLEAN,
    COMMON,
    NONE,
    POSITIVE,
    SEQUENCE,
    Constraint,
    instance,
    number,
    one_of,
    whole,
)
from hybridcc.io.archive import Contents
from hybridcc.parallel import Communicator, Workers
from hybridcc.parallel.launcher import launched_ranks

log = logging.getLogger(__name__)


class CascadeEstimator(Parameters, Estimator):
    _constraints: ClassVar[dict[str, Constraint]] = COMMON | {
        "growth": one_of("block", "classic"),
        "candidates": one_of("auto", "neurons", "trees"),
        "max_units": whole(0),
        "max_time": number("()", 0, np.inf) | NONE,
        "early_stopping": BOOLEAN,
        "validation_fraction": number("()", 0, 1) | NONE,
        "patience": POSITIVE | NONE,
        "categorical_features": SEQUENCE | instance("a name", str) | NONE,
        "block_size": POSITIVE | NONE,
        "steps": POSITIVE | NONE,
        "learning_rate_scale": number("(]", 0, 100),
        "activation": one_of("sigmoid", "gaussian"),
        "pool_size": POSITIVE | NONE,
        "siblings": BOOLEAN,
        "data": one_of("replicated", "sharded"),
        "exchange": one_of("auto", "step", "round"),
        "device": one_of("cpu", "cuda", "mixed"),
        "precision": one_of("auto", "float"),
        "checkpoint": instance("a path", str, PathLike) | NONE,
        "warm_start": BOOLEAN,
    }

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        X_val: Any = None,
        y_val: Any = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the network. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            Numbers, text, categories and dates, with or without gaps.
        y : array-like of shape (n_samples,), or (n_samples, n_targets) for a regressor
            Rows whose target is missing are left out.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of two is the same as a repeated row.
        X_val, y_val : like X and y, default=None
            Rows that decide when to stop, in place of rows held out from `X`.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as a patient's, are held out together.

        Returns
        -------
        self
        """
        return self._fit_or_roll_back(
            lambda workers: self._fit(workers, X, y, sample_weight, X_val, y_val, groups)
        )

    def predict(self, X: Any) -> Array:
        """Predict a class, or numbers, for each row.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)
            A frame's columns are matched by name, and others are ignored.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_targets) for several targets
        """
        X = self._checked(X)
        return self.model_.predict(X, self.n_threads)

    def explain(self, X: Any) -> Doubles:
        X = self._checked(X)
        return self.model_.explain(X, self.n_threads)

    def to_onnx(self, path: str | PathLike[str]) -> None:
        self._check_fitted()
        self.model_.to_onnx(path)

    explain.__doc__, to_onnx.__doc__ = Estimator.explain.__doc__, Estimator.to_onnx.__doc__

    @property
    def feature_importances_(self) -> Doubles:
        self._check_fitted()
        return self.model_.averages.importances.copy()

    def summary(self) -> dict[str, str]:
        return self.model_.summary()

    summary.__doc__ = Estimator.summary.__doc__

    def _workers(self) -> Workers:
        if self.candidates == "trees" and (self.growth == "classic" or not self.max_units):
            raise ValueError("candidates='trees' needs growth='block', and a max_units above 0")
        if self.growth == "classic" and self.exchange == "round":
            raise ValueError("classic growth exchanges sums every epoch; leave exchange at 'auto'")
        if self.data == "sharded" and self.comm is None and launched_ranks() > 1:
            raise ValueError(
                "data='sharded' needs comm=, or each rank would learn only its own rows"
            )
        if self.device != "cpu" and (self.growth == "classic" or self.exchange == "step"):
            raise ValueError("a GPU needs growth='block', and cannot exchange numbers every step")
        workers = Workers(
            self.comm, self.n_threads, self.max_time, self.data == "sharded", self.device
        )
        if workers.shards.size > 1 and not all(workers.gpu_names):
            raise ValueError("with sharded data, either every rank has a GPU or none has")
        # A slow link takes longer over a row than a core does.
        if self.exchange == "round" and not workers.gpu_names:
            workers.replicas = Communicator()
        return workers

    def _fit(
        self,
        workers: Workers,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        linear_start: Doubles | None = None,
    ) -> None:
        warm = self.warm_start and linear_start is None
        earlier: CascadeModel | None = getattr(self, "model_", None) if warm else None
        given = self._labelled(workers, X, y, sample_weight, groups)
        known = (earlier.encoder.schema, earlier.targets) if earlier else None
        examples = Examples.read(workers, given, self.categorical_features, known, self._loss()[0])
        del given
        validation = None
        if len(set(workers.comm.allgather((X_val is None, y_val is None)))) > 1 or (
            (X_val is None) != (y_val is None)
        ):
            raise ValueError("X_val and y_val go together, on every rank")
        if X_val is not None:
            validation = examples.read_validation(workers, self._labelled(workers, X_val, y_val))
        examples, validation = self._weighted(workers, examples, validation)
        start = earlier.network.output.weights if earlier else linear_start
        job, seed = self._agree_on(
            workers,
            examples,
            starting_models=start is not None and digest(start),
            validation_rows=validation is not None
            and workers.shards.allgather(digest(*validation)),
        )
        if earlier and self.max_units <= self.n_units_:
            log.warning(
                "the model already has max_units=%d units, and is unchanged", self.max_units
            )
            return
        if workers.gpu_names:
            log.info("blocks are trained by %s", workers.devices)
        path = workers.comm.broadcast(self.checkpoint)
        self.config_, model = Fit(
            workers=workers,
            parameters=self,
            loss=self._loss(),
            saved_parameters=self._saved_parameters(),
            examples=examples,
            validation=validation,
            earlier=earlier,
            linear_start=linear_start,
            seed=seed,
            checkpoint=None if path is None else Checkpoint(path, job),
            report=self._report,
        ).run()
        self._adopt(model)

    def _loss(self) -> tuple[str, float]:
        """That of a regression, and its quantile."""
        return "squared_error", 0.5

    def _weighted(
        self, workers: Workers, examples: Examples, validation: HeldOut | None
    ) -> tuple[Examples, HeldOut | None]:
        return examples, validation

    def _report(self, entry: Round) -> None:
        trees = f" and {entry['trees']} trees," if entry.get("trees") else ","
        self._say(ROUND.format_map(entry).replace(",", trees, 1))

    def _adopt(self, model: CascadeModel) -> None:
        self.model_, self.encoder_, self.targets_ = model, model.encoder, model.targets
        self.network_, self.n_units_ = model.network, model.network.units
        self.n_trees_ = len(model.forest.trees) if model.forest else 0
        self.history_, self.stop_reason_ = model.history, model.stop_reason

    def _export(self) -> Contents:
        return self.model_.to_contents()

    def _restore(self, contents: Contents) -> None:
        self._adopt(CascadeModel.from_contents(contents))


@dataclass(eq=False, repr=False, kw_only=True)
class CascadeClassifier(ClassifierMixin, CascadeEstimator, kind="CascadeClassifier"):
    __doc__ = f"""A cascade-correlation network that chooses its own size, for classes.
    {PARAMETERS_DOC}    class_weight : dict, "balanced" or None, default=None
        A factor on the weights of each class's rows. "balanced" makes the classes weigh the same.
        Probabilities are then those of the weighted table.
    {ATTRIBUTES_DOC}    classes_ : ndarray of shape (n_classes,)
    sharpness_ : float
        The inverse temperature: the factor on the outputs that calibrates the probabilities.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> CascadeClassifier(random_state=0).fit(X, y).predict(X[:2])
    array([0, 0])
    """

    _constraints: ClassVar[dict[str, Constraint]] = CascadeEstimator._constraints | {
        "class_weight": instance("a dict", dict) | one_of("balanced") | NONE
    }
    class_weight: dict[Any, float] | str | None = None

    def fit_from(self, linear_start: ArrayLike, X: Any, y: Any) -> Self:
        """Like `fit`, but the direct weights are given, and units are added only if they help.

        Parameters
        ----------
        linear_start : array-like of shape (1 + n_features, n_classes)
            For each class, in sorted order: its intercept, and a coefficient for each feature.
        X : frame or array of shape (n_samples, n_features)
            Finite numbers.
        y : array-like of shape (n_samples,)

        Returns
        -------
        self
        """
        start = np.asarray(linear_start, np.float64)
        return self._fit_or_roll_back(lambda workers: self._fit(workers, X, y, linear_start=start))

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
        X = self._checked(X)
        return self.model_.predict_proba(X, self.n_threads)

    def _weighted(
        self, workers: Workers, examples: Examples, validation: HeldOut | None
    ) -> tuple[Examples, HeldOut | None]:
        if self.class_weight is None:
            return examples, validation
        factors = examples.class_factors(workers.shards, self.class_weight)
        sample = examples.sample
        sample = replace(sample, weights=sample.weights * factors[examples.answers[sample.rows]])
        if validation is not None:
            validation = validation._replace(weights=factors[validation.answers])
        return replace(examples, sample=sample[sample.weights > 0]), validation

    def _adopt(self, model: CascadeModel) -> None:
        super()._adopt(model)
        assert model.targets.classes is not None
        self.classes_, self.sharpness_ = model.targets.classes, model.inverse_temperature


@dataclass(eq=False, repr=False, kw_only=True)
class CascadeRegressor(MultiOutputMixin, RegressorMixin, CascadeEstimator, kind="CascadeRegressor"):
    __doc__ = f"""A cascade-correlation network that chooses its own size, for one or more numbers.
    {PARAMETERS_DOC}    loss : {{"squared_error", "absolute_error", "poisson", "quantile"}}, \
default="squared_error"
        These predict the mean, the median, the mean of counts or amounts that are not negative,
        and the `quantile`.
    quantile : float or None, default=None
        Between 0 and 1. Two models, as of 0.05 and 0.95, give a prediction interval.
    {ATTRIBUTES_DOC}    target_scaler_ :
        The scaling of the targets, and their range in training.

    Examples
    --------
    >>> X = np.linspace(0, 3, 300)[:, None]
    >>> CascadeRegressor(random_state=0).fit(X, X[:, 0] ** 2).predict([[2.0]]).round(1)
    array([4.])
    """

    _constraints: ClassVar[dict[str, Constraint]] = CascadeEstimator._constraints | {
        "loss": one_of("squared_error", "absolute_error", "poisson", "quantile"),
        "quantile": number("()", 0, 1) | NONE,
    }
    loss: str = "squared_error"
    quantile: float | None = None

    def check_parameters(self) -> None:
        super().check_parameters()
        if (self.loss == "quantile") != (self.quantile is not None):
            raise ValueError("loss='quantile' and a quantile, such as 0.9, go together")
        if self.growth == "classic" and self.loss != "squared_error":
            raise ValueError("classic growth has only loss='squared_error'")

    check_parameters.__doc__ = Estimator.check_parameters.__doc__

    def _loss(self) -> tuple[str, float]:
        return self.loss, 0.5 if self.quantile is None else float(self.quantile)

    def _adopt(self, model: CascadeModel) -> None:
        super()._adopt(model)
        self.target_scaler_ = model.targets.scaler
