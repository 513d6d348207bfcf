"""The estimators."""

from hybridcc.estimators.base import Estimator
from hybridcc.estimators.cascade import CascadeClassifier, CascadeRegressor
from hybridcc.estimators.cnn import CNNClassifier
from hybridcc.estimators.hopfield import HopfieldClassifier
from hybridcc.estimators.mlp import MLPClassifier
from hybridcc.estimators.ocon.estimator import OCONClassifier
from hybridcc.estimators.rbf import RBFClassifier

__all__ = [
    "CLASSIFIERS",
    "CNNClassifier",
    "CascadeClassifier",
    "CascadeRegressor",
    "HopfieldClassifier",
    "MLPClassifier",
    "OCONClassifier",
    "RBFClassifier",
]

# By the names that `--model` takes.
CLASSIFIERS: dict[str, type[Estimator]] = {
    "cascade": CascadeClassifier,
    "mlp": MLPClassifier,
    "ocon": OCONClassifier,
    "rbf": RBFClassifier,
    "hopfield": HopfieldClassifier,
    "cnn": CNNClassifier,
}
