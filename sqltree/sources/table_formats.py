"""Folders whose log says which of their files are live: Delta, which is read, and Iceberg and Hudi."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sqltree.errors import DataError, warn
from sqltree.sources.extras import library
from sqltree.sources.formats import format_of

_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}


def table_format_of(folder: Path) -> str | None:
    return next((name for name, log in _LOGS.items() if any(folder.glob(log))), None)


def check_outside_tables(files: Sequence[Path], *, are_named: bool) -> None:
    """Refuse a table's data files, which keep deleted rows. Those named one by one get a warning."""
    data_files = (file for file in files if format_of(file) in ("Parquet", "ORC"))
    for folder in sorted({folder for file in data_files for folder in file.parents}):
        if not (name := table_format_of(folder)):
            continue
        remedy = (
            "Give that folder alone as the source."
            if name == "Delta"
            else f"sqltree does not read {name}. Train in an engine that does, or export it as Parquet."
        )
        message = f"The files of the {name} table {str(folder)!r} may hold deleted rows. {remedy}"
        if not are_named:
            raise DataError(message)
        warn(message)


class _Rescanned:
    """An Arrow stream that starts again for each query.

    DuckDB would push filters into a dataset, which answers them from statistics that leave NaN out.
    """

    def __init__(self, scan: Callable[[], Any], schema: Any) -> None:
        self._scan, self._schema = scan, schema

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return self._scan().__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> Any:
        return self._schema.__arrow_c_schema__()


def delta_rows(folder: Path) -> object:
    """Give the live rows of a Delta table's present version, as a stream that holds none in memory."""
    deltalake = library("deltalake", "delta", "A Delta table")
    filesystems = library("pyarrow.fs", "delta", "A Delta table")
    try:
        table = deltalake.DeltaTable(folder)
        if table.protocol().min_reader_version > 1:
            # Only this scan applies deletion vectors and renamed columns, but its order varies.
            return _Rescanned(table.scan, table.scan().schema)
        files = filesystems.SubTreeFileSystem(str(folder), filesystems.LocalFileSystem())
        dataset = table.to_pyarrow_dataset(filesystem=files)
    except deltalake.exceptions.DeltaError as error:
        raise DataError(f"Cannot read the Delta table {str(folder)!r}. {error}") from error
    return _Rescanned(lambda: dataset.scanner().to_reader(), dataset.schema)
