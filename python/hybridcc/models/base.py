"""What all hybridcc estimators share: a communicator as a parameter, and model files."""

import copy
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hybridcc.io.archive import Contents, write_archive
from hybridcc.io.schema import Schema
from hybridcc.parallel import Communicator

# These say where and how loudly a job runs. They never change its result, and are not saved.
PLACEMENT_PARAMETERS = ("comm", "n_threads", "verbose")


class Estimator(BaseEstimator):
    """Subclasses list their fitted state in `_export` and take it back in `_restore`."""

    kinds: ClassVar[dict[str, type["Estimator"]]] = {}
    comm: Any
    random_state: Any

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        """`kind` names the class in model files."""
        super().__init_subclass__(**options)
        if kind is not None:
            cls._kind = kind
            Estimator.kinds[kind] = cls

    _kind: ClassVar[str]

    def __sklearn_clone__(self) -> Self:
        # A communicator is a handle, which cannot be copied.
        detached = copy.copy(self)
        detached.comm = None
        return BaseEstimator.__sklearn_clone__(detached).set_params(comm=self.comm)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "comm": None}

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
        model = Estimator.kinds[facts["kind"]](**facts["parameters"])
        model.n_features_in_ = int(facts["n_features"])
        if "feature_names" in facts:
            model.feature_names_in_ = np.array(facts["feature_names"], object)
        if "table_schema" in facts:
            model.table_schema_ = Schema.from_json(facts["table_schema"])
        model._restore(contents)
        return model

    def _saved_parameters(self) -> dict[str, Any]:
        parameters = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params(deep=False).items()
            if name not in PLACEMENT_PARAMETERS
        }
        if not isinstance(parameters["random_state"], int):
            parameters["random_state"] = None
        return parameters

    def _agree(self, comm: Communicator, **facts: object) -> int:
        """Check that all ranks were given the same job, and return the seed that they will use."""
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        jobs = comm.allgather((facts | self._saved_parameters(), seed))
        for rank, (job, _) in enumerate(jobs):
            for name, value in job.items():
                if value != jobs[0][0].get(name):
                    raise ValueError(
                        f"ranks 0 and {rank} were given different {name}; with replicated data, "
                        "every rank must pass the same data and parameters"
                    )
        return jobs[0][1]

    def _export(self) -> Contents:
        raise NotImplementedError

    def _restore(self, contents: Contents) -> None:
        raise NotImplementedError
