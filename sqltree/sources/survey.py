"""Counts, in DuckDB, how many cells of each text column each spelling can parse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from sqlglot import exp

from sqltree.engines.duckdb import DuckDB
from sqltree.sources.spellings import MEASURE, Spelling, is_gap, matches
from sqltree.sources.steps import select_from
from sqltree.sql.build import constant, duckdb_sql, user_column


@dataclass(frozen=True)
class Survey:
    """The counts for one column, over its cells that are not gaps."""

    cells: int = 0
    distinct: int = 0
    measures: int = 0  # numbers, with a unit or without
    example: str = ""
    has_twins: bool = False  # such as 1.1 and 1.10
    readable: Mapping[Spelling, int] = field(default_factory=dict)


def survey(
    engine: DuckDB, rows: exp.Query, names: Sequence[str], spellings: Sequence[Spelling]
) -> dict[str, Survey]:
    surveys = dict.fromkeys(names, Survey())
    if not names:
        return surveys
    # All columns go into one, so that the query is no longer for many columns than for a few.
    stacked = select_from(
        rows,
        "surveyed_rows",
        duckdb_sql("UNNEST(:places) AS place", places=constant(list(range(len(names))))),
        duckdb_sql("UNNEST(:cells) AS cell", cells=exp.Array(expressions=list(map(user_column, names)))),
    )
    cell = exp.column("cell")
    tally = select_from(stacked, "cells", exp.Star(), duckdb_sql("COUNT(*) AS n"))
    totals = select_from(
        tally.where(is_gap(cell).not_(), copy=False).group_by("place", "cell", copy=False),
        "cell_counts",
        exp.column("place"),
        duckdb_sql("SUM(n)"),
        duckdb_sql("COUNT(*)"),
        duckdb_sql("SUM(n * CAST(:is_measure AS INT))", is_measure=matches(cell, MEASURE)),
        duckdb_sql("ARG_MAX(cell, (LENGTH(cell), cell))"),
        duckdb_sql(
            "COUNT(:fraction) > COUNT(DISTINCT RTRIM(:fraction, '0'))",
            fraction=duckdb_sql("CASE WHEN :fits THEN cell END", fits=matches(cell, r"\d+\.\d*[1-9]0*")),
        ),
        *map(_readable, spellings),
    )
    by_column = engine.fetch(totals.group_by("place", copy=False), "Find each column's type.")
    for place, cells, distinct, measures, example, has_twins, *counts in by_column:
        readable = dict(zip(spellings, counts, strict=True))
        surveys[names[place]] = Survey(cells, distinct, measures, example, has_twins, readable)
    return surveys


def columns_with_strays(engine: DuckDB, rows: exp.Query, expected: Mapping[str, Spelling]) -> set[str]:
    """Find the columns in which some cell is neither a gap nor spelled as expected."""
    tests = [duckdb_sql("BOOL_OR(:is_stray)", is_stray=_is_stray(*column)) for column in expected.items()]
    checks = select_from(rows, "filled_rows", duckdb_sql("COUNT(*)"), *tests)
    [(_, *found)] = engine.fetch(checks, "Find the columns with a cell of another type.")
    return {name for name, has_stray in zip(expected, found, strict=True) if has_stray}


def first_stray(engine: DuckDB, rows: exp.Query, name: str, spelling: Spelling) -> str:
    strays = select_from(rows, "filled_rows", user_column(name)).where(_is_stray(name, spelling), copy=False)
    [(cell,)] = engine.fetch(strays.limit(1, copy=False), "Find a cell of another type.")
    return str(cell)[:60]


def _is_stray(name: str, spelling: Spelling) -> exp.Expr:
    cell = user_column(name)
    return duckdb_sql(":value IS NULL AND NOT :is_gap", value=spelling.read(cell), is_gap=is_gap(cell))


@cache
def _readable(spelling: Spelling) -> exp.Expr:
    value = spelling.read(exp.column("cell"))
    return duckdb_sql("SUM(CASE WHEN :value IS NULL THEN 0 ELSE n END)", value=value)
