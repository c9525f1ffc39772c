"""Builds the queries for the sums behind a tree's metrics. No result grows with the table."""

from sqlglot import exp

from sqltree.dialects import Dialect
from sqltree.model import Feature, NamedTree
from sqltree.queries import expressions
from sqltree.queries.values import comparable, compared, is_missing, reference
from sqltree.sql.build import Expr, Relation, case, column, integer, named, query, sql, union_all, with_steps

# The class number of a target that training never saw.
UNSEEN = -1

# Log loss takes no probability to be smaller, as in scikit-learn: a sure miss would cost infinity.
LEAST_PROBABILITY = 2.0**-52

_SOURCE = "source_rows"


def observations(tree: NamedTree, source: Expr, weight: Feature | None, dialect: Dialect) -> exp.Query:
    """Select each row's node, target and weight, and its probabilities if the tree spreads rows."""
    target = _known(tree.target, dialect)
    shares = [
        named(expressions.probability(tree, k, dialect, _SOURCE), share.name)
        for k, share in enumerate(_shares(tree))
    ]
    columns = [
        named(expressions.leaf(tree, dialect, _SOURCE), "node"),
        named(target if tree.classes else _as_double(target), "target"),
        named(_as_double(_known(weight, dialect) if weight else integer(1)), "weight"),
    ]
    return query(f"SELECT :columns FROM :source AS {_SOURCE}", columns=columns + shares, source=source)


def weight_range(rows: Expr) -> exp.Query:
    """Count the labelled rows that have no weight, and find the least and greatest weight."""
    template = """SELECT COUNT(*) - COUNT(weight), MIN(weight), MAX(weight)
        FROM :rows AS observed WHERE target IS NOT NULL"""
    return query(template, rows=rows)


def residual_sums(rows: exp.Query, means: exp.Query) -> exp.Query:
    """Sum by node of `means(node, mean)`: unlabelled rows, weight, the target's range, and the errors."""
    errors = """SELECT observed.node, target, target - mean AS miss,
            CASE WHEN target IS NOT NULL THEN weight END AS w
        FROM observed JOIN means ON means.node = observed.node"""
    sums = """SELECT node, COUNT(*) - COUNT(target), SUM(w),
            MIN(CASE WHEN w > 0 THEN target END), MAX(CASE WHEN w > 0 THEN target END),
            SUM(w * miss), SUM(w * ABS(miss)), SUM(w * miss * miss)
        FROM errors GROUP BY node"""
    return with_steps(query(sums), observed=rows, means=means, errors=query(errors))


def outcomes(tree: NamedTree, rows: exp.Query, dialect: Dialect) -> exp.Query:
    """Group the rows by node, target and probabilities. `actual` is the position of the target's class."""
    target, keys = column("target"), [column("node"), column("target"), *_shares(tree)]
    known = [
        (
            sql(":target = :label", target=target, label=compared(label, tree.target.kind, dialect)),
            integer(k),
        )
        for k, label in enumerate(tree.classes)
    ]
    return query(
        "SELECT :keys, :actual AS actual, COUNT(*) AS n, SUM(weight) AS weight "
        "FROM :rows AS observed GROUP BY :keys",
        rows=rows,
        keys=keys,
        actual=case(known, integer(UNSEEN)),
    )


def distinct_targets(outcomes: Relation) -> exp.Query:
    return query("SELECT COUNT(DISTINCT target) FROM :outcomes AS outcomes", outcomes=outcomes)


def confusion(tree: NamedTree, outcomes: Relation, dialect: Dialect) -> exp.Query:
    """Sum rows and weight by node, target and predicted class. That is NULL unless the tree spreads rows."""
    numbered, shares = tree.numbered(), _shares(tree)
    predicted = (
        expressions.most_probable_class(numbered, shares, dialect) if shares else sql("CAST(NULL AS INT)")
    )
    predictions = "SELECT node, target, actual, :predicted AS predicted, n, weight FROM :outcomes AS outcomes"
    counts = """SELECT node, target, actual, predicted, SUM(n), SUM(weight)
        FROM predictions GROUP BY node, target, actual, predicted"""
    return with_steps(query(counts), predictions=query(predictions, predicted=predicted, outcomes=outcomes))


def node_probabilities(outcomes: Relation, probabilities: exp.Query) -> exp.Query:
    """Pair each outcome with each class that `probabilities(node, k, p)` lists for its node."""
    template = """SELECT k, p, actual, weight
        FROM :outcomes AS outcomes JOIN :probabilities AS probabilities ON probabilities.node = outcomes.node
        WHERE target IS NOT NULL"""
    return query(template, outcomes=outcomes, probabilities=probabilities)


def mixed_probabilities(tree: NamedTree, outcomes: Relation) -> exp.Query:
    """Pair each outcome with each class of probability above 0, where the tree spreads rows."""
    template = """SELECT :k AS k, :p AS p, actual, weight
        FROM :outcomes AS outcomes WHERE target IS NOT NULL AND :p > 0"""
    return union_all(query(template, k=k, p=p, outcomes=outcomes) for k, p in enumerate(_shares(tree)))


def ranking(candidates: exp.Query) -> exp.Query:
    """Sum what AUC and log loss need, for each class over the rows that give it a probability above 0.

    An inversion is a pair in which another class's row gets the greater probability. A tie is half of one.
    """
    tied = """SELECT k, p, SUM(CASE WHEN actual = k THEN weight ELSE 0 END) AS own,
            SUM(CASE WHEN actual = k THEN 0 ELSE weight END) AS other
        FROM class_probabilities GROUP BY k, p"""
    ranked = """SELECT k, p, own, other,
            SUM(other) OVER (PARTITION BY k ORDER BY p DESC ROWS UNBOUNDED PRECEDING) - other / 2 AS above
        FROM by_probability"""
    sums = """SELECT k, SUM(own), SUM(other), SUM(own * above),
            -SUM(own * LN(CASE WHEN p > :least THEN p ELSE :least END))
        FROM ranked GROUP BY k"""
    result = query(sums, least=LEAST_PROBABILITY)
    return with_steps(
        result, class_probabilities=candidates, by_probability=query(tied), ranked=query(ranked)
    )


def _shares(tree: NamedTree) -> list[Expr]:
    return [column(f"p{k}") for k in range(len(tree.classes))] if expressions.spreads(tree) else []


def _known(feature: Feature, dialect: Dialect) -> Expr:
    """Read a column, with NULL in place of NaN and any other form of a missing value."""
    value = reference(feature.name, dialect, _SOURCE)
    missing = is_missing(value, feature.kind, dialect)
    return case([(missing, exp.Null())], comparable(value, feature.kind, dialect))


def _as_double(value: Expr) -> Expr:
    return sql("CAST(:value AS DOUBLE)", value=value)
