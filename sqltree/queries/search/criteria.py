"""How much impurity a split removes, times the weight of its rows.

Each is written as a sum of terms that cannot be negative, one for each class, so that nothing cancels.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqltree.queries.search.sums import Measures
from sqltree.sql.build import Expr, column, sql, total


class Side(NamedTuple):
    """Some rows: their weight, and one class's part of it (or the sum of their targets)."""

    weight: Expr
    part: Expr


def _variance(left: Side, right: Side) -> Expr:
    gap = sql(
        ":a / NULLIF(:l, 0) - :b / NULLIF(:r, 0)", a=left.part, l=left.weight, b=right.part, r=right.weight
    )
    return sql(":gap * :gap * :l * :r / (:l + :r)", gap=gap, l=left.weight, r=right.weight)


def _information(left: Side, right: Side) -> Expr:
    whole = Side(*(total(pair) for pair in zip(left, right, strict=True)))
    return total([surprise(left, whole), surprise(right, whole)])


def surprise(side: Side, whole: Side) -> Expr:
    """In bits: how far a class's share of one branch is from its share of all the branches."""
    return sql(
        "CASE WHEN :c > 0 THEN :c * LN(:c * :all / (:w * :k)) * :bits ELSE 0 END",
        c=side.part,
        w=side.weight,
        k=whole.part,
        all=whole.weight,
        bits=1 / math.log(2),
    )


# Gini's index is the sum of the variances of the classes' indicators.
TERMS: dict[str, Callable[[Side, Side], Expr]] = {
    "gini": _variance,
    "squared_error": _variance,
    "entropy": _information,
}


def sides(measures: Measures, prefix: str) -> list[Side]:
    """A side for each class, from the columns with this prefix."""
    weight = column(prefix + "w")
    parts: list[Expr] = [column(prefix + name) for name in measures.outcomes]
    if 0 < measures.classes <= 2:
        parts.insert(0, sql(":w - :second", w=weight, second=parts[0]))
    return [Side(weight, part) for part in parts]


def gain(criterion: str, measures: Measures) -> Expr:
    """From the columns `left_<measure>` and `right_<measure>`."""
    terms = list(map(TERMS[criterion], sides(measures, "left_"), sides(measures, "right_")))
    if criterion == "gini" and len(terms) == 2:
        return sql("2 * :either", either=terms[1])
    return total(terms)


def entropy(parts: Sequence[Expr], whole: Expr) -> Expr:
    """In bits: what these parts add to the entropy of a whole."""
    term = "CASE WHEN :part > 0 THEN :part / :whole * LN(:whole / :part) * :bits ELSE 0 END"
    return total(sql(term, part=part, whole=whole, bits=1 / math.log(2)) for part in parts)
