"""Settles what a fit is to do: its task, its checked parameters, and the part that each column plays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqltree import terms
from sqltree.algorithms import LEARNERS, Algorithm, Task, configure, recorded, regression_setting
from sqltree.api.constraints import Chosen, constrained_names, level_orders, with_exact_names
from sqltree.api.roles import Columns, left_out
from sqltree.engines.base import Workspace
from sqltree.errors import ColumnError
from sqltree.model import Feature
from sqltree.model.columns import NUMBER_KINDS
from sqltree.names import as_list
from sqltree.queries.prepare.user_rows import UserRows
from sqltree.sources.frames import declared_categories
from sqltree.training.prepare.target import infer_task


@dataclass(frozen=True)
class Request:
    """What the user asked for, as it was given."""

    target: str
    algorithm: str = "cart"
    task: Task | None = None  # None leaves it to the target's values
    parameters: Mapping[str, Any] = field(default_factory=dict)
    features: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    sample_weight: str | None = None

    @property
    def is_unused(self) -> Callable[[str], bool]:
        """The test for columns that the fit will not read."""
        named = (self.target, self.sample_weight, *map(self.parameters.get, ("cv", "segment_by")))
        return left_out(self.features, self.exclude, *named)


@dataclass(frozen=True)
class Plan:
    """A request, matched to a table."""

    settings: Algorithm
    saved: Mapping[str, Any]  # the parameters that the model file names
    target: Feature
    weight: Feature | None
    fold: Feature | None
    features: Chosen
    orders: Mapping[str, Sequence[Any]]  # of the ordinal features' levels
    named: set[str]  # the features that the user named, which are kept whatever they look like


def plan_fit(request: Request, source: Any, columns: Columns, space: Workspace, rows: UserRows) -> Plan:
    """Check a request against the `columns` of its source. Only a task that is not given takes a query."""
    name, given = request.algorithm, request.features
    weight = None if request.sample_weight is None else columns.weight(request.sample_weight)
    task = request.task or _inferred_task(request, columns, space, rows)
    settings = configure(name, task, request.parameters)
    target, fold = _target_feature(columns, request.target, task), _fold_feature(columns, settings.cv)

    if given is not None and settings.segment_by:
        given = [*(as_list(given) or ()), settings.segment_by]
    taken, declared = [role for role in (target, weight, fold) if role], declared_categories(source)
    features = columns.features(given, request.exclude, settings.categorical_features, taken, declared)
    settings = with_exact_names(settings, columns, features)
    orders = level_orders(settings, source, features)
    by_level = {*orders, settings.segment_by}
    features = [(replace(x, categorical=True) if x.name in by_level else x, own) for x, own in features]
    named = columns.names(given, "The feature") | constrained_names(settings) | orders.keys()
    return Plan(settings, recorded(name, task, settings), target, weight, fold, features, orders, named)


def _inferred_task(request: Request, columns: Columns, space: Workspace, rows: UserRows) -> Task:
    if (request.algorithm, "regression") not in LEARNERS:
        return "classification"
    if regression_setting(request.parameters):
        return "regression"
    return infer_task(space, rows, columns.feature(request.target, "The target"))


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
