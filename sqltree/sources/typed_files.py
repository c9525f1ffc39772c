"""Reads the formats that carry their own types: Parquet, JSON Lines, Feather and ORC."""

from sqltree.engines.duckdb import DuckDB
from sqltree.errors import DataError
from sqltree.model import Column, Kind
from sqltree.model.columns import TYPE_OF_KIND
from sqltree.sources.extras import library
from sqltree.sources.formats import format_of
from sqltree.sources.frames import read_frame, widened
from sqltree.sources.paths import File
from sqltree.sources.scans import Known, Scan
from sqltree.sources.steps import select_from
from sqltree.sql.build import table_function


def read_parquet(engine: DuckDB, files: list[File]) -> Scan:
    patterns = [file.pattern for file in files]
    # Without can_have_nan, DuckDB trusts statistics that leave NaN out, and loses those rows.
    relation = table_function("read_parquet", patterns, can_have_nan=True, union_by_name=len(files) > 1)
    engine.columns(relation)  # a damaged file fails here, where the error can name it
    return Scan(relation)


def read_arrow(engine: DuckDB, files: list[File]) -> Scan:
    """Read Feather or ORC files, a batch at a time. Columns are matched by name across the files."""
    file_format = str(format_of(files[0].location))
    arrow, datasets = (library(module, "arrow", file_format) for module in ("pyarrow", "pyarrow.dataset"))
    locations = [file.location for file in files]
    options = {"format": file_format.lower(), "partitioning": "hive"}
    try:
        schemas = [datasets.dataset(location, format=options["format"]).schema for location in locations]
        with_folders = datasets.dataset(locations, **options).schema
        schema = arrow.unify_schemas([with_folders, *schemas], promote_options="permissive")
        return Scan(read_frame(engine, datasets.dataset(locations, schema=widened(schema), **options)))
    except arrow.ArrowException as error:
        raise DataError(f"Cannot read {files[0].name!r} as {file_format}. {error}") from error


def read_json(engine: DuckDB, files: list[File], known: Known) -> Scan:
    patterns = [file.pattern for file in files]
    whole = table_function("read_json", patterns, sample_size=-1, union_by_name=True, records="true")
    trained = {feature.name: feature.kind for feature in known.features}
    # With the types written out, no later query has to look through the file for them again.
    types = {column.name: _json_type(column, trained.get(column.name)) for column in engine.columns(whole)}
    rows = table_function("read_json", patterns, columns=types, records="true")
    # Training reads its source many times; scoring, which knows its columns, reads it once.
    if engine.private and not known:
        return Scan(engine.keep(select_from(rows, "file_rows"), "Read the file once, and keep its rows."))
    return Scan(rows)


def _json_type(column: Column, trained: Kind | None) -> str:
    is_open = column.is_untyped or column.engine_type == "JSON"  # which is a mix of types
    return TYPE_OF_KIND[trained or "text"] if is_open or trained == "text" else column.engine_type
