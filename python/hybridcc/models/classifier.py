"""What all hybridcc classifiers share: their labels."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from hybridcc.arrays import Array
from hybridcc.io.archive import Contents
from hybridcc.models.base import Estimator
from hybridcc.parallel import Workers


class Classifier(ClassifierMixin, Estimator):
    classes_: Array

    def _validate(self, X: Any, y: Any, warm: bool) -> tuple[Array, Array]:
        X, y = validate_data(self, X, y, reset=not warm, ensure_all_finite=False)
        check_classification_targets(y)
        return X, y

    def _encode(self, workers: Workers, y: Array, warm: bool) -> Array:
        own, labels = np.unique(y, return_inverse=True)
        found = workers.shards.allgather(own)
        if len({isinstance(some[0], str) for some in found if len(some)}) > 1:
            raise ValueError("some ranks were given labels as text, and others as numbers")
        classes = np.unique(np.concatenate(found))
        if warm:
            if unknown := set(classes.tolist()) - set(self.classes_.tolist()):
                raise ValueError(f"warm_start cannot add classes, and y has {sorted(unknown)}")
        elif len(classes) < 2:
            raise ValueError(f"y has only one class, {classes.item()!r}; at least two are needed")
        else:
            self.classes_ = classes
        return np.searchsorted(self.classes_, own)[labels]

    def _export(self) -> Contents:
        facts, arrays = super()._export()
        boxed = self.classes_.dtype == object  # Only a pickle could store such an array.
        arrays["classes"] = np.array(self.classes_.tolist()) if boxed else self.classes_
        return Contents(facts | {"boxed_classes": boxed}, arrays)

    def _restore(self, contents: Contents) -> None:
        classes = contents.arrays["classes"]
        self.classes_ = classes.astype(object) if contents.facts["boxed_classes"] else classes
        super()._restore(contents)
