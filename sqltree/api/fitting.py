"""From any source to a model, or to a table of the splits that it offers."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from sqltree import terms
from sqltree.algorithms import LEARNERS, Algorithm, Task, configure, recorded
from sqltree.api.constraints import constrained_names, event_of, level_orders, with_exact_names
from sqltree.api.database import Reading, Table, open_source
from sqltree.api.progress import progress_bar
from sqltree.api.roles import Columns, left_out
from sqltree.api.scoring import conformed
from sqltree.engines.base import Workspace
from sqltree.engines.local import with_local_duckdb
from sqltree.errors import ColumnError, ParameterError, SourceChangedError
from sqltree.model import Feature, Model
from sqltree.model.columns import NUMBER_KINDS
from sqltree.model.soundness import check_model
from sqltree.names import as_list
from sqltree.queries.prepare.user_rows import UserRows
from sqltree.sources.frames import declared_categories
from sqltree.training.ensembles.boosting import train_boosting
from sqltree.training.ensembles.forest import train_forest
from sqltree.training.ensembles.score_bands import with_score_bands
from sqltree.training.ensembles.scored_rows import check_can_boost
from sqltree.training.prepare import checks
from sqltree.training.prepare.features import read_features, read_folds
from sqltree.training.prepare.oddities import warn_of_serial_numbers
from sqltree.training.prepare.steering import steer
from sqltree.training.prepare.target import Target, infer_task, read_target
from sqltree.training.prepare.training_set import prepare
from sqltree.training.pruning.cost import weakest_links
from sqltree.training.pruning.losses import Loss, validation_losses
from sqltree.training.pruning.metrics import metric_of
from sqltree.training.ranking import Scores, score_features
from sqltree.training.summary import summarize
from sqltree.training.train import train
from sqltree.wording.phrases import describe_first_branch

log = logging.getLogger("sqltree.fit")

_ENSEMBLES = {"forest": train_forest, "boosting": train_boosting}


def fit(
    source: Any,
    *,
    target: str,
    algorithm: str = "cart",
    task: Task | None = None,
    parameters: Mapping[str, Any] | None = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    sample_weight: str | None = None,
    validation: Any = None,
    say: Callable[[str], None] = log.info,
) -> Model:
    """Train a model. Without a `task`, the target's values decide it."""
    parameters = parameters or {}
    is_unused = left_out(
        features, exclude, target, sample_weight, parameters.get("cv"), parameters.get("segment_by")
    )
    table = open_source(source, reading=Reading(is_unused=is_unused))
    columns = Columns(table.columns)
    weight = None if sample_weight is None else columns.weight(sample_weight)
    # Opened now, so that a misspelt path does not wait for the tree to be grown.
    held_out = (
        None
        if validation is None
        else open_source(validation, known=columns.as_features(), na_values=table.na_values)
    )
    with table.engine.workspace() as space, with_local_duckdb(space) as spaces, progress_bar() as report:
        rows = _user_rows(table.fetched(space, is_unused))
        task = task or _inferred_task(space, rows, columns.feature(target, "The target"), algorithm)
        settings = configure(algorithm, task, parameters)
        outcome, fold = _target_feature(columns, target, task), _fold_feature(columns, settings.cv)
        taken = [role for role in (outcome, weight, fold) if role]
        if features is not None and settings.segment_by:
            features = [*(as_list(features) or ()), settings.segment_by]
        chosen = columns.features(
            features, exclude, settings.categorical_features, taken, declared_categories(source)
        )
        settings = with_exact_names(settings, columns, chosen)
        saved, orders = recorded(algorithm, task, settings), level_orders(settings, source, chosen)
        settings = _with_validation(settings) if held_out else settings
        chosen = [
            (replace(x, categorical=True) if x.name in {*orders, settings.segment_by} else x, column)
            for x, column in chosen
        ]

        if settings.ensemble == "boosting":
            check_can_boost(space)

        known = read_target(space, rows, outcome, weight, settings.class_weight)
        checks.check_counts(settings, known)
        checks.check_holdout(settings, known.rows)
        checks.check_magnitude(settings, known)
        event = event_of(settings, outcome, known.classes)
        wanted = columns.names(features, "The feature") | constrained_names(settings) | orders.keys()
        profiles = read_features(space, known, chosen, wanted)
        checks.check_features(settings, profiles)
        steering = steer(settings, profiles, orders, sign=-1 if event == 0 else 1)
        folds = read_folds(space, known, fold) if fold and settings.cross_validates else None
        blank = Model(algorithm, tuple(x.feature for x in profiles), outcome, known.classes, (), saved)
        blank = replace(
            blank, event=event, decision_threshold=settings.decision_threshold, na_values=table.na_values
        )
        validator = partial(_validation_losses, held_out, known, weight, settings) if held_out else None
        if settings.ensemble:
            model = _ENSEMBLES[settings.ensemble](spaces, settings, known, steering, blank, report, say)
        else:
            data = prepare(spaces, settings, known, steering, folds)
            model = train(spaces, settings, data, blank, validator, report)
        model = replace(model, summary=summarize(model, known, profiles))
        warn_of_serial_numbers(space, known.user_rows, profiles, model, wanted)
        model = with_score_bands(model, space, known, profiles) if model.is_ensemble else model
    try:
        check_model(model)
    except ValueError as fault:
        raise SourceChangedError from fault
    if not table.engine.stores_rows and settings.ensemble != "boosting":
        say(f"Made {space.queries} scans of the source, and wrote nothing.")
    if not model.is_ensemble:
        checks.warn_of_leak(model)
        checks.warn_of_one_label(model)
        if not (settings.prune or settings.ccp_alpha or settings.cp) and (
            advice := checks.advice_on_size(model)
        ):
            say(advice)
    return model


def pruning_path(
    source: Any, *, parameters: Mapping[str, Any], **arguments: Any
) -> tuple[list[float], list[float]]:
    """List the values of `ccp_alpha` at which the tree loses a branch, and its impurity after each."""
    links = list(weakest_links(fit(source, parameters={**parameters, "ccp_alpha": 0.0}, **arguments).tree))
    return [link.alpha for link in links], [link.impurity for link in links]


def rank_splits(
    source: Any,
    target: str,
    where: str | None = None,
    *,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    categorical_features: Sequence[str] | str | None = None,
) -> pd.DataFrame:
    """Rank the features by how well they split the classes of `target`, in the rows that meet `where`.

    `entropy`, `conditional_entropy`, `gain`, `split_info` and `gain_ratio` are in bits, for a branch a level
    or for the best threshold. `gini` is that of `split`: the threshold, or the best level against the rest.
    """
    is_unused = left_out(features, exclude, target)
    whole = open_source(source, reading=Reading().leaving_out(is_unused, where))
    table = whole if where is None else whole.where(where)
    columns = Columns(table.columns)
    outcome = _target_feature(columns, target, "classification")
    chosen = columns.features(features, exclude, categorical_features, [outcome], declared_categories(source))
    with table.engine.workspace() as space, with_local_duckdb(space) as spaces:
        known = read_target(space, _user_rows(table.fetched(space, is_unused)), outcome, None)
        profiles = read_features(space, known, chosen, columns.names(features, "The feature"))
        scores = score_features(spaces, known, profiles)
    blank = Model("id3", tuple(x.feature for x in profiles), outcome, known.classes, ())
    return _ranking(blank, scores)


def _ranking(blank: Model, scores: Mapping[int, Scores]) -> pd.DataFrame:
    rows: list[dict[str, Any]] = [{"feature": feature.name, "gain": 0.0} for feature in blank.features]
    for index, found in scores.items():
        rows[index] |= vars(found) | {
            "gain_ratio": found.gain / found.split_info if found.split_info else 0.0,
            "split": found.test and describe_first_branch(blank, found.test),
            "gini_one_vs_rest": found.gini_by_level or None,
        }
    figures = ["entropy", "conditional_entropy", "gain", "split_info", "gain_ratio", "gini"]
    rows.sort(key=lambda row: -round(row["gain"], 12))
    return pd.DataFrame(rows, columns=["feature", *figures, "split", "gini_one_vs_rest"])


def _user_rows(table: Table) -> UserRows:
    return UserRows(table.relation, table.engine.dialect)


def _inferred_task(space: Workspace, rows: UserRows, target: Feature, algorithm: str) -> Task:
    return infer_task(space, rows, target) if (algorithm, "regression") in LEARNERS else "classification"


def _target_feature(columns: Columns, name: str, task: Task) -> Feature:
    target = columns.feature(name, "The target", categorical=task == "classification")
    if task == "regression" and target.kind not in NUMBER_KINDS:
        raise ColumnError(
            f"The target {target.name!r} holds {target.kind} values, and regression needs numbers. "
            f"Use {terms.learner('classification')}."
        )
    return target


def _fold_feature(columns: Columns, cv: int | str) -> Feature | None:
    return columns.feature(cv, "The fold", categorical=True) if isinstance(cv, str) else None


def _with_validation(settings: Algorithm) -> Algorithm:
    if settings.ensemble:
        raise ParameterError(
            f"An ensemble takes no {terms.keyword('validation')}. "
            f"To stop boosting early, set {terms.parameter('n_iter_no_change')}."
        )
    if not settings.validates:
        pruners = " or ".join(terms.setting("prune", name) for name in ("reduced_error", "early_stopping"))
        raise ParameterError(f"{terms.keyword('validation')} needs {pruners}.")
    return replace(settings, validation_fraction=0.0)


def _validation_losses(
    table: Table, trained: Target, weight: Feature | None, algorithm: Algorithm, model: Model
) -> list[Loss]:
    """Find each node's loss on the validation rows, which count by their weights if they have any."""
    if weight and weight.name.lower() not in {column.name.lower() for column in table.columns}:
        weight = None
    try:
        table = conformed(model, table, also=[model.target, weight] if weight else [model.target])
    except ColumnError as error:
        raise ColumnError(f"Cannot use the validation rows. {error}") from None
    with table.engine.workspace() as space:
        held_out = read_target(space, _user_rows(table), model.target, weight, like=trained)
        return validation_losses(space, held_out, metric_of(algorithm), model)
