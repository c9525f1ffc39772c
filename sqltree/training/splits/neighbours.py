"""Looking up, in the user's table, the values on either side of each cut."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from sqltree.engines.base import Workspace
from sqltree.errors import SourceChangedError
from sqltree.model import Value
from sqltree.queries.prepare.keys import key_column, keyed, value_ranges
from sqltree.sql.build import Expr, integer, named, search_case, sql
from sqltree.training.grouping import feature_grouping
from sqltree.training.prepare.encoding import Encoding
from sqltree.training.prepare.features import column_by_type


class Edge(NamedTuple):
    """Parts the keys below `key` from those above it."""

    key: float
    is_key_below: bool


class Gap(NamedTuple):
    """Asks for the greatest value with a key up to `low`, and the least from `high`, or else above `low`."""

    low: float
    high: float | None = None

    @property
    def edges(self) -> tuple[Edge, Edge]:
        lower = Edge(self.low, True)
        return lower, lower if self.high is None else Edge(self.high, False)


def neighbouring_values(
    space: Workspace, encoding: Encoding, gaps: Mapping[int, Collection[Gap]]
) -> dict[tuple[int, Gap], tuple[Value, Value]]:
    """Find the values on either side of each feature's gaps, in one statement."""
    edges = {index: sorted({edge for gap in own for edge in gap.edges}) for index, own in gaps.items()}
    types = {i: (encoding.features[i].feature, encoding.features[i].engine_type) for i in gaps}
    wanted = value_ranges(
        feature_grouping(space.engine, encoding.rows, len(gaps)),
        lambda some: _keys_and_values(encoding, some),
        {index: _bucket(encoding, index, edges[index]) for index in gaps},
        column_by_type(types, "own_value"),
    )
    ranges: dict[int, list[tuple[Any, ...]]] = defaultdict(list)
    for feature, bucket, rows, *ends in space.fetch(wanted, "Find the values on either side of each cut."):
        if bucket is not None:
            ranges[feature].append((bucket, *(end for end in ends if end is not None), rows))

    found = {}
    for index, own_gaps in gaps.items():
        profile, buckets = encoding.features[index], sorted(ranges[index])
        if sum(rows for *_, rows in buckets) != profile.known:
            raise SourceChangedError
        # The last bucket below each edge.
        last = {edge: place for place, edge in enumerate(edges[index])}
        if encoding.is_binned(index):
            last = {edge: int(edge.key) - (not edge.is_key_below) for edge in last}
        for gap in own_gaps:
            below, above = (bisect_right(buckets, last[edge], key=lambda x: x[0]) for edge in gap.edges)
            if below == 0 or above == len(buckets):
                raise SourceChangedError
            low, high = buckets[below - 1][2], buckets[above][1]
            found[index, gap] = tuple(space.engine.value(x, profile.feature.kind) for x in (low, high))
    return found  # type: ignore[return-value]


def _bucket(encoding: Encoding, index: int, edges: Sequence[Edge]) -> Expr:
    """Give a feature's bin, or if the search was exact, the number of edges below its key."""
    if encoding.is_binned(index):  # DuckDB groups by a small integer far more quickly
        is_few = encoding.bin_counts[index] < 2**15
        return sql("CAST(:bin AS SMALLINT)" if is_few else ":bin", bin=encoding.bin(index))
    key = key_column(index)
    whens = [
        (
            sql(":key <= :edge" if edge.is_key_below else ":key < :edge", key=key, edge=edge.key),
            integer(place),
        )
        for place, edge in enumerate(edges)
    ]
    return search_case([*whens, (sql(":key IS NOT NULL", key=key), integer(len(edges)))])


def _keys_and_values(encoding: Encoding, features: Sequence[int]) -> exp.Query:
    rows, profiles = encoding.user_rows, {index: encoding.features[index] for index in features}
    values = [
        # A driver may hand a float32 over in its short spelling.
        named(
            (rows.number if x.feature.kind == "float" else rows.value)(x.feature, may_be_nan=False),
            f"value{i}",
        )
        for i, x in profiles.items()
    ]
    return keyed(rows, profiles, values)
