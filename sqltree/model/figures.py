"""What a fit records beside its trees: how it chose, and what its training rows were like."""

from dataclasses import dataclass

from sqltree.model.columns import Value


@dataclass(frozen=True)
class Choice:
    """What `prune="auto"` chose for a tree or a segment. `cv_error` is relative to that of a single leaf."""

    min_samples_leaf: int
    leaves: int
    shrinkage: float
    cv_error: float


@dataclass(frozen=True)
class CurvePoint:
    """The mean loss after a round of boosting, on the training rows and on any that were held out."""

    training: float
    validation: float | None = None


@dataclass(frozen=True)
class FeatureSummary:
    """How many training rows lacked a feature. A category that the model reads also lists its levels."""

    missing: int
    levels: tuple[Value, ...] = ()


@dataclass(frozen=True)
class ScoreBand:
    """The training rows with a score above the last band's `upper`, up to this one's. The last has none."""

    upper: float | None
    rows: float


@dataclass(frozen=True)
class TrainingSummary:
    """The training rows in a few figures, to compare later rows with."""

    rows: int
    features: tuple[FeatureSummary, ...]
    class_weights: tuple[float, ...] = ()  # what `class_weight` multiplied each class by, if it was set
    score_bands: tuple[ScoreBand, ...] = ()  # of an ensemble
