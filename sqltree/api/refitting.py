"""Gives a model's splits the figures of any source that holds its target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqltree.algorithms import Algorithm, configure
from sqltree.api.drift import present_features
from sqltree.api.evaluation import Labelled, labelled
from sqltree.api.progress import progress_bar
from sqltree.api.roles import Columns
from sqltree.engines.base import Workspace
from sqltree.errors import DataError, SourceChangedError, warn
from sqltree.model import Feature, Model
from sqltree.model.soundness import check_model
from sqltree.queries import drift_sums
from sqltree.queries.prepare import profile
from sqltree.queries.prepare.keys import FeatureProfile
from sqltree.sql.build import integer
from sqltree.training.ensembles.score_bands import with_score_bands
from sqltree.training.prepare.checks import check_counts
from sqltree.training.prepare.features import RANGES_A_QUERY, read_features
from sqltree.training.prepare.target import Target, read_target
from sqltree.training.refitting.boosting import refit_boosting
from sqltree.training.refitting.trees import refit_trees
from sqltree.training.summary import summarize
from sqltree.wording.phrases import counted, describe_levels


def refit(model: Model, source: Any, sample_weight: str | None = None) -> Model:
    """Make a model with the same splits, and every figure taken from these rows."""
    settings, found = configure(model.algorithm, model.task, model.parameters), labelled(model, source, sample_weight)
    with found.table.engine.workspace() as space, progress_bar() as report:
        target = _read_target(model, settings, space, found)
        profiles = _profiles(model, space, target, found)
        if model.combination == "sum":
            new = refit_boosting(model, space, target, settings, report)
        else:
            new = refit_trees(model, space, target, settings.criterion)
        new = replace(new, summary=summarize(new, target, profiles))
        new = with_score_bands(new, space, target, profiles) if new.is_ensemble else new
    try:
        check_model(new)
    except ValueError as fault:
        raise SourceChangedError from fault
    leaves = () if new.is_ensemble else new.tree.leaves
    if empty := sum(model.tree.nodes[i].rows > 0 and not new.tree.nodes[i].rows for i in leaves):
        warn(f"No row reaches {counted(empty, 'leaf', 'leaves')}. Such a leaf answers as the node above it does.")
    return new


def _read_target(model: Model, settings: Algorithm, space: Workspace, found: Labelled) -> Target:
    """Profile the target, with the model's own classes, though the rows may lack some."""
    given = settings.class_weight
    if isinstance(given, Mapping):
        given = {label: given.get(label, 1) for label in model.classes}
    own = replace(model.target, kind=found.kind) if model.classes else model.target
    if model.classes:
        _check_classes(model, space, found, own)
    target = read_target(space, found.rows, own, found.weight, given)
    check_counts(settings, target)
    if not model.classes:
        return target
    if absent := [label for label in model.classes if label not in target.classes]:
        warn(f"No row is of the class {describe_levels(absent, own.kind)}, so the model will not predict it.")
    weights = dict(zip(target.classes, target.class_weights, strict=True))
    numbers = [(label, integer(k)) for k, label in enumerate(model.classes)]
    return replace(
        target,
        classes=model.classes,
        outcome=target.user_rows.lookup(model.target, numbers, integer(-1)),
        class_weights=tuple(weights.get(label, 1.0) for label in model.classes),
    )


def _check_classes(model: Model, space: Workspace, found: Labelled, own: Feature) -> None:
    rows = found.rows
    fetched = space.fetch(profile.labels(rows, rows.value(own), len(model.classes) + 10), "List the classes.")
    labels = {rows.unmarked(space.engine.value(label, own.kind)) for (label,) in fetched if label is not None}
    if unseen := sorted(labels - set(model.classes)):
        raise DataError(
            f"The target {own.name!r} has classes that the model was not trained on: "
            f"{describe_levels(unseen, own.kind)}. Leave their rows out, or fit a new model."
        )


def _profiles(model: Model, space: Workspace, target: Target, found: Labelled) -> Sequence[FeatureProfile]:
    """Profile the features in use. Of the others only the gaps matter, and one that is absent is all gaps."""
    columns, used = Columns(found.table.columns), model.used_features
    pairs = [(feature, columns.find(feature.name, "The feature")) for feature in used]
    read = read_features(space, target, pairs, [feature.name for feature in used]) if used else []
    profiles = {each.feature: each for each in read}
    others = {i: x for i, x in present_features(model, found.table).items() if model.features[i] not in profiles}
    known: dict[int, int] = {}
    for start in range(0, len(others), RANGES_A_QUERY):
        some = list(others)[start : start + RANGES_A_QUERY]
        wanted = drift_sums.gaps(target.user_rows, [(others[i], ()) for i in some])
        [(rows, *gaps)] = space.fetch(wanted, "Count the gaps of the features that no split reads.")
        known |= {i: int(rows - own) for i, own in zip(some, gaps, strict=True)}
    return [
        profiles.get(feature) or FeatureProfile(feature, "", known.get(i, 0), known.get(i, 0) < target.rows)
        for i, feature in enumerate(model.features)
    ]
