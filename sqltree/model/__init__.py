"""The immutable fitted model, and its file."""
# ruff: noqa: F401 (the names are re-exported)

from sqltree.model.columns import Column, Feature, Kind, Value
from sqltree.model.figures import Choice, CurvePoint, FeatureSummary, ScoreBand, TrainingSummary
from sqltree.model.tree import (
    Groups,
    IsMissing,
    Model,
    NamedTree,
    Node,
    PruningStep,
    Score,
    Split,
    Test,
    Threshold,
    Tree,
)
