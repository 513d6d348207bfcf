"""The estimators keep scikit-learn's contract."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from hybridcc import (
    CascadeClassifier,
    CascadeRegressor,
    CNNClassifier,
    HopfieldClassifier,
    MLPClassifier,
    OCONClassifier,
    RBFClassifier,
)


@parametrize_with_checks(
    [
        kind(growth, max_units=units, n_threads=1)
        for kind in (CascadeClassifier, CascadeRegressor)
        for growth, units in (("block", 48), ("classic", 4))
    ]
    + [
        MLPClassifier(32),
        OCONClassifier(8),
        RBFClassifier(20),
        HopfieldClassifier(),
        CNNClassifier(max_epochs=20),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline_in_two_processes():
    pipeline = make_pipeline(PCA(3), CascadeClassifier(random_state=0))
    grid = {"cascadeclassifier__growth": ["block", "classic"]}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2).fit(*load_iris(return_X_y=True))
    assert search.cv_results_["mean_test_score"].min() > 0.88


def test_data_frames_string_labels_and_pickle():
    X, y = load_wine(return_X_y=True, as_frame=True)
    names = y.map({0: "Barolo", 1: "Grignolino", 2: "Barbera"})
    model = CascadeClassifier(random_state=0).fit(X, names)
    assert model.score(X, names) > 0.97
    assert (pickle.loads(pickle.dumps(model)).predict_proba(X) == model.predict_proba(X)).all()
    with pytest.raises(ValueError, match="no column 'alcohol'"):
        model.predict(X.iloc[:, 1:])


def test_a_failed_fit_changes_nothing():
    X, y = load_iris(return_X_y=True)
    model = CascadeClassifier(random_state=0)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X, np.zeros(150))
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = model.fit(X, y).predict_proba(X)
    with pytest.raises(ValueError, match="y_val has no target"):
        model.fit(X[:, 1:], y + 5, X_val=X[:, 1:], y_val=y)
    assert (model.predict_proba(X) == before).all()
