"""Refits boosting: round by round, each leaf takes the Newton step that the new rows ask for."""

from dataclasses import replace

from sqltree.algorithms import Algorithm
from sqltree.engines.base import Workspace
from sqltree.engines.scratch import Scratch
from sqltree.model import Model, Node, Tree
from sqltree.model.estimates import monotone_signs
from sqltree.objectives.fixed_point import largest_unit
from sqltree.objectives.losses import loss_named, score_column
from sqltree.objectives.newton import Newton
from sqltree.objectives.totals import Totals
from sqltree.queries import leaf_sums
from sqltree.queries.answered import with_plain_names
from sqltree.sql.build import double, named, sql, user_named
from sqltree.training.ensembles.boosting import as_steps
from sqltree.training.ensembles.scored_rows import check_can_boost
from sqltree.training.grower import Report
from sqltree.training.prepare.target import Target
from sqltree.training.refitting.trees import refit_trees, with_figures


def refit_boosting(model: Model, space: Workspace, target: Target, algorithm: Algorithm, report: Report) -> Model:
    check_can_boost(space)
    loss = loss_named(algorithm.loss or "", len(model.classes), target.low, target.high)
    root, given = _root(model, space, target), target.fixed_point()
    starts, dialect = loss.base_scores(root), space.engine.dialect
    gradient_unit, hessian_unit, _ = (largest_unit(given.total_weight / 4 * x) for x in loss.bounds)
    newton = Newton(replace(given, unit=hessian_unit), gradient_unit, algorithm.l2_regularization)
    units = gradient_unit / given.unit, hessian_unit / given.unit

    renamed, features = with_plain_names(model)
    values = [named(target.outcome, "target"), named(target.stored_weight(given.unit), "weight")]
    values += [user_named(value, name) for name, value in features.items()]
    values += [named(sql("CAST(:x AS DOUBLE)", x=double(x)), score_column(k).name) for k, x in enumerate(starts)]
    scratch, signs, trees = Scratch(space), monotone_signs(model), list[Tree]()
    rows = scratch.replace(target.user_rows.select(values), "scored", "Give each row the base score.")
    rounds = len(model.trees) // len(starts)
    for done in range(rounds):
        report(done, rounds, f"Refitting {rounds:,} rounds")
        old = replace(renamed, trees=model.trees[len(trees) : len(trees) + len(starts)])
        wanted = leaf_sums.gradients(old, rows, loss, units, dialect, space.engine.constants)
        ends: list[dict[int, Totals]] = [{} for _ in starts]
        for score, node, count, gradient, hessian in space.fetch(wanted, "Add up the gradients of each leaf."):
            ends[score][node] = Totals(count, float(count), float(hessian) / hessian_unit, (float(gradient),))
        for tree, own in zip(old.trees, ends, strict=True):
            trees.append(as_steps(with_figures(tree, newton, own), algorithm.learning_rate, loss.max_step, signs, root))
        if done + 1 < rounds:
            new = replace(renamed, trees=tuple(trees[-len(starts) :]))
            stepped = leaf_sums.with_steps_added(new, rows, list(features), dialect)
            rows = scratch.replace(stepped, "scored", "Add each row's step to its score.")
    scratch.clear()
    return replace(model, trees=tuple(trees), base_scores=tuple(starts), learning_curve=())


def _root(model: Model, space: Workspace, target: Target) -> Node:
    """Add up all the rows, as a tree of one leaf."""
    leaf = Model("cart", model.features, model.target, model.classes, (Tree((Node(1, 1, (1,), 0),)),))
    return refit_trees(leaf, space, target, "gini" if model.classes else "squared_error").tree.nodes[0]
