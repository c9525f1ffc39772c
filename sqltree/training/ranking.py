"""Each feature's entropy, gain and Gini at the root."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from sqltree.model import Groups, Test, Value
from sqltree.queries.search.ranking import Ranking, feature_scores
from sqltree.queries.search.sums import added_up
from sqltree.training.counting import LevelCounter
from sqltree.training.dataset import Dataset
from sqltree.training.descent import Descent
from sqltree.training.planning import plan_search
from sqltree.training.splits import Cut
from sqltree.training.thresholds import translations


@dataclass(frozen=True)
class Scores:
    """With gaps, `entropy` and `gini` are of the known rows, and `gain` is scaled by their share."""

    entropy: float
    conditional_entropy: float
    gain: float
    split_info: float
    gini: float
    test: Test | None
    gini_by_level: Mapping[Value, float]


def score_features(data: Dataset) -> dict[int, Scores]:
    """For each feature that is known in some row."""
    descent = Descent(data, data.rows)
    search = plan_search(data, descent.node(0))
    if not search.ordered and not search.level_counts:
        return {}
    sums = added_up(LevelCounter(data, search.measures).of_root(), search.measures)
    found = map(Ranking._make, data.space.fetch(feature_scores(search, sums)))
    scores = {
        feature: _scores(data, list(rows)) for feature, rows in groupby(found, key=lambda row: row.feature)
    }
    valued = translations(data, [each.test for each in scores.values() if each.test])
    return {feature: replace(each, test=each.test and valued[each.test]) for feature, each in scores.items()}


def _scores(data: Dataset, rows: Sequence[Ranking]) -> Scores:
    best = min(rows, key=lambda row: round(row.gini, 12))
    input_, test = data.inputs[best.feature], None
    by_level: dict[Value, float] = {}
    if best.position is not None and input_.levels:
        test = Groups(best.feature, ((int(best.position),), ()))
        by_level = {input_.levels[int(row.position or 0) - 1]: max(row.gini, 0.0) for row in rows}
    cut = None
    if best.position is not None and best.high is not None:
        cut = Cut.between(data.algorithm, best.feature, best.position, best.high)
    gain = max(float(best.gain), 0.0)
    left_over = max(best.entropy - gain * data.target.rows / input_.known, 0.0)
    return Scores(
        float(best.entropy),
        left_over,
        gain,
        float(best.split_info),
        max(best.gini, 0.0),
        test or cut,
        by_level,
    )
