"""Recording what the training rows were like, so that `drift` can compare later rows with them."""

from collections.abc import Sequence

from sqltree.model import FeatureSummary, Model, TrainingSummary
from sqltree.queries.prepare.keys import FeatureProfile
from sqltree.training.prepare.target import Target


def summarize(model: Model, target: Target, profiles: Sequence[FeatureProfile]) -> TrainingSummary:
    """Summarize the rows. Levels are the user's data, so only those of the features in use are kept."""
    used = set(model.used_features)
    features = [FeatureSummary(target.rows - x.known, x.levels * (x.feature in used)) for x in profiles]
    is_class_weighted = any(weight != 1 for weight in target.class_weights)
    return TrainingSummary(target.rows, tuple(features), target.class_weights * is_class_weighted)
