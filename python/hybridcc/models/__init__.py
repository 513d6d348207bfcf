"""The estimators."""

from hybridcc.models.cascade.estimators import CascadeClassifier, CascadeRegressor
from hybridcc.models.classifier import Classifier
from hybridcc.models.cnn import CNNClassifier
from hybridcc.models.hopfield import HopfieldClassifier
from hybridcc.models.mlp import MLPClassifier
from hybridcc.models.ocon.estimator import OCONClassifier
from hybridcc.models.rbf import RBFClassifier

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
CLASSIFIERS: dict[str, type[Classifier]] = {
    "cascade": CascadeClassifier,
    "mlp": MLPClassifier,
    "ocon": OCONClassifier,
    "rbf": RBFClassifier,
    "hopfield": HopfieldClassifier,
    "cnn": CNNClassifier,
}
