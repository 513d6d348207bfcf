"""What all hybridcc classifiers share: their labels, and how they answer."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from hybridcc.arrays import Array, Doubles
from hybridcc.io.archive import Contents
from hybridcc.models.base import Estimator
from hybridcc.models.objectives import softmax
from hybridcc.models.preparation.sampling import Sample, canonical_rows, digest
from hybridcc.parallel import Workers


class Labelled(NamedTuple):
    """A table, and the rows that count, in an order that depends on their content alone."""

    table: Array
    labels: NDArray[np.int32]  # For each row of the table.
    sample: Sample
    seed: int

    def by_class(self, classes: int) -> list[Sample]:
        labels = self.labels[self.sample.rows]
        ends = np.cumsum(np.bincount(labels, minlength=classes))
        return [self.sample[part] for part in np.split(labels.argsort(kind="stable"), ends[:-1])]


class Classifier(ClassifierMixin, Estimator):
    """The network has an output for each class, and the largest wins."""

    classes_: Array

    def predict(self, X: ArrayLike) -> Array:
        """The most probable class of each row, of shape (n_samples,)."""
        best = self._outputs(X, lambda engine, rows: self._run(engine, rows).argmax(axis=1))
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> Doubles:
        """Probabilities, of shape (n_samples, n_classes), ordered as ``classes_``."""
        return self._outputs(X, lambda engine, rows: self._probabilities(self._run(engine, rows)))

    def _probabilities(self, outputs: Array) -> Doubles:
        return softmax(outputs)

    def _widest(self) -> int:
        return max(self.n_features_in_, len(self.classes_))

    def _labelled(self, workers: Workers, X: Any, y: Any, sample_weight: Any) -> Labelled:
        """A collective call."""
        table, labels, weights, hashes = self._examples(workers, X, y, sample_weight)
        _, seed = self._agree(workers, digest(hashes, weights))
        sample = canonical_rows(hashes, weights, workers.shards).sample
        return Labelled(table, labels.astype(np.int32), sample, seed)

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
        if classes.ndim != 1 or len(classes) < 2:
            raise ValueError("there must be two or more classes")
        self.classes_ = classes.astype(object) if contents.facts["boxed_classes"] else classes
        super()._restore(contents)
