"""Makes probes: rows built from a tree's thresholds and levels, to test that its SQL predicts rightly."""

import math
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Context, Decimal
from typing import Any, NamedTuple, cast

from sqlglot import exp

from sqltree.dialects import Dialect
from sqltree.engines.duckdb import DuckDB
from sqltree.errors import LimitError
from sqltree.export.outputs import unused_names
from sqltree.model import Feature, Groups, Kind, NamedTree, Split, Threshold, Value
from sqltree.queries import expressions
from sqltree.queries.predicates import Bound, Region, merged_regions, region
from sqltree.queries.values import comparable, is_null, literal
from sqltree.sql.build import Expr, any_of, column, integer, named, user_column
from sqltree.sql.constants import constant_rows
from sqltree.sql.layout import laid_out, one_line

Row = dict[int, Value | None]  # by feature

_ANY_VALUE: Mapping[Kind, Value] = {
    "integer": 0,
    "float": 0.0,
    "decimal": Decimal(0),
    "date": date(2000, 1, 1),
    "timestamp": datetime(2000, 1, 1),
    "timestamptz": datetime(2000, 1, 1, tzinfo=UTC),
    "text": "?",
    "boolean": False,
}


class Probe(NamedTuple):
    values: tuple[Value | None, ...]  # of the features that the tree reads
    prediction: Value


def make_probes(tree: NamedTree) -> list[Probe]:
    """Make rows at two corners of each leaf, and for each split's levels and gaps, and predict them.

    The list starts with one probe for each leaf.
    """
    features = tree.used_features
    defaults = {tree.features.index(feature): _ANY_VALUE[feature.kind] for feature in features}
    filled = (tuple(row.get(i, default) for i, default in defaults.items()) for row in _rows(tree))
    rows = list(dict.fromkeys(filled))
    with closing(DuckDB.in_memory(threads=1)) as engine:
        dialect = engine.dialect
        [number] = unused_names(["probe"], [feature.name for feature in features], dialect)
        cells = [[integer(i), *_cells(row, features, dialect)] for i, row in enumerate(rows)]
        table = constant_rows(cells, [number, *_headings(features)], "probes", dialect)
        answers = [exp.Column(this=number), expressions.prediction(tree, dialect)]
        query = exp.Select(expressions=answers, from_=exp.From(this=table))
        found: dict[int, Any] = dict(engine.fetch(laid_out(query, dialect), "Score the probe rows."))
        kind = expressions.prediction_kind(tree)
        return [Probe(row, engine.value(found[i], kind)) for i, row in enumerate(rows)]


def wrong_answers(tree: NamedTree, probes: list[Probe], prediction: Expr, dialect: Dialect) -> exp.Select:
    """Build the query that gives each probe for which `prediction` is not the expected one."""
    features, kind = tree.used_features, expressions.prediction_kind(tree)
    expected, actual = unused_names(["expected", "actual"], [feature.name for feature in features], dialect)
    cells = []
    for probe in probes:
        with suppress(LimitError):  # no row in this warehouse can hold such a value
            cells.append([literal(probe.prediction, kind, dialect), *_cells(probe.values, features, dialect)])
    build = _unnested if dialect.unnests_structs else constant_rows
    table = build(cells, [expected, *_headings(features)], "probes", dialect)
    everything = exp.Column(this=exp.Star(), table=exp.Identifier(this="probes"))
    scored = exp.Select(expressions=[everything, named(prediction, actual.name)], from_=exp.From(this=table))
    given, wanted = (comparable(column(name.name), kind, dialect) for name in (actual, expected))
    differs = any_of([is_null(column(actual.name)), exp.NEQ(this=given, expression=wanted)])
    return exp.select("*").from_(scored.subquery("scored", copy=False), copy=False).where(differs, copy=False)


def _unnested(rows: list[list[Expr]], columns: list[exp.Identifier], name: str, dialect: Dialect) -> Expr:
    """Build a table of constants from one array of structs. The first struct names the columns."""
    first: list[Expr] = [exp.Alias(this=cell, alias=c) for cell, c in zip(rows[0], columns, strict=True)]
    structs = [
        exp.Var(this=f"STRUCT({', '.join(one_line(cell, dialect) for cell in row)})")
        for row in (first, *rows[1:])
    ]
    array = exp.Unnest(expressions=[exp.Array(expressions=structs)])
    return exp.Select(expressions=[exp.Star()], from_=exp.From(this=array)).subquery(name, copy=False)


def _headings(features: list[Feature]) -> list[exp.Identifier]:
    return [user_column(feature.name).this for feature in features]


def _cells(values: tuple[Value | None, ...], features: list[Feature], dialect: Dialect) -> Iterator[Expr]:
    for value, feature in zip(values, features, strict=True):
        cell = literal(_ANY_VALUE[feature.kind] if value is None else value, feature.kind, dialect)
        type_ = dialect.cast_types.get(feature.kind)
        if value is None:  # a NULL that has a type
            yield exp.Var(this=f"CAST(NULL AS {type_})") if type_ else exp.Nullif(this=cell, expression=cell)
        elif type_ and feature.kind == "timestamp" and dialect.timestamp == "'{}'":  # or it would be text
            yield exp.Var(this=f"CAST({one_line(cell, dialect)} AS {type_})")
        else:
            yield cell


def _rows(tree: NamedTree) -> Iterator[Row]:
    nodes = tree.nodes

    def taken(index: int, branch: int) -> Region:
        split = nodes[index].split
        assert split
        known = region(split.test, [branch], missing=False)
        return known if known.only != () else region(split.test, [branch], missing=True)

    regions = merged_regions(tree, taken)

    def corner(index: int, *, upper: bool) -> Row:
        return {i: _edge(values, tree.features[i].kind, upper=upper) for i, values in regions[index].items()}

    for upper in (True, False):
        yield from (corner(leaf, upper=upper) for leaf in tree.leaves)
    for index, node in enumerate(nodes):
        if node.split:
            yield from _variations(tree, node.split, corner(index, upper=True))


def _variations(tree: NamedTree, split: Split, row: Row) -> Iterator[Row]:
    """Vary a row that reaches a split, over each value that its test or a surrogate tells apart."""
    for test in (split.test, *split.surrogates):
        if isinstance(test, Groups):
            yield from (row | {test.feature: level} for group in test.groups for level in group)
        elif isinstance(test, Threshold) and test is not split.test:
            kind = tree.features[test.feature].kind
            sides = (region(test, [branch], missing=False) for branch in (0, 1))
            yield from (row | {test.feature: _edge(side, kind, upper=True)} for side in sides)
        row = row | {test.feature: None}
    yield row


def _edge(values: Region, kind: Kind, *, upper: bool) -> Value | None:
    """Find a region's greatest or least value. If that end is unbounded, take the other."""
    if values.only is not None:
        return values.only[-1 if upper else 0] if values.only else None
    if values.high and (upper or not values.low):
        return _inside(values.high, kind, -1)
    if values.low:
        return _inside(values.low, kind, +1)
    return None if values.missing else _ANY_VALUE[kind]


def _inside(bound: Bound, kind: Kind, direction: int) -> Value:
    """Find the value of this kind that is nearest to a bound, on the side given by `direction`."""
    value = bound.value
    if kind == "integer" and value != int(value):
        return int(math.ceil(value) if direction > 0 else math.floor(value))
    if bound.inclusive:
        return cast(Value, value)
    if kind == "integer":
        return int(value) + direction
    if isinstance(value, date):
        return value + direction * (timedelta(days=1) if kind == "date" else timedelta(microseconds=1))
    if kind == "float" or isinstance(value, float) or math.isinf(value):
        return math.nextafter(value, direction * math.inf)
    digit = Decimal(direction).scaleb(min(int(Decimal(value).as_tuple().exponent), 0) - 1)
    return Context(prec=100).add(Decimal(value), digit)
