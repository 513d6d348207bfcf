"""The estimators."""

from hybridcc.models.cascade.estimators import CascadeClassifier, CascadeRegressor

__all__ = ["CascadeClassifier", "CascadeRegressor"]
