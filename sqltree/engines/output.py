"""A query's rows as a file or a data frame. DuckDB writes them, whichever engine they come from."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from sqlglot import exp

from sqltree.engines import syntax
from sqltree.engines.base import Engine
from sqltree.engines.duckdb import TYPE_OF_KIND, DuckDB
from sqltree.engines.sources.paths import format_of
from sqltree.errors import OutputError
from sqltree.files import PathLike
from sqltree.model import Column

# Text that a spreadsheet would run: `=...`, or a sign or @ before a call or a link to another program.
FORMULA = r"^(\s*(?:=[\s\S]|[-+@][\s\S]*(?:[A-Za-z][A-Za-z0-9.]*\(|\|[\s\S]*!)))"


def copy_options(path: PathLike) -> str:
    """DuckDB's words for the format that a file's name asks for."""
    file_format = format_of(path)
    if file_format is None:
        raise OutputError(
            f"Cannot tell what to write to {os.fspath(path)!r}. End it in .parquet, .csv, .tsv or .jsonl."
        )
    if file_format == "CSV":
        tabs = {".tsv", ".tab"} & set(Path(os.fspath(path).lower()).suffixes[-2:])
        return "FORMAT csv, HEADER" + (r", DELIMITER '\t'" if tabs else "")
    return "FORMAT parquet" if file_format == "Parquet" else "FORMAT json"


def write_file(engine: Engine, query: exp.Query, path: Path, options: str) -> None:
    with _in_duckdb(engine, query) as (duck, rows):
        if options.startswith("FORMAT csv"):
            rows = syntax.select(rows, *map(_without_formulas, duck.columns(rows)))
        duck.run(f"COPY ({duck.render(rows)}) TO {duck.render(exp.Literal.string(path))} ({options})")


def to_frame(engine: Engine, query: exp.Query) -> pd.DataFrame:
    with _in_duckdb(engine, query) as (duck, rows):
        return duck.frame(rows)


def _without_formulas(column: Column) -> exp.Expr:
    value: exp.Expr = syntax.column(column.name)
    if column.kind == "text":
        value = syntax.fill(r"REGEXP_REPLACE(CAST(:x AS TEXT), :formula, '''\1')", x=value, formula=FORMULA)
    return syntax.named(value, re.sub(FORMULA, r"'\1", column.name))


@contextmanager
def _in_duckdb(engine: Engine, query: exp.Query) -> Iterator[tuple[DuckDB, exp.Query]]:
    if isinstance(engine, DuckDB):
        yield engine, query
        return
    columns = engine.columns(query)
    names = [column.name for column in columns]
    typed = [
        syntax.named(exp.cast(syntax.column(f"c{position}"), _duckdb_type(column), dialect="duckdb"), name)
        for position, (name, column) in enumerate(zip(names, columns, strict=True))
    ]
    with closing(DuckDB.in_memory()) as duck:
        # The rows cross as text, which keeps every digit, and a batch at a time, so that DuckDB can spill.
        layout = ", ".join(f"c{position} TEXT" for position in range(len(names)))
        duck.run(f"CREATE TEMPORARY TABLE copied ({layout})")
        for batch in engine.batches(query):
            cells = [[_text(engine, *cell) for cell in zip(row, columns, strict=True)] for row in batch]
            duck.connection.append("copied", pd.DataFrame(cells, columns=range(len(names)), dtype="string"))
        yield duck, syntax.select(exp.table_("copied"), *typed)


def _text(engine: Engine, fetched: Any, column: Column) -> str | None:
    if fetched is None:
        return None
    return str(engine.value(fetched, column.kind) if column.kind else fetched)


def _duckdb_type(column: Column) -> str:
    digits = re.search(r"\((\d+), ?(\d+)\)", column.engine_type)
    if column.kind == "decimal" and digits and int(digits[2]) <= int(digits[1]) <= 38:
        return f"DECIMAL{digits[0]}"
    return TYPE_OF_KIND[column.kind or "text"]
