"""What all hybridcc estimators share: fitting on several ranks, and model files."""

import copy
import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state

from hybridcc.arrays import Array, Doubles, digest
from hybridcc.encoding.encoder import InputEncoder, Slots
from hybridcc.encoding.examples import Examples, Labelled
from hybridcc.encoding.frames import is_frame
from hybridcc.encoding.scaling import Scaler
from hybridcc.encoding.targets import Targets
from hybridcc.estimators import constraints
from hybridcc.estimators.arguments import checked_table, labelled
from hybridcc.io.archive import Contents, write_archive
from hybridcc.parallel import Workers, communicator

log = logging.getLogger(__name__)

# These say where and how loudly a job runs. Ranks may differ in them, and they are not saved.
PLACEMENT_PARAMETERS = ("comm", "n_threads", "device", "checkpoint", "verbose")


class Estimator(BaseEstimator):
    kinds: ClassVar[dict[str, type["Estimator"]]] = {}
    _kind: ClassVar[str]
    _constraints: ClassVar[dict[str, constraints.Constraint]]

    comm: Any
    n_threads: int | None
    verbose: bool
    random_state: Any
    encoder_: InputEncoder
    targets_: Targets

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        """`kind` names the class in model files."""
        super().__init_subclass__(**options)
        if kind is not None:
            cls._kind = kind
            Estimator.kinds[kind] = cls

    def __sklearn_clone__(self) -> Self:
        # A communicator is a handle, which cannot be copied.
        detached = copy.copy(self)
        detached.comm = None
        return BaseEstimator.__sklearn_clone__(detached).set_params(comm=self.comm)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "comm": None}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def n_features_in_(self) -> int:
        return len(self.encoder_.schema.columns)

    @property
    def feature_names_in_(self) -> Array:
        if not self.encoder_.schema.named:
            raise AttributeError("the columns had no names")
        return np.array([column.name for column in self.encoder_.schema.columns], object)

    @property
    def scaler_(self) -> Scaler:
        return self.encoder_.scaler

    def check_parameters(self) -> None:
        """Refuse a parameter that `fit` would refuse.

        Raises
        ------
        ValueError
        """
        constraints.check(type(self).__name__, vars(self), self._constraints)

    def summary(self) -> dict[str, str]:
        """Describe the fitted network.

        Returns
        -------
        dict of str to str
            A few short facts. The first is its size.
        """
        raise NotImplementedError

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file that `hybridcc.load` opens.

        Parameters
        ----------
        path : path-like
            An old file there is replaced atomically.
        """
        write_archive(path, self.to_contents())

    def explain(self, X: Any) -> Doubles:
        """Say how much each column adds to each row's raw output.

        A regressor's raw output is its prediction, or the logarithm of that with
        ``loss="poisson"``. A classifier's are its logits, whose softmax is `predict_proba`.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features + 1), or (n_samples, n_features + 1, n_outputs)
            The columns are those of `fit`, in its order, and the baseline comes last. They add up
            to the raw output. Classes, and several targets, have the third axis.
        """
        raise NotImplementedError

    def to_onnx(self, path: str | PathLike[str]) -> None:
        """Write the whole model, its encoding of columns included, for ONNX Runtime.

        Parameters
        ----------
        path : path-like
            An old file there is replaced atomically. The graph has an input for each column that
            the model uses, by name, or the one input "X" if it was fitted on an array of numbers.
        """
        raise NotImplementedError

    def to_contents(self) -> Contents:
        """Give what a model file holds.

        Returns
        -------
        Contents
        """
        self._check_fitted()
        own = Contents({"kind": self._kind, "parameters": self._saved_parameters()}, {})
        return Contents.joined(self._export(), own)

    @staticmethod
    def from_contents(contents: Contents) -> Any:
        """Rebuild an estimator.

        Parameters
        ----------
        contents : Contents
            From `to_contents`.

        Returns
        -------
        estimator
        """
        saved = dict(contents.metadata["parameters"])
        parameters = {name: tuple(v) if isinstance(v, list) else v for name, v in saved.items()}
        if isinstance(pairs := parameters.get("class_weight"), tuple):
            parameters["class_weight"] = dict(pairs)
        if isinstance(names := parameters.get("categorical_features"), tuple):
            parameters["categorical_features"] = list(names)
        model = Estimator.kinds[contents.metadata["kind"]](**parameters)
        model.check_parameters()
        model._restore(contents)
        return model

    def _export(self) -> Contents:
        raise NotImplementedError

    def _restore(self, contents: Contents) -> None:
        raise NotImplementedError

    def _saved_parameters(self) -> dict[str, Any]:
        parameters = {
            name: _as_json(value)
            for name, value in self.get_params(deep=False).items()
            if name not in PLACEMENT_PARAMETERS
        }
        if not isinstance(parameters["random_state"], int):
            parameters["random_state"] = None
        return parameters

    def _fit_or_roll_back(self, fit: Callable[[Workers], None]) -> Self:
        before, comm = dict(vars(self)), communicator(self.comm)
        try:
            with comm.all_or_abort():
                with comm.together():
                    self.check_parameters()
                _check_alike(comm.allgather(self._saved_parameters()))
                workers = self._workers()
                workers.warn_of_waste()
                fit(workers)
        except BaseException:
            self.__dict__ = before
            raise
        self.traffic_ = asdict(workers.comm.traffic)
        return self

    def _say(self, progress: str) -> None:
        log.info("%s", progress)
        if self.verbose:
            print(progress, file=sys.stderr)

    def _workers(self) -> Workers:
        return Workers(self.comm, self.n_threads)

    def _labelled(
        self, workers: Workers, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Labelled:
        """A collective call."""
        with workers.comm.together():
            sharded = workers.shards.size > 1
            return labelled(X, y, sample_weight, groups, is_classifier(self), sharded)

    def _agree(self, workers: Workers, rows: str, **more: object) -> tuple[dict[str, Any], int]:
        """Check that all ranks have the same data. Returns the job, and the seed that all use.

        `rows` is a digest of this rank's.
        """
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        job = {
            "kinds of model": self._kind,
            "numbers of shards": workers.shards.size,
            "rows": digest(np.array(workers.shards.allgather(rows))),
            **more,
        }
        jobs, seeds = zip(*workers.comm.allgather((job, seed)), strict=True)
        _check_alike(jobs)
        return job | self._saved_parameters(), seeds[0]

    def _agree_on(
        self, workers: Workers, examples: Examples, **more: object
    ) -> tuple[dict[str, Any], int]:
        classes = np.asarray(examples.targets.classes).tolist()
        described = {"classes": classes, "column names": examples.schema}
        digests = {name: digest(np.array(repr(value))) for name, value in described.items()}
        return self._agree(workers, examples.fingerprint, **digests, **more)

    def _check_fitted(self) -> None:
        if not hasattr(self, "encoder_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _checked(self, X: Any) -> Any:
        """The table to predict from."""
        self._check_fitted()
        if isinstance(X, Slots):
            return X
        # scikit-learn's checks take ten times as long as a row does, so a plain array skips them.
        if type(X) is not np.ndarray or X.ndim != 2 or X.dtype.kind != "f" or not X.size:
            X = checked_table(X)
        if not is_frame(X) and X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return X


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return [[_as_json(key), _as_json(item)] for key, item in value.items()]
    if constraints.SEQUENCE.holds(value):
        return [_as_json(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _check_alike(jobs: Sequence[dict[str, Any]]) -> None:
    for rank, job in enumerate(jobs):
        for name, value in job.items():
            if value != jobs[0].get(name):
                raise ValueError(
                    f"ranks 0 and {rank} were given different {name}; every rank must pass the "
                    "same parameters, and the same rows unless the data is sharded"
                )
