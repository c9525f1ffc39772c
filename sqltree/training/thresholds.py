"""From splits on keys and codes to splits on the user's own values, which send each row the same way."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np
from sqlglot import exp

from sqltree.model import Groups, Split, Test, Threshold, Tree, Value
from sqltree.queries.prepare.bins import bin_count, bin_of, upper_edge
from sqltree.queries.prepare.keys import keyed, values_around
from sqltree.sql.build import named, query, sql
from sqltree.training.dataset import Dataset
from sqltree.training.inputs import by_type
from sqltree.training.numbers import between, is_typed, just_above, shortest
from sqltree.training.splits import Cut

# For a feature and a key: the greatest value whose key is no greater, and the least whose key is no less.
Around = Mapping[tuple[int, float], tuple[Any, Any]]


def with_values(data: Dataset, tree: Tree) -> Tree:
    splits = [node.split for node in tree.nodes if node.split]
    valued = translations(data, [test for split in splits for test in (split.test, *split.surrogates)])

    def plain(split: Split) -> Split:
        return Split(valued[split.test], split.missing, tuple(valued[test] for test in split.surrogates))

    return Tree(tuple(replace(node, split=plain(node.split)) if node.split else node for node in tree.nodes))


def translations(data: Dataset, tests: Sequence[Test]) -> dict[Test, Test]:
    cuts = {test for test in tests if isinstance(test, Cut)}
    edges = {cut: edge for cut in cuts if (edge := _round_edge(data, cut)) is not None}
    probes: dict[int, set[float]] = defaultdict(set)
    for cut in cuts - edges.keys():
        probes[cut.feature].update(_neighbours(data, cut))
    around = _values_around(data, dict(sorted(probes.items())))

    def translated(test: Test) -> Test:
        if isinstance(test, Cut) and test in edges:
            return Threshold(test.feature, edges[test], reverse=test.reverse)
        if isinstance(test, Cut):
            low, high = (around[test.feature, key] for key in _neighbours(data, test))
            return Threshold(test.feature, *_threshold(data, test.feature, low[0], high[1]), test.reverse)
        if isinstance(test, Groups):
            levels: Any = (None, *data.inputs[test.feature].levels)
            return Groups(test.feature, tuple(tuple(levels[code] for code in group) for group in test.groups))
        return test

    return {test: translated(test) for test in set(tests)}


def _round_edge(data: Dataset, cut: Cut) -> int | float | None:
    """An edge of the bins that provably parts the rows as they do. That spares a pass over the table."""
    input_, pieces = data.inputs[cut.feature], data.binnings.get(cut.feature, ())
    kind = input_.feature.kind
    if not data.is_binned(cut.feature) or input_.ranked or kind not in ("integer", "float"):
        return None
    low, high = (
        (math.floor(cut.value), math.floor(cut.value) + 1) if _moves_rows(data) else (cut.low, cut.high)
    )
    edge = shortest(upper_edge(pieces, int(low)), upper_edge(pieces, int(high) - 1))
    if kind == "integer":
        return math.floor(edge) if abs(edge) < 2**50 else None
    if not (pieces[0].is_dense and is_typed(edge)):
        return None
    # The numbers that the column can hold on either side of the edge may be rounded into the wrong bin.
    value = float(edge)
    holds = np.float32 if data.is_float32(cut.feature) else np.float64
    below = holds(value) if float(holds(value)) <= value else np.nextafter(holds(value), holds(-np.inf))
    above = np.nextafter(below, holds(np.inf))
    parts_alike = bin_of(pieces, float(below)) < high and bin_of(pieces, float(above)) > low
    return value if parts_alike else None


def _threshold(data: Dataset, feature: int, below: Any, above: Any) -> tuple[Value, bool]:
    is_exact = not data.is_binned(feature)
    if data.algorithm.thresholds == "observed" and is_exact:
        value, inclusive = just_above(below, above), True
    else:
        value, inclusive = between(below, above, central=is_exact, strict=data.algorithm.follows_rpart)
    if type(value) is date:  # "before the next day" is right for timestamps too
        return value + timedelta(days=1), False
    return value, inclusive


def _moves_rows(data: Dataset) -> bool:
    """Whether a cut can be given rows that it was not chosen on, with keys between its own two."""
    return data.algorithm.thresholds == "observed" or data.algorithm.holds_out


def _neighbours(data: Dataset, cut: Cut) -> tuple[float, float]:
    return (cut.value, math.nextafter(cut.value, math.inf)) if _moves_rows(data) else (cut.low, cut.high)


def _values_around(data: Dataset, probes: Mapping[int, set[float]]) -> Around:
    engine, asked = data.space.engine, {}
    around: dict[tuple[int, float], Any] = {}
    for feature, keys in probes.items():
        input_ = data.inputs[feature]
        is_own_key = input_.feature.kind in ("integer", "float") and not input_.ranked
        if is_own_key and not data.is_binned(feature) and not _moves_rows(data):
            around |= {(feature, key): (engine.value(key, input_.feature.kind),) * 2 for key in keys}
        else:
            asked[feature] = f"{input_.feature.kind} {input_.engine_type}"
    for features in by_type(asked).values():
        parts = [(f, _keys_and_values(data, f), engine.constants({"k": sorted(probes[f])})) for f in features]
        for feature, key, *values in data.space.fetch(values_around(parts)):
            kind = data.inputs[feature].feature.kind
            around[feature, key] = tuple(engine.value(value, kind) for value in values)
    return around


def _keys_and_values(data: Dataset, index: int) -> exp.Query:
    source, input_ = data.target.source, data.inputs[index]
    value = source.value(input_.feature, may_be_nan=False)
    if input_.feature.kind == "float":  # a driver may hand a float32 over in its short spelling
        value = source.number(input_.feature, may_be_nan=False)
    rows = keyed(source, {index: input_}, [named(value, "x")])
    key = data.compared(index)
    if data.is_binned(index):  # DuckDB groups by a small integer far more quickly
        key = sql("CAST(:bin AS SMALLINT)" if bin_count(data.binnings[index]) < 2**15 else ":bin", bin=key)
    return query("SELECT :key AS k, x FROM :rows AS r", key=key, rows=rows)
