"""A cascade under the estimators' names, for commands that should not wait for scikit-learn."""

from os import PathLike
from typing import Any

from hybridcc.arrays import Array, Doubles
from hybridcc.cascade.model import CascadeModel


class Predictor:
    def __init__(self, model: CascadeModel, n_threads: int | None) -> None:
        self.model_, self.n_threads = model, n_threads
        self.encoder_, self.targets_ = model.encoder, model.targets

    def predict(self, X: Any) -> Array:
        return self.model_.predict(X, self.n_threads)

    def predict_proba(self, X: Any) -> Doubles:
        return self.model_.predict_proba(X, self.n_threads)

    def explain(self, X: Any) -> Doubles:
        return self.model_.explain(X, self.n_threads)

    def summary(self) -> dict[str, str]:
        return self.model_.summary()

    def to_onnx(self, path: str | PathLike[str]) -> None:
        self.model_.to_onnx(path)
