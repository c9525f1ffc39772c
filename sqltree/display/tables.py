"""Lists a tree's pruning steps and importances in data frames."""

import pandas as pd

from sqltree.model import NamedTree

_PRUNING_TYPES = {"cp": float, "leaves": int, "error": float, "cv_error": float, "cv_std": float}


def pruning_table(tree: NamedTree) -> pd.DataFrame:
    """List each size of tree that pruning considered. Errors are relative to the root's."""
    rows = [(step.complexity, step.leaves, step.error, step.cv_error, step.cv_std) for step in tree.pruning]
    return pd.DataFrame(rows, columns=list(_PRUNING_TYPES)).astype(_PRUNING_TYPES)


def importance_table(tree: NamedTree) -> pd.DataFrame:
    """List the features, the most important first."""
    names = [feature.name for feature in tree.features]
    table = pd.DataFrame({"feature": names, "importance": tree.importances()})
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
