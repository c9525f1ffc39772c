"""The immutable fitted model, and its file."""

from sqltree.model.columns import Column, Feature, Kind, Value
from sqltree.model.tree import (
    Groups,
    IsMissing,
    Model,
    NamedTree,
    Node,
    PruningStep,
    Split,
    Test,
    Threshold,
    Tree,
)

__all__ = [
    "Column",
    "Feature",
    "Groups",
    "IsMissing",
    "Kind",
    "Model",
    "NamedTree",
    "Node",
    "PruningStep",
    "Split",
    "Test",
    "Threshold",
    "Tree",
    "Value",
]
