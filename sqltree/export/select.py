"""Builds the SELECT that gives a source's columns, and the tree's outputs beside them."""

import itertools
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from sqltree.dialects import Dialect
from sqltree.errors import ParameterError, warn
from sqltree.model import Kind, Model, NamedTree, Value
from sqltree.queries import expressions
from sqltree.queries.values import literal
from sqltree.sql.build import Expr, Relation, column, integer, named, select
from sqltree.sql.constants import constant_rows
from sqltree.wording.reasons import describe_rules

SOURCE = "s"  # as select calls it


class _Output(NamedTuple):
    name: str
    kind: Kind
    at_node: Callable[[int], Value]
    alone: Callable[[], Expr]  # the whole expression, which repeats the tree's tests


def scored(
    tree: NamedTree,
    source: Relation,
    dialect: Dialect,
    *,
    taken: Sequence[str],
    probabilities: bool,
    reasons: bool,
    kept: Sequence[Expr] | None = None,
) -> exp.Select:
    """Select the columns `kept`, or all, and then the outputs under names that are not `taken`."""
    outputs = _outputs(tree, dialect, probabilities, reasons)
    names = free_names([output.name for output in outputs], taken, dialect)
    relation, everything, join = source, _all_columns(), None
    answers: list[Expr]
    if len(outputs) == 1 or len(tree.nodes) == 1 or expressions.spreads(tree):
        answers = [output.alone() for output in outputs]
    elif dialect.excludes_columns:
        [helper] = unused_names(["sqltree_leaf"], taken, dialect)
        relation, answers = _by_position(tree, source, dialect, outputs, helper.name)
        everything = _all_columns(without=[column(helper.name)])
    else:
        join, answers = _by_join(tree, dialect, outputs)
    aliases = [exp.Alias(this=answer, alias=name) for answer, name in zip(answers, names, strict=True)]
    query = select(relation, *(kept or [everything]), *aliases)
    return query.join(join, copy=False) if join else query


def reason(tree: NamedTree, dialect: Dialect, table: str | None = None) -> Expr:
    """Build the expression for a row's rule in words. For a spread row, it names the missing value."""
    return expressions.at_leaf(
        tree, dialect, table, describe_rules(tree).__getitem__, "text", stop_at_spread=True
    )


def check_has_probabilities(tree: NamedTree | Model) -> None:
    if not tree.classes:
        raise ParameterError("A regression tree has no probabilities. Ask for its prediction.")


def trained_names(tree: NamedTree) -> list[str]:
    """List the training columns, as a guess at those of a table that cannot be inspected."""
    return [feature.name for feature in (*tree.features, tree.target)]


def free_names(wanted: Sequence[str], taken: Sequence[str], dialect: Dialect) -> list[exp.Identifier]:
    """Name the output columns, and warn of each that is renamed because the source has that name."""
    names, in_source = unused_names(wanted, taken, dialect), {name.lower() for name in taken}
    moved = {wish: name.name for wish, name in zip(wanted, names, strict=True) if wish.lower() in in_source}
    if moved:
        old, new = (", ".join(map(repr, side)) for side in (moved, moved.values()))
        warn(f"The source has its own {old}, so the tree's answer is in {new}.")
    return names


def unused_names(wanted: Sequence[str], taken: Sequence[str], dialect: Dialect) -> list[exp.Identifier]:
    """Find the nearest names that the dialect allows and that are not taken, in any letter case."""
    used, names = {name.lower() for name in taken}, []
    for wish in wanted:
        allowed = re.sub(dialect.forbidden_in_names or "\x00", "_", wish)
        endings = itertools.chain([""], (f"_{number}" for number in itertools.count(1)))
        candidates = (_cut(allowed, ending, dialect.max_name_bytes) for ending in endings)
        name = next(name for name in candidates if name.lower() not in used)
        used.add(name.lower())
        # Left without quotes, a plain name takes the letter case that the warehouse's users expect.
        names.append(exp.Identifier(this=name, quoted=not re.fullmatch("[a-z][a-z0-9_]*", name)))
    return names


def _all_columns(without: list[exp.Column] | None = None) -> Expr:
    return exp.Column(this=exp.Star(except_=without), table=exp.Identifier(this=SOURCE))


def _cut(name: str, ending: str, max_bytes: int | None) -> str:
    return (name.encode()[: max_bytes - len(ending)].decode(errors="ignore") if max_bytes else name) + ending


def _outputs(tree: NamedTree, dialect: Dialect, probabilities: bool, reasons: bool) -> list[_Output]:
    whole = partial(expressions.prediction, tree, dialect, SOURCE)
    outputs = [_Output("prediction", expressions.prediction_kind(tree), tree.prediction, whole)]
    if probabilities:
        check_has_probabilities(tree)
        for k, shares in enumerate(zip(*tree.probabilities, strict=True)):
            whole = partial(expressions.probability, tree, k, dialect, SOURCE)
            outputs.append(_Output(f"probability_{tree.classes[k]}", "float", shares.__getitem__, whole))
    if reasons:
        whole = partial(reason, tree, dialect, SOURCE)
        outputs.append(_Output("reason", "text", describe_rules(tree).__getitem__, whole))
    return outputs


def _by_position(
    tree: NamedTree, source: Relation, dialect: Dialect, outputs: Sequence[_Output], helper: str
) -> tuple[exp.Select, list[Expr]]:
    """Find the leaf in an inner query, and pick each output from a list. Rows keep their order."""
    positions = {index: position for position, index in enumerate(expressions.end_nodes(tree), start=1)}
    position = expressions.at_leaf(tree, dialect, SOURCE, positions.__getitem__, "integer")
    lists = [
        [literal(output.at_node(index), output.kind, dialect) for index in positions] for output in outputs
    ]
    answers = [expressions.pick(values, column(helper, SOURCE), dialect) for values in lists]
    return select(source, _all_columns(), named(position, helper)), answers


def _by_join(tree: NamedTree, dialect: Dialect, outputs: Sequence[_Output]) -> tuple[exp.Join, list[Expr]]:
    """Join the rows to a table of the leaves' outputs, for a dialect with no `* EXCLUDE`."""
    headings = ["leaf", *(f"answer_{number}" for number in range(1, len(outputs) + 1))]
    rows = [
        [integer(index), *(literal(output.at_node(index), output.kind, dialect) for output in outputs)]
        for index in expressions.end_nodes(tree)
    ]
    leaves = constant_rows(rows, [exp.Identifier(this=heading) for heading in headings], "leaves", dialect)
    leaf, *answers = (column(heading, "leaves") for heading in headings)
    found = exp.EQ(this=leaf, expression=expressions.leaf(tree, dialect, SOURCE))
    return exp.Join(this=leaves, side="LEFT", on=found), list(answers)
