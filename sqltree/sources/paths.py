"""Expands paths, globs and folders into files, and chooses the reader for their format."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from sqltree.engines.duckdb import DuckDB, ExhaustedError
from sqltree.errors import DataError, EngineError, suggest, warn
from sqltree.files import PathLike
from sqltree.model import Column, Feature, Kind
from sqltree.model.columns import TYPE_OF_KIND
from sqltree.sources.csv_files import read_text
from sqltree.sources.reading import Reading
from sqltree.sources.steps import select_from
from sqltree.sql.build import Relation, table_function
from sqltree.terms import either

FORMATS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "Parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "JSON Lines"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".psv"), "CSV"),
}
_DATABASES = (".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3")


def format_of(path: PathLike) -> str | None:
    name = os.fspath(path).lower().removesuffix(".gz").removesuffix(".zst")
    return FORMATS.get(Path(name).suffix)


def read_paths(
    engine: DuckDB, paths: Sequence[PathLike], known: Sequence[Feature], reading: Reading
) -> Relation:
    label = repr(os.fspath(paths[0])) + (" and the files after it" if len(paths) > 1 else "")
    try:
        files = [file for path in paths for file in _files(engine, os.fspath(path))]
        file_format = _common_format(files)
        if file_format != "CSV" and reading != Reading():
            warn(f"{label} is {file_format}, so the flags for reading text have no effect on it.")
        if file_format == "Parquet":
            return _read_parquet(engine, files)
        if file_format == "CSV":
            return read_text(engine, files, known, reading)
        return _read_json(engine, files, known)
    except EngineError as error:
        if isinstance(error, ExhaustedError):
            raise
        raise DataError(
            f"Cannot read {label}. Check that it is whole, and what its name says. {error}"
        ) from error


def _files(engine: DuckDB, path: str) -> list[str]:
    """List the files that a path means, each escaped so that DuckDB's glob matches it alone."""
    if "://" in path:
        matches = select_from(table_function("glob", path), "files")
        found = [file for (file,) in engine.fetch(matches, "List the files.")]
    else:
        found = [glob.escape(str(file)) for file in _local_files(Path(path).expanduser().absolute())]
    if found:
        return sorted(found)
    if Path(path).is_dir():
        raise DataError(f"The folder {path!r} holds no Parquet, CSV or JSON Lines file.")
    nearby = [str(file) for file in Path(path).parent.glob("*") if format_of(file)]
    advice = suggest(path, nearby) if nearby else "Check the path."
    raise DataError(f"There is no file {path!r}. {advice}")


def _local_files(path: Path) -> list[Path]:
    if path.is_dir():
        inside = [file.relative_to(path) for file in path.rglob("*") if format_of(file) and file.is_file()]
        # Spark and Hive keep their own records under names that start so.
        return [path / file for file in inside if not any(part[0] in "._" for part in file.parts)]
    if path.exists():
        if not path.is_file():
            raise DataError(f"{str(path)!r} can be read only once. Save it as a file first.")
        return [path]
    matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (Path.glob takes no root)
    return [file for file in matches if file.is_file() and (format_of(file) or file.name[0] != "_")]


def _common_format(files: list[str]) -> str:
    examples = {format_of(file): file for file in files}
    if None in examples:
        file = examples[None]
        if file.lower().endswith(_DATABASES):
            remedy = either(
                "sqltree.connect(...).table(name), or --db", "give the file to --db, and the table as SOURCE"
            )
            raise DataError(f"{file!r} is a database. Name a table: {remedy}.")
        raise DataError(
            f"Cannot tell how to read {file!r}. Save it as .parquet, .csv, .tsv or .jsonl, under such a name."
        )
    if len(examples) > 1:
        raise DataError(f"{' and '.join(map(repr, examples.values()))} differ in format. Give files of one.")
    return str(next(iter(examples)))


def _read_parquet(engine: DuckDB, files: list[str]) -> Relation:
    # Without can_have_nan, DuckDB trusts statistics that leave NaN out, and loses those rows.
    relation = table_function("read_parquet", files, can_have_nan=True, union_by_name=len(files) > 1)
    engine.columns(relation)  # a damaged file fails here, where the error can name it
    return relation


def _read_json(engine: DuckDB, files: list[str], known: Sequence[Feature]) -> Relation:
    whole = table_function("read_json", files, sample_size=-1, union_by_name=True, records="true")
    trained = {feature.name: feature.kind for feature in known}
    # With the types written out, no later query has to look through the file for them again.
    types = {column.name: _json_type(column, trained.get(column.name)) for column in engine.columns(whole)}
    rows = table_function("read_json", files, columns=types, records="true")
    # Training reads its source many times; scoring, which knows its columns, reads it once.
    if engine.private and not known:
        return engine.keep(select_from(rows, "file_rows"), "Read the file once, and keep its rows.")
    return rows


def _json_type(column: Column, trained: Kind | None) -> str:
    is_open = column.is_untyped or column.engine_type == "JSON"  # which is a mix of types
    return TYPE_OF_KIND[trained or "text"] if is_open or trained == "text" else column.engine_type
