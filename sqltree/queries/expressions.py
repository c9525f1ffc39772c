"""Compiles a tree to one SQL expression: a row's leaf, prediction or probability."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from sqltree.dialects import Dialect
from sqltree.errors import LimitError
from sqltree.model import Kind, NamedTree, Tree, Value
from sqltree.model.tree import PROBABILITY_STEPS
from sqltree.queries.mixing import mixed_probability
from sqltree.queries.predicates import Predicates, missing_branch
from sqltree.queries.values import literal, spelled
from sqltree.sql.build import Expr, all_of, case, integer, sql

# The fewest arguments that any dialect allows a function is 127.
MAX_ARGUMENTS = 100


def leaf(tree: NamedTree, dialect: Dialect, table: str | None = None) -> Expr:
    """Build the expression for the id of the node where a row ends."""
    return at_leaf(tree, dialect, table, lambda index: index, "integer")


def prediction(tree: NamedTree, dialect: Dialect, table: str | None = None) -> Expr:
    if not spreads(tree):
        return at_leaf(tree, dialect, table, tree.prediction, prediction_kind(tree))

    # The plain tree answers NULL at a missing value, and only then are the branches mixed.
    def unless_spread(index: int) -> Value | None:
        split = tree.nodes[index].split
        return None if split and split.missing == "spread" else tree.prediction(index)

    inside = replace(dialect, max_nesting=dialect.max_nesting - 1)  # T-SQL counts a COALESCE as a CASE
    plain = at_leaf(tree, inside, table, unless_spread, tree.target.kind, stop_at_spread=True)
    shares = [probability(tree, k, dialect, table) for k in range(len(tree.classes))]
    return exp.Coalesce(this=plain, expressions=[most_probable_class(tree, shares, dialect)])


def probability(tree: NamedTree, class_index: int, dialect: Dialect, table: str | None = None) -> Expr:
    if spreads(tree):
        return mixed_probability(tree, class_index, predicates_for(tree, dialect, table))
    return at_leaf(tree, dialect, table, lambda index: tree.probabilities[index][class_index], "float")


def spreads(tree: Tree) -> bool:
    """Whether a row can go down several branches, so that its leaf alone does not give its answers."""
    return any(node.split and node.split.missing == "spread" for node in tree.nodes)


def end_nodes(tree: Tree) -> list[int]:
    """List the nodes where a row can end: the leaves, and the splits that stop a missing value."""
    return [i for i in range(len(tree.nodes)) if missing_branch(tree, i) is None]


def predicates_for(tree: NamedTree, dialect: Dialect, table: str | None = None) -> Predicates:
    """Make the builder of a tree's conditions. Refuse two features whose names the dialect confuses."""
    seen: dict[bytes, str] = {}
    for feature in tree.used_features:
        name = feature.name.encode()
        other = seen.setdefault(
            (name if dialect.names_keep_case else name.lower())[: dialect.max_name_bytes], feature.name
        )
        if other != feature.name:
            raise LimitError(
                f"{dialect.name} takes the columns {other!r} and {feature.name!r} for one. "
                "Rename one of them, and train again."
            )
    return Predicates(tree.features, dialect, table)


def prediction_kind(tree: NamedTree) -> Kind:
    return tree.target.kind if tree.classes else "float"


def most_probable_class(tree: NamedTree, shares: Sequence[Expr], dialect: Dialect) -> Expr:
    """Build the argmax of the classes' shares, the first of equals. No share is written twice."""
    classes = [literal(label, tree.target.kind, dialect) for label in tree.classes]
    count = len(classes)
    if count <= 2:
        over_half = literal(0.5 + 0.5 / PROBABILITY_STEPS, "float", dialect)
        return case([(exp.GT(this=shares[-1], expression=over_half), classes[-1])], classes[0])

    # A key is the rounded share, with the class's distance from the last class in its remainder.
    keys = []
    for k, share in enumerate(shares):
        steps = spelled(dialect.rounded, sql(":p * :steps", p=share, steps=PROBABILITY_STEPS), dialect)
        keys.append(sql(":steps * :count + :rank", steps=steps, count=count, rank=count - 1 - k))
    while len(keys) > 1:
        runs = [keys[start : start + MAX_ARGUMENTS] for start in range(0, len(keys), MAX_ARGUMENTS)]
        keys = [exp.Anonymous(this=dialect.greatest, expressions=run) if run[1:] else run[0] for run in runs]
    rank = sql(":key % :count", key=keys[0], count=count)  # sqlglot 30.8 parses a - b % c as (a - b) % c
    return pick(classes, exp.Sub(this=integer(count), expression=rank), dialect)


def pick(values: Sequence[Expr], position: Expr, dialect: Dialect) -> Expr:
    """Build the expression that picks one of the values by its position, counted from 1."""
    if not dialect.element_at:
        return case(((integer(i), value) for i, value in enumerate(values, 1)), of=position)
    arguments = [exp.Array(expressions=list(values)), sql("CAST(:position AS INT)", position=position)]
    return exp.Anonymous(this=dialect.element_at, expressions=arguments)


class _Chain(NamedTuple):
    """A subtree as the WHENs of one CASE. With no WHENs, every row gets the default."""

    whens: list[tuple[Expr, Expr]]
    default: Value | None
    nesting: int = 0


def at_leaf(
    tree: NamedTree,
    dialect: Dialect,
    table: str | None,
    answer: Callable[[int], Value | None],
    kind: Kind,
    *,
    stop_at_spread: bool = False,
) -> Expr:
    """Build the CASE that routes a row, and gives `answer(id)` for the node where it ends.

    A row that a split would spread follows the heaviest branch, or with `stop_at_spread` ends there.
    The deepest branch of each split goes on as further WHENs, so CASEs nest only log2(leaves) deep.
    """
    predicates = predicates_for(tree, dialect, table)

    # The condition of a split with surrogates is itself a CASE.
    max_nesting = dialect.max_nesting - any(node.split and node.split.surrogates for node in tree.nodes)

    def finished(chain: _Chain) -> Expr:
        return case(
            chain.whens, exp.Null() if chain.default is None else literal(chain.default, kind, dialect)
        )

    chains: dict[int, _Chain] = {}
    for index, node in reversed(list(enumerate(tree.nodes))):
        if not node.split:
            chains[index] = _Chain([], answer(index))
            continue
        outcomes = [chains.pop(child) for child in node.children]
        missing = missing_branch(tree, index)
        if missing is None or (stop_at_spread and node.split.missing == "spread"):
            missing = len(outcomes)
            outcomes.append(_Chain([], answer(index)))

        groups = _alike(outcomes)
        last = max(groups, key=lambda group: (outcomes[group[0]].nesting, missing in group, group))
        whens, rest = [], outcomes[last[0]]
        nesting = rest.nesting
        for group in (group for group in groups if group is not last):
            branches = [branch for branch in group if branch < len(node.children)]
            condition = predicates.takes(node.split, branches, missing=missing in group)
            chain = outcomes[group[0]]
            if chain.nesting == max_nesting:  # no room for one more CASE, so its WHENs join this one
                whens += [(all_of([condition, inner]), result) for inner, result in chain.whens]
                chain = _Chain([], chain.default)
            whens.append((condition, finished(chain)))
            nesting = max(nesting, chain.nesting + 1)
        chains[index] = _Chain(whens + rest.whens, rest.default, nesting)
    return finished(chains[0])


def _alike(outcomes: Sequence[_Chain]) -> list[list[int]]:
    """Group the branches that give the same constant answer. Every other branch is a group alone."""
    groups: dict[Hashable, list[int]] = {}
    for branch, chain in enumerate(outcomes):
        groups.setdefault(branch if chain.whens else (chain.default,), []).append(branch)
    return list(groups.values())
