"""The cascade classifier and regressor."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, validate_data

from hybridcc.arrays import Array, Doubles
from hybridcc.io.archive import Contents
from hybridcc.models.cascade.base import Cascade
from hybridcc.models.cascade.growth import State
from hybridcc.models.cascade.parameters import PARAMETERS_DOC
from hybridcc.models.classifier import Classifier
from hybridcc.models.objectives import Classification, Objective, Regression, softmax
from hybridcc.models.preparation.sampling import Sample
from hybridcc.models.preparation.scaling import Scaler
from hybridcc.parallel import Workers


class CascadeClassifier(Classifier, Cascade, kind="CascadeClassifier"):
    __doc__ = f"""A cascade-correlation network that chooses its own size, for classes.
    {PARAMETERS_DOC}    classes_ : ndarray of shape (n_classes,)
    sharpness_ : float
        The factor on the outputs that calibrates the probabilities.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> CascadeClassifier(random_state=0).fit(X, y).predict(X[:2])
    array([0, 0])
    """

    def fit_from(self, linear_start: ArrayLike, X: ArrayLike, y: ArrayLike) -> Self:
        """Like `fit`, but the direct weights are given, and units are added only if they help.

        `linear_start` has a column for each class, in sorted order: its intercept, and then a
        coefficient for each feature.
        """
        return self._fit_or_roll_back(X, y, None, None, linear=np.asarray(linear_start, np.float64))

    def _probabilities(self, outputs: Array) -> Doubles:
        return softmax(outputs, self.sharpness_)

    def _objective(self, workers: Workers, targets: Array, sample: Sample, warm: bool) -> Objective:
        return Classification(targets.astype(np.int32), len(self.classes_))

    def _adopt(self, state: State, earlier: Any) -> None:
        super()._adopt(state, earlier)
        assert state.best is not None
        # The old units may have trained on the rows held out now, which would flatter them.
        self.sharpness_: float = min(
            state.best.score.sharpness, max(earlier.sharpness_, 1) if earlier else np.inf
        )

    def _export(self) -> Contents:
        facts, arrays = super()._export()
        return Contents(facts | {"sharpness": self.sharpness_}, arrays)

    def _restore(self, contents: Contents) -> None:
        super()._restore(contents)
        self.sharpness_ = float(contents.facts["sharpness"])
        if self.classes_.shape != (self.network_.output.units,):
            raise ValueError("the classes do not match the outputs")


class CascadeRegressor(MultiOutputMixin, RegressorMixin, Cascade, kind="CascadeRegressor"):
    __doc__ = f"""A cascade-correlation network that chooses its own size, for one or more numbers.
    {PARAMETERS_DOC}    target_scaler_ :
        The scaling of the targets.

    Examples
    --------
    >>> X = np.linspace(0, 3, 300)[:, None]
    >>> CascadeRegressor(random_state=0).fit(X, X[:, 0] ** 2).predict([[2.0]]).round(1)
    array([4.])
    """

    def predict(self, X: ArrayLike) -> Doubles:
        """Of shape (n_samples,) for one target, and (n_samples, n_targets) for more."""
        outputs = self._outputs(X)
        values = self.target_scaler_.undo(outputs)
        return values[:, 0] if values.shape[1] == 1 else values

    def _validate(self, X: Any, y: Any, warm: bool) -> tuple[Array, Array]:
        X, y = validate_data(
            self, X, y, reset=not warm, ensure_all_finite=False, multi_output=True, y_numeric=True
        )
        targets = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y").reshape(
            len(X), -1
        )
        if warm and targets.shape[1] != self.network_.output.units:
            raise ValueError("warm_start cannot change the number of targets")
        if warm and len(self.target_scaler_.ignored_but_varying(targets)):
            raise ValueError("warm_start cannot learn a target that was constant in the first fit")
        return X, targets

    def _objective(self, workers: Workers, targets: Array, sample: Sample, warm: bool) -> Objective:
        if not warm:
            self.target_scaler_ = Scaler.fit(workers, targets, sample)
        return Regression(self.target_scaler_.apply(workers.engine, targets))

    def _export(self) -> Contents:
        facts, arrays = super()._export()
        return Contents(facts, arrays | self.target_scaler_.arrays("targets"))

    def _restore(self, contents: Contents) -> None:
        super()._restore(contents)
        outputs = self.network_.output.units
        self.target_scaler_ = Scaler.read(contents.arrays, "targets", outputs)
