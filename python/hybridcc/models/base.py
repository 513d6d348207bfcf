"""What all hybridcc estimators share: fitting on several ranks, and model files."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import asdict
from numbers import Integral
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import (
    _check_sample_weight,
    _num_samples,
    check_is_fitted,
    validate_data,
)

from hybridcc import _core
from hybridcc.arrays import Array, Doubles, spans
from hybridcc.io.archive import Contents, write_archive
from hybridcc.io.schema import Schema
from hybridcc.models.preparation.layout import Layout, common_layout
from hybridcc.models.preparation.sampling import Hashes, digest, hash_rows
from hybridcc.parallel import Workers, communicator
from hybridcc.parallel.workers import single_engine

# These say where and how loudly a job runs. Ranks may differ in them, and they are not saved.
PLACEMENT_PARAMETERS = ("comm", "n_threads", "device", "checkpoint", "verbose")

POSITIVE = Interval(Integral, 1, None, closed="left")
COMMON_CONSTRAINTS = {
    "n_threads": [Interval(Integral, 1, 4096, closed="both"), None],
    "comm": "no_validation",
    "random_state": ["random_state"],
}


class Estimator(BaseEstimator):
    """Subclasses list their fitted state in `_export` and take it back in `_restore`."""

    kinds: ClassVar[dict[str, type["Estimator"]]] = {}
    comm: Any
    n_threads: int | None
    n_features_in_: int
    random_state: Any

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        """`kind` names the class in model files."""
        super().__init_subclass__(**options)
        if kind is not None:
            cls._kind = kind
            Estimator.kinds[kind] = cls

    _kind: ClassVar[str]
    _run_checks_values = False  # Whether `_run` itself refuses what is not finite.

    def _keep(self, arguments: dict[str, Any]) -> None:
        """For constructors, which only store their arguments."""
        self.__dict__.update({name: arguments[name] for name in self._parameter_constraints})

    def __sklearn_clone__(self) -> Self:
        # A communicator is a handle, which cannot be copied.
        detached = copy.copy(self)
        detached.comm = None
        return BaseEstimator.__sklearn_clone__(detached).set_params(comm=self.comm)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "comm": None}

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on `X`, of shape (n_samples, n_features).

        A weight of two is the same as a repeated row. If this fails or is interrupted, the
        estimator stays as it was.
        """
        return self._fit_or_roll_back(X, y, sample_weight, None)

    def fit_table(self, schema: Schema, X: Array, y: Array) -> Self:
        """Like `fit`, but the model also remembers how a table's columns became `X` and `y`."""
        return self._fit_or_roll_back(X, y, None, schema)

    def _fit_or_roll_back(
        self, X: Any, y: Any, sample_weight: Any, schema: Schema | None, **more: Any
    ) -> Self:
        before, comm = dict(vars(self)), communicator(self.comm)
        try:
            with comm.all_or_abort():
                with comm.together():
                    self._validate_params()
                _check_alike(comm.allgather(self._saved_parameters()))
                if not getattr(self, "warm_start", False):
                    self.__dict__.pop("table_schema_", None)
                if schema is not None:
                    self.table_schema_: Schema = schema
                workers = self._workers()
                workers.warn_of_waste()
                self._fit(workers, X, y, sample_weight, **more)
        except BaseException:
            self.__dict__ = before
            raise
        self.traffic_ = asdict(workers.comm.traffic)
        return self

    def _workers(self) -> Workers:
        return Workers(self.comm, self.n_threads)

    def _fit(self, workers: Workers, X: Any, y: Any, sample_weight: Any) -> None:
        raise NotImplementedError

    def _examples(
        self, workers: Workers, X: Any, y: Any, sample_weight: Any, warm: bool = False
    ) -> tuple[Array, Array, Doubles, Hashes]:
        """The checked table, its targets as numbers, weights and hashes. A collective call."""
        layout = None
        with workers.comm.together():
            if workers.shards.size == 1 or _num_samples(X) or _num_samples(y):
                X, y = self._validate(X, y, warm)
                weights = _check_weights(sample_weight, X)
                hashes = hash_rows(workers.engine, X)
                assert_all_finite(
                    X[hashes == 0], estimator_name=type(self).__name__, input_name="X"
                )
                layout = Layout(X[:0], y[:0], list(getattr(self, "feature_names_in_", [])))
        common = common_layout(workers.shards.allgather(layout))
        if layout is None:
            X, y, weights, hashes = common.inputs, common.targets, np.zeros(0), np.zeros(0, "u8")
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            if common.names:
                self.feature_names_in_ = np.array(common.names, object)
        targets = self._encode(workers, y, warm)
        pairs = hashes * np.uint64(3) + hash_rows(workers.engine, np.column_stack([targets]))
        return X, targets, weights, np.stack([hashes, pairs])

    def _probes(self, X: Any) -> Array:
        """The checked table to predict from."""
        # scikit-learn's checks take ten times as long as a row does, so a plain array skips them.
        if (
            type(X) is np.ndarray
            and X.dtype.kind == "f"
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and not hasattr(self, "feature_names_in_")
            and len(X)
            and (self._run_checks_values or np.isfinite([X.min(), X.max()]).all())
        ):
            return X
        check_is_fitted(self)
        return validate_data(self, X, reset=False)

    def _outputs(self, X: Any, run: Callable[[_core.Engine, Array], Array] | None = None) -> Array:
        """What `run`, by default the network, gives on each row."""
        table, run = self._probes(X), run or self._run
        if len(table) == 1:  # Counting the cores would take longer than the row does.
            return run(single_engine(), table)
        engine, runs = Workers(None, self.n_threads).engine, spans(len(table), self._widest())
        first = run(engine, table[runs[0]])
        if len(runs) == 1:
            return first
        outputs = np.empty((len(table), *first.shape[1:]), first.dtype)
        outputs[runs[0]] = first
        for rows in runs[1:]:
            outputs[rows] = run(engine, table[rows])
        return outputs

    def _run(self, engine: _core.Engine, rows: Array) -> Array:
        raise NotImplementedError

    def _widest(self) -> int:
        """The most values that `_run` holds for a row."""
        return self.n_features_in_

    def summary(self) -> dict[str, str]:
        """The fitted network in a few words. The first entry is its size."""
        raise NotImplementedError

    def _validate(self, X: Any, y: Any, warm: bool) -> tuple[Array, Array]:
        raise NotImplementedError

    def _encode(self, workers: Workers, y: Array, warm: bool) -> Array:
        return y

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file that `hybridcc.load` opens. An old file is replaced atomically."""
        write_archive(path, self.to_contents())

    def to_contents(self) -> Contents:
        check_is_fitted(self)
        facts, arrays = self._export()
        facts |= {"kind": self._kind, "parameters": self._saved_parameters()}
        facts["n_features"] = self.n_features_in_
        if hasattr(self, "feature_names_in_"):
            facts["feature_names"] = self.feature_names_in_.tolist()
        if hasattr(self, "table_schema_"):
            facts["table_schema"] = self.table_schema_.to_json()
        return Contents(facts, arrays)

    @staticmethod
    def from_contents(contents: Contents) -> Any:
        facts = contents.facts
        saved = dict(facts["parameters"]).items()
        parameters = {name: tuple(v) if isinstance(v, list) else v for name, v in saved}
        model = Estimator.kinds[facts["kind"]](**parameters)
        model._validate_params()
        model.n_features_in_ = int(facts["n_features"])
        if "feature_names" in facts:
            model.feature_names_in_ = np.array(facts["feature_names"], object)
        if "table_schema" in facts:
            model.table_schema_ = Schema.from_json(facts["table_schema"])
        model._restore(contents)
        return model

    def _saved_parameters(self) -> dict[str, Any]:
        parameters = {
            name: np.asarray(value).tolist()
            for name, value in self.get_params(deep=False).items()
            if name not in PLACEMENT_PARAMETERS
        }
        if not isinstance(parameters["random_state"], int):
            parameters["random_state"] = None
        return parameters

    def _agree(self, workers: Workers, rows: str, **facts: object) -> tuple[dict[str, Any], int]:
        """Check that all ranks have the same data. Returns the job, and the seed that all use.

        `rows` is a digest of this rank's.
        """
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        facts = {
            "kinds of model": self._kind,
            "numbers of shards": workers.shards.size,
            "rows": digest(np.array(workers.shards.allgather(rows))),
            "classes": digest(np.array(repr(np.asarray(getattr(self, "classes_", [])).tolist()))),
            "column names": digest(np.array(repr(list(getattr(self, "feature_names_in_", []))))),
            **facts,
        }
        jobs, seeds = zip(*workers.comm.allgather((facts, seed)), strict=True)
        _check_alike(jobs)
        return facts | self._saved_parameters(), seeds[0]

    def _export(self) -> Contents:
        return Contents({}, {})

    def _restore(self, contents: Contents) -> None:
        pass


def _check_weights(sample_weight: Any, X: Array) -> Doubles:
    # scikit-learn refuses weights that are all zero, as one shard's may be.
    if np.array_equal(np.asarray(sample_weight), np.zeros(len(X))):
        return np.zeros(len(X))
    weights = _check_sample_weight(sample_weight, X, dtype=np.float64)
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative")
    return weights


def _check_alike(jobs: Sequence[dict[str, Any]]) -> None:
    for rank, job in enumerate(jobs):
        for name, value in job.items():
            if value != jobs[0].get(name):
                raise ValueError(
                    f"ranks 0 and {rank} were given different {name}; every rank must pass the "
                    "same parameters, and the same rows unless the data is sharded"
                )
