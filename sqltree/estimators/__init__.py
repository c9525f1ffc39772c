"""The scikit-learn classes. They translate arguments, and leave the work to `api` and `export`."""

from sqltree.estimators.trees import (
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    load,
)

__all__ = ["C45Classifier", "DecisionTreeClassifier", "DecisionTreeRegressor", "ID3Classifier", "load"]
