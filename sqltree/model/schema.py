"""Checks a model file's structure with pydantic. Every fault is a ValueError that says where it is."""

import math
import sys
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, ValidationError

from sqltree import limits
from sqltree.model.columns import Feature, Kind, Value
from sqltree.model.figures import Choice, CurvePoint, FeatureSummary, ScoreBand, TrainingSummary
from sqltree.model.soundness import check_model
from sqltree.model.tree import (
    Combination,
    Groups,
    IsMissing,
    Link,
    Model,
    Node,
    PruningStep,
    Score,
    Split,
    Test,
    Threshold,
    Tree,
)

_READERS: Mapping[str, Callable[[str], Value]] = {
    "timestamp": datetime.fromisoformat,
    "date": date.fromisoformat,
    "decimal": Decimal,
    "float": {"inf": math.inf, "-inf": -math.inf}.__getitem__,
}


def _text(written: str) -> str:
    written.encode()  # JSON can spell half a character, which nothing could print
    return written


def _value(written: Any) -> Value:
    if isinstance(written, str):
        return _text(written)
    if isinstance(written, int | float) and abs(written) <= sys.float_info.max:
        return written
    try:
        [(type_name, text)] = written.items()
        value = _READERS[type_name](text)
        if not isinstance(value, Decimal) or value.is_finite():
            return value
    except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError):
        pass
    raise ValueError(f"{written!r:.60} is not a number, text, date or timestamp")


def _parameter(written: Any, depth: int = 3) -> Any:
    """Read a parameter: a value, or a list or mapping of them, nested no deeper than any real one is."""
    if isinstance(written, list) and depth:
        return [_parameter(item, depth - 1) for item in written]
    if isinstance(written, dict) and list(written) == ["pairs"] and depth:
        pairs = written["pairs"]
        if not isinstance(pairs, list) or not all(isinstance(x, list) and len(x) == 2 for x in pairs):
            raise ValueError("pairs must be a list of lists of two")
        return {_value(key): _parameter(item, depth - 1) for key, item in pairs}
    return None if written is None else _value(written)


StoredValue = Annotated[Any, PlainValidator(_value)]
Count = Annotated[float, Field(ge=0)]
FeaturePositions = Mapping[str, int]


class Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class FeatureRecord(Record):
    name: Annotated[str, AfterValidator(_text)]
    kind: Kind
    categorical: bool


class ThresholdRecord(Record):
    type: Literal["threshold"]
    feature: str
    value: StoredValue
    inclusive: bool = True
    reverse: bool = False


class GroupsRecord(Record):
    type: Literal["groups"]
    feature: str
    groups: list[Annotated[list[StoredValue], Field(max_length=limits.MAX_LEVELS, fail_fast=True)]]


class IsMissingRecord(Record):
    type: Literal["is_missing"]
    feature: str


TestRecord = Annotated[ThresholdRecord | GroupsRecord | IsMissingRecord, Field(discriminator="type")]


class SplitRecord(Record):
    test: TestRecord
    missing: int | Literal["spread", "stop"]
    surrogates: list[TestRecord] = Field(default_factory=list)


class NodeRecord(Record):
    rows: Count
    weight: Count
    value: list[float]
    impurity: float
    split: SplitRecord | None = None
    children: list[int] = Field(default_factory=list)
    estimate: list[float] | None = None


class TreeRecord(Record):
    nodes: list[NodeRecord] = Field(min_length=1, max_length=limits.MAX_NODES, fail_fast=True)


class PruningRecord(Record):
    complexity: float
    leaves: int = Field(ge=1)
    error: float
    cv_error: float | None
    cv_std: float | None


class ChoiceRecord(Record):
    min_samples_leaf: int = Field(ge=1)
    leaves: int = Field(ge=1)
    shrinkage: Count
    cv_error: Count


class CurveRecord(Record):
    training: float
    validation: float | None


class FeatureSummaryRecord(Record):
    missing: int = Field(ge=0)
    levels: list[StoredValue] = Field(max_length=limits.MAX_LEVELS, fail_fast=True)


class BandRecord(Record):
    upper: float | None
    rows: Count


class SummaryRecord(Record):
    rows: int = Field(ge=1)
    features: list[FeatureSummaryRecord]
    class_weights: list[Count]
    score_bands: list[BandRecord]


class ScoreRecord(Record):
    link: Link
    label: StoredValue | None


class ModelRecord(Record):
    """Format 2 only added members, so a file of format 1 is one in which they all have their defaults."""

    format: Literal["sqltree"]
    format_version: Literal[1, 2]
    algorithm: str
    parameters: dict[str, Annotated[Any, PlainValidator(lambda written: _parameter(written))]]
    target: FeatureRecord
    classes: list[StoredValue] = Field(max_length=limits.MAX_CLASSES)
    features: list[FeatureRecord] = Field(max_length=limits.MAX_FEATURES)
    columns: list[Annotated[str, AfterValidator(_text)]] = Field(default_factory=list)
    pruning: list[PruningRecord] = Field(fail_fast=True)
    trees: list[TreeRecord] = Field(min_length=1, fail_fast=True)
    combination: Combination = "single"
    link: Link = "identity"
    base_scores: list[float] = Field(default_factory=list)
    event: int | None = None
    decision_threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    na_values: list[Annotated[str, AfterValidator(_text)]] = Field(default_factory=list)
    choices: list[ChoiceRecord] = Field(default_factory=list)
    learning_curve: list[CurveRecord] = Field(default_factory=list)
    base_loss: CurveRecord | None = None
    summary: SummaryRecord | None = None
    adds_to: ScoreRecord | None = None


def read_model(document: Mapping[str, Any]) -> Model:
    try:
        record = ModelRecord.model_validate(document)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"at {place:.100}, {first['msg'][0].lower()}{first['msg'][1:200]}") from None
    positions = {feature.name: i for i, feature in enumerate(record.features)}
    model = Model(
        algorithm=record.algorithm,
        features=tuple(Feature(**dict(feature)) for feature in record.features),
        target=Feature(**dict(record.target)),
        classes=tuple(record.classes),
        trees=tuple(Tree(tuple(_node(node, positions) for node in tree.nodes)) for tree in record.trees),
        parameters=record.parameters,
        pruning=tuple(PruningStep(**dict(step)) for step in record.pruning),
        columns=tuple(record.columns),
        combination=record.combination,
        link=record.link,
        base_scores=tuple(record.base_scores),
        event=record.event,
        decision_threshold=record.decision_threshold,
        na_values=tuple(record.na_values),
        choices=tuple(Choice(**dict(choice)) for choice in record.choices),
        learning_curve=tuple(CurvePoint(**dict(point)) for point in record.learning_curve),
        base_loss=CurvePoint(**dict(record.base_loss)) if record.base_loss else None,
        summary=_summary(record.summary) if record.summary else None,
        adds_to=Score(**dict(record.adds_to)) if record.adds_to else None,
    )
    check_model(model)
    return model


def _summary(record: SummaryRecord) -> TrainingSummary:
    features = tuple(FeatureSummary(each.missing, tuple(each.levels)) for each in record.features)
    bands = tuple(ScoreBand(**dict(band)) for band in record.score_bands)
    return TrainingSummary(record.rows, features, tuple(record.class_weights), bands)


def _node(node: NodeRecord, positions: FeaturePositions) -> Node:
    split = None
    if node.split:
        surrogates = tuple(_test(test, positions) for test in node.split.surrogates)
        split = Split(_test(node.split.test, positions), node.split.missing, surrogates)
    estimate = None if node.estimate is None else tuple(node.estimate)
    children = tuple(node.children)
    return Node(node.rows, node.weight, tuple(node.value), node.impurity, split, children, estimate)


def _test(test: TestRecord, positions: FeaturePositions) -> Test:
    if test.feature not in positions:
        raise ValueError(f"a split reads {test.feature!r:.60}, which is not among the features")
    feature = positions[test.feature]
    if isinstance(test, ThresholdRecord):
        return Threshold(feature, test.value, test.inclusive, test.reverse)
    if isinstance(test, GroupsRecord):
        return Groups(feature, tuple(map(tuple, test.groups)))
    return IsMissing(feature)
