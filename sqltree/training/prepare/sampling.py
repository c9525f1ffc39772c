"""`max_samples`: choosing the share of the rows that a tree is grown on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from sqltree.algorithms import Algorithm
from sqltree.queries.prepare.bins import drawn
from sqltree.queries.prepare.keys import FeatureProfile, key_column
from sqltree.sql.build import Relation, case, column, double, integer, sql
from sqltree.training.prepare.target import Target, Weights

# Each class gets at least this part of an equal share of the sample, if it has the rows.
MIN_CLASS_PART = 0.25


@dataclass(frozen=True)
class Sample:
    rows: int  # expected
    target: Target  # whose weights make up for the classes that are sampled more heavily
    draw: Callable[[Relation], exp.Query]  # from rows with their `target` and keys


def plan_sample(algorithm: Algorithm, target: Target, features: Sequence[FeatureProfile]) -> Sample | None:
    """Plan the sample, or give None if the tree is to be grown on all the rows."""
    size = algorithm.sample_rows(target.rows)
    known = {index: each for index, each in enumerate(features) if each.known}
    # Equal rows are drawn together, so a table of few possible rows has no fair sample. Nor does it need one.
    keys = [x.high - x.low + 1 + x.has_gaps if x.has_whole_keys else math.inf for x in known.values()]
    if size >= target.rows or math.prod(keys) * (len(target.classes) or math.inf) < target.rows:
        return None

    share = size / target.rows
    least = MIN_CLASS_PART * size / max(len(target.classes), 1)
    rare = {k: min(least / rows, 1.0) for k, rows in enumerate(target.class_rows) if 0 < rows * share < least}
    values = [(key_column(i), max(abs(x.low), abs(x.high)), x.has_gaps) for i, x in known.items()]
    values.append((column("target"), len(target.classes) or max(abs(target.low), abs(target.high)), False))
    chance = case([(integer(k), double(x)) for k, x in rare.items()], double(share), of=column("target"))
    draw = partial(drawn, values=values, seed=algorithm.random_state or 0, chance=chance)
    if not rare:
        return Sample(size, target, draw)

    factors = [(target.classes[k], double(share / own)) for k, own in rare.items()]
    factor = target.user_rows.lookup(target.feature, factors, double(1))
    given = target.weights or Weights(double(1), target.rows, 1.0, are_whole=True)
    value = sql(":w * :factor", w=given.value, factor=factor)
    lightest = given.lightest * share / max(rare.values())
    return Sample(size, replace(target, weights=Weights(value, given.bound, lightest, False)), draw)
