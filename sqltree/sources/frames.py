"""Lets DuckDB read pandas, Polars and Arrow tables."""

from collections import Counter
from typing import Any

import pandas as pd
from sqlglot import exp

from sqltree.engines.duckdb import DuckDB
from sqltree.errors import ColumnError, DataError, EngineError

# What pandas calls a column of objects that DuckDB reads by their own type.
_UNIFORM = {"string", "empty", "boolean", "integer", "date", "datetime", "decimal", "bytes", "time"}


def is_frame(source: object) -> bool:
    library = type(source).__module__.partition(".")[0]
    is_table = library in ("polars", "pyarrow") and hasattr(type(source), "schema")
    return is_table or isinstance(source, pd.DataFrame)


def declared_categories(source: object) -> list[str]:
    """Name a pandas frame's unordered categories, since DuckDB sees those of numbers as numbers."""
    dtypes = source.dtypes.items() if isinstance(source, pd.DataFrame) else ()
    return [
        str(name) for name, dtype in dtypes if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered
    ]


def read_frame(engine: DuckDB, frame: Any) -> exp.Table:
    if isinstance(frame, pd.DataFrame):
        _check_names([str(name) for name in frame.columns])
        frame = _plain(frame)
    elif hasattr(frame, "collect_schema"):  # Polars
        frame = frame.lazy().collect()
        _check_names(frame.columns)
    else:
        _check_names(frame.schema.names)
        if hasattr(frame, "read_all"):  # a stream can be read only once
            frame = frame.read_all()
    try:
        return engine.register(frame)
    except EngineError as error:
        raise DataError(f"Cannot read the data frame. {error} Convert or drop that column.") from error


def _check_names(names: list[str]) -> None:
    if not names:
        raise DataError("The data frame has no columns.")
    counts = Counter(name.lower() for name in names)
    if clashing := [name for name in names if counts[name.lower()] > 1]:
        raise ColumnError(
            f"The columns {', '.join(map(repr, clashing[:4]))} have the same name to DuckDB, "
            "which ignores letter case. Rename them."
        )


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Give the columns text for names, and convert the dtypes that DuckDB lacks or misreads."""
    frame = frame.rename(columns=str)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.SparseDtype):
            frame[name] = frame[name].to_numpy()
        elif isinstance(dtype, pd.PeriodDtype):
            frame[name] = frame[name].dt.to_timestamp()
        elif dtype == "float16":
            frame[name] = frame[name].astype("float32")
        elif _holds_intervals(dtype):  # as pandas.cut makes
            frame[name] = frame[name].astype("string")
        elif pd.api.types.is_object_dtype(dtype):
            frame[name] = _uniform(frame[name])
    return frame


def _holds_intervals(dtype: Any) -> bool:
    values = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    return isinstance(values, pd.IntervalDtype)


def _uniform(objects: "pd.Series[Any]") -> "pd.Series[Any]":
    """Give a column of objects one type. DuckDB goes by a sample, and would round a late 0.5."""
    content = pd.api.types.infer_dtype(objects, skipna=True)
    if content in ("floating", "mixed-integer-float", "integer-na"):
        return pd.to_numeric(objects)
    if content in _UNIFORM or objects.map(pd.api.types.is_list_like).any():
        return objects
    return objects.astype("string")
