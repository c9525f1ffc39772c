"""From staged rows to a model: grow, prune, and turn keys back into values."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sqltree.model import Model, PruningStep, Tree
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search.routing import by_fold, with_any_feature
from sqltree.training.dataset import Dataset
from sqltree.training.descent import recount
from sqltree.training.grower import Report, grow
from sqltree.training.pruning.complexity import Nested, chosen_row, cross_validated, risk_floor
from sqltree.training.pruning.cost import prune_by_cost
from sqltree.training.pruning.holdout import reduce_error, stop_early
from sqltree.training.pruning.losses import Loss, held_out_losses
from sqltree.training.pruning.pessimistic import collapse, prune_pessimistically
from sqltree.training.thresholds import with_values

# Gives a loss for each of a model's nodes, on a table of the user's.
Validator = Callable[[Model], Sequence[Loss]]


def train(data: Dataset, blank: Model, validator: Validator | None, report: Report) -> Model:
    """`blank` is the model without its tree."""
    algorithm, rows = data.algorithm, _usable_rows(data)
    # The fold that each tree does not see. No row is in fold 0.
    hidden = list(range(data.folds + 1)) if algorithm.cross_validates else [1] * algorithm.holds_out
    tree, *fold_trees = grow(data, _by_fold(data, rows, hidden, held_out=False), len(hidden) or 1, report)
    report(0, None, "Pruning")
    if algorithm.collapses:
        tree = collapse(tree)

    table: Sequence[PruningStep] = ()
    if algorithm.cp is not None or algorithm.cross_validates:
        tree, table = _by_complexity(data, rows, tree, fold_trees)
    if algorithm.prune == "pessimistic":
        tree = prune_pessimistically(data, tree)
    elif algorithm.validates:
        if validator:
            losses = validator(replace(blank, trees=(with_values(data, tree),)))
        else:
            [losses] = held_out_losses(data, _by_fold(data, rows, hidden, held_out=True), [tree])
        tree = (reduce_error if algorithm.prune == "reduced_error" else stop_early)(tree, losses)

    if algorithm.holds_out or tree.nodes[0].rows < data.target.rows:
        tree = recount(data, tree)
    if algorithm.ccp_alpha:
        tree = prune_by_cost(tree, algorithm.ccp_alpha)
    return replace(blank, trees=(with_values(data, tree),), pruning=tuple(table))


def _usable_rows(data: Dataset) -> Relation:
    """rpart does not grow on a row that lacks every feature."""
    may_lack_all = all(input_.has_gaps for input_ in data.inputs) and any(
        input_.known for input_ in data.inputs
    )
    if data.algorithm.missing == "surrogate" and may_lack_all:
        return with_any_feature(data.rows, data.layout)
    return data.rows


def _by_fold(data: Dataset, rows: Relation, hidden: Sequence[int], *, held_out: bool) -> Relation:
    if not hidden:
        return rows
    folds = data.space.engine.constants({"tree": list(range(len(hidden))), "hidden": hidden})
    return by_fold(rows, data.layout, folds, held_out=held_out)


def _by_complexity(
    data: Dataset, rows: Relation, tree: Tree, fold_trees: Sequence[Tree]
) -> tuple[Tree, list[PruningStep]]:
    full, *folds = [
        Nested.of(each, risk_floor(data.algorithm, each.nodes[0], tree.nodes[0]))
        for each in (tree, *fold_trees)
    ]
    if not folds:
        return full.at(full.floor), full.table()
    held_out = _by_fold(data, rows, range(1, len(folds) + 1), held_out=True)
    table = cross_validated(full, list(zip(folds, held_out_losses(data, held_out, fold_trees), strict=True)))
    return full.at(full.prices[chosen_row(table, within_one_se=data.algorithm.prune == "cv_1se")]), table
