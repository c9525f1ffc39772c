"""Columns that an algorithm must refuse, and signs that a table is not what its user thinks."""

import unicodedata
from collections.abc import Sequence

from sqltree import terms
from sqltree.algorithms import Algorithm
from sqltree.errors import ColumnError, warn
from sqltree.model import Model
from sqltree.queries.prepare.keys import FeatureProfile

# In fewer rows, one feature can be perfect by chance.
LEAK_MIN_ROWS = 20


def check_features(algorithm: Algorithm, features: Sequence[FeatureProfile]) -> None:
    use_c45 = f"Use C4.5 ({terms.learner('c45')})"
    for profile in features:
        name = profile.feature.name
        if algorithm.thresholds is None and not profile.feature.categorical:
            raise ColumnError(
                f"{name!r} is continuous, and ID3 splits only on categories. "
                f"{use_c45}, or name the column in {terms.parameter('categorical_features')}."
            )
        if algorithm.missing == "stop" and profile.has_gaps:
            raise ColumnError(
                f"{name!r} has missing values, and ID3 has no rule for them. {use_c45}, or fill them in."
            )
        if profile.feature.kind == "text":
            warn_of_lookalikes(name, [str(level) for level in profile.levels])


def check_holdout(algorithm: Algorithm, rows: int) -> None:
    share = algorithm.validation_fraction
    if algorithm.holds_out and share * rows < 1:
        name = terms.parameter("validation_fraction")
        warn(f"{name} {share:g} holds out none of {rows:,} rows, so no split is kept. Raise it.")


def warn_of_lookalikes(name: str, levels: Sequence[str]) -> None:
    seen: dict[str, str] = {}
    for level in levels:
        twin = seen.setdefault(unicodedata.normalize("NFKC", level).strip().casefold(), level)
        if twin != level:
            warn(
                f"{name!r} has both {twin!r} and {level!r}, which count as different. "
                "If they are one, respell them."
            )
            return


def warn_of_leak(model: Model) -> None:
    """Warn if the tree is all but perfect, and owes that to one feature among several."""
    nodes = model.tree.nodes
    if len(model.features) < 2 or nodes[0].rows < LEAK_MIN_ROWS or not nodes[0].children:
        return
    left_over = sum(nodes[leaf].weight * nodes[leaf].impurity for leaf in model.tree.leaves)
    share, name = max(zip(model.importances(), (feature.name for feature in model.features), strict=True))
    if share >= 0.999 and left_over <= 0.001 * nodes[0].weight * nodes[0].impurity:
        warn(
            f"{name!r} alone predicts {model.target.name!r} perfectly, which is the usual sign of a leak. "
            f"If it is not known before the target is, leave it out with {terms.keyword('exclude')}."
        )
