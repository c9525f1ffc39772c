"""Counting, in DuckDB, how the cells of text columns are spelled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from sqlglot import exp

from sqltree.engines import syntax
from sqltree.engines.duckdb import DuckDB
from sqltree.engines.sources.spellings import GAP, MEASURE, Spelling, matches


@dataclass(frozen=True)
class Survey:
    """Of the cells of a column that are not gaps."""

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
    stacked = syntax.select(
        rows,
        syntax.fill("UNNEST(:places) AS place", places=list(range(len(names)))),
        syntax.fill("UNNEST(:cells) AS cell", cells=exp.Array(expressions=list(map(syntax.column, names)))),
    )
    cell = exp.column("cell")
    tally = syntax.select(stacked, exp.Star(), syntax.fill("COUNT(*) AS n"))
    totals = syntax.select(
        tally.where(matches(cell, GAP).not_(), copy=False).group_by("place", "cell", copy=False),
        exp.column("place"),
        syntax.fill("SUM(n)"),
        syntax.fill("COUNT(*)"),
        syntax.fill("SUM(n * CAST(:is_measure AS INT))", is_measure=matches(cell, MEASURE)),
        syntax.fill("ARG_MAX(cell, (LENGTH(cell), cell))"),
        syntax.fill(
            "COUNT(:fraction) > COUNT(DISTINCT RTRIM(:fraction, '0'))",
            fraction=syntax.fill("CASE WHEN :fits THEN cell END", fits=matches(cell, r"\d+\.\d*[1-9]0*")),
        ),
        *map(_readable, spellings),
    )
    by_column = totals.group_by("place", copy=False)
    for place, cells, distinct, measures, example, has_twins, *counts in engine.fetch(by_column):
        readable = dict(zip(spellings, counts, strict=True))
        surveys[names[place]] = Survey(cells, distinct, measures, example, has_twins, readable)
    return surveys


def columns_with_strays(engine: DuckDB, rows: exp.Query, expected: Mapping[str, Spelling]) -> set[str]:
    """The columns in which some cell is neither a gap nor spelled as expected."""
    tests = [syntax.fill("BOOL_OR(:is_stray)", is_stray=_is_stray(*column)) for column in expected.items()]
    [(_, *found)] = engine.fetch(syntax.select(rows, syntax.fill("COUNT(*)"), *tests))
    return {name for name, has_stray in zip(expected, found, strict=True) if has_stray}


def first_stray(engine: DuckDB, rows: exp.Query, name: str, spelling: Spelling) -> str:
    strays = syntax.select(rows, syntax.column(name)).where(_is_stray(name, spelling), copy=False)
    [(cell,)] = engine.fetch(strays.limit(1, copy=False))
    return str(cell)[:60]


def _is_stray(name: str, spelling: Spelling) -> exp.Expr:
    cell = syntax.column(name)
    return syntax.fill(":value IS NULL AND NOT :is_gap", value=spelling.read(cell), is_gap=matches(cell, GAP))


@cache
def _readable(spelling: Spelling) -> exp.Expr:
    value = spelling.read(exp.column("cell"))
    return syntax.fill("SUM(CASE WHEN :value IS NULL THEN 0 ELSE n END)", value=value)
