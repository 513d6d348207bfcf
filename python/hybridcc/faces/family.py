"""A family of features, as a scikit-learn transformer of normalised faces."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA, FastICA
from sklearn.utils.validation import check_is_fitted

from hybridcc.arrays import Floats


class Family(TransformerMixin, BaseEstimator):
    """`measure` gives raw values. `reduction` is "pca", "ica" or None."""

    shape: ClassVar[tuple[int, ...]]  # Of one face.

    def __init__(self, reduction: str | None = None, n_components: int = 300) -> None:
        self.reduction = reduction
        self.n_components = n_components

    def measure(self, faces: Floats, /) -> Floats:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        values = self.measure(self._checked(X))
        count = min(self.n_components, len(values) - 1, values.shape[1])
        if self.reduction is None:
            self.mean_, self.components_ = np.zeros(values.shape[1], np.float32), None
            return self
        if self.reduction == "pca":
            model = PCA(count, svd_solver="randomized", iterated_power=1, random_state=0)
        elif self.reduction == "ica":
            model = FastICA(count, tol=0.01, random_state=0)
        else:
            raise ValueError(f"reduction must be 'pca', 'ica' or None, not {self.reduction!r}")
        model.fit(values)
        self.mean_, self.components_ = model.mean_, model.components_
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        values = self.measure(self._checked(X)) - self.mean_
        return values if self.components_ is None else values @ self.components_.T

    def _checked(self, X: ArrayLike) -> Floats:
        faces = np.asarray(X, np.float32)
        if faces.shape[1:] not in (self.shape, (math.prod(self.shape),)):
            raise ValueError(f"expected faces of shape (n, *{self.shape}), not {faces.shape}")
        return faces.reshape(-1, *self.shape)
