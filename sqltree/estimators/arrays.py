"""Converts arrays, lists and data frames into frames with named columns."""

import math
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from sqltree.errors import DataError, LimitError
from sqltree.limits import MAX_SPARSE_CELLS
from sqltree.sources.frames import holds_intervals

Frame = Any  # of pandas, Polars or Arrow; the last two are never imported unless the user has done so


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def is_table(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or _is_polars(X) or _is_arrow(X)


def is_array(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return not (X and all(map(is_path, X)))
    return not is_table(X) and (hasattr(type(X), "__array__") or _is_sparse(X))


def is_in_memory(X: Any) -> bool:
    return is_array(X) or is_table(X)


def has_names(X: Any) -> bool:
    """Whether X is a frame that names its columns. pandas may just number them."""
    if isinstance(X, pd.DataFrame):
        return any(isinstance(name, str) for name in X.columns)
    return is_table(X)


def as_frame(X: Any) -> Frame:
    """Convert X to a frame whose columns have names: its own, or else x0, x1 and so on."""
    if _is_polars(X):
        return X.collect() if hasattr(X, "collect") else X
    if _is_arrow(X):
        return X
    frame = X if isinstance(X, pd.DataFrame) else _from_array(X)
    names = [str(name) if has_names(X) else f"x{i}" for i, name in enumerate(frame.columns)]
    return frame if names == list(frame.columns) else renamed(frame, names)


def column_names(frame: Frame) -> list[str]:
    return list(frame.column_names if _is_arrow(frame) else frame.columns)


def renamed(frame: Frame, names: Sequence[str]) -> Frame:
    if _is_arrow(frame):
        return frame.rename_columns(list(names))
    if _is_polars(frame):
        return frame.rename(dict(zip(frame.columns, names, strict=True)))
    return frame.set_axis(list(names), axis="columns")


def as_column(values: Any, what: str, rows: int) -> "pd.Series[Any]":
    """Convert y or the weights to a Series, and check that it has one value for each row."""
    if isinstance(values, str):
        raise DataError(f"{what} is the text {values!r}. Give a value for each row, or leave it out.")
    column = _as_series(values, what)
    if len(column) != rows:
        raise DataError(f"X has {rows:,} rows, but {what} has {len(column):,}. Give one value for each row.")
    if holds_intervals(column.dtype):
        return column.astype("string")
    is_bytes = column.dtype.kind in "OS" and pd.api.types.infer_dtype(column.astype(object)) == "bytes"
    return column.map(lambda label: label.decode(errors="backslashreplace"), "ignore") if is_bytes else column


def with_column(frame: Frame, name: str, values: "pd.Series[Any]") -> Frame:
    """Add a column to a copy of the frame, matching the rows by position."""
    if isinstance(frame, pd.DataFrame):
        extended = frame.copy(deep=False)
        extended[name] = values.set_axis(frame.index)
        return extended
    is_plain = isinstance(values.dtype, np.dtype) and values.dtype != object
    items = values.to_numpy() if is_plain else values.astype(object).where(values.notna(), None).tolist()
    if _is_polars(frame):
        return frame.with_columns(sys.modules["polars"].Series(name, items, strict=False))
    others = frame.select([i for i, other in enumerate(frame.column_names) if other != name])
    return others.append_column(name, sys.modules["pyarrow"].array(items))


def unused_name(wanted: str, taken: Iterable[str]) -> str:
    lowered = {name.lower() for name in taken}  # to most engines, a and A are one name
    while wanted.lower() in lowered:
        wanted += "_"
    return wanted


def _as_series(values: Any, what: str) -> "pd.Series[Any]":
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    # Left to itself, NumPy would turn the NaN in a list of labels into the text "nan".
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        message = f"A column-vector {what} was passed when a 1d array was expected. Pass {what}.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{what} has the shape {array.shape}. Give a 1d array, with one value for each row.")
    return pd.Series(_readable(array), name=getattr(values, "name", None), copy=False).infer_objects()


def _from_array(X: Any) -> pd.DataFrame:
    if _is_sparse(X):
        X = _dense(X)
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise DataError(
            f"X has the shape {array.shape}, not equally long rows of columns. "
            "Reshape your data: X.reshape(-1, 1) for one feature, X.reshape(1, -1) for one row, "
            "or pandas.DataFrame(X) for a list of dicts."
        )
    if array.shape[1] == 0:
        raise DataError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    frame = pd.DataFrame(_readable(array), copy=False)
    return frame.infer_objects() if array.dtype == object else frame


def _dense(matrix: Any) -> Any:
    if math.prod(matrix.shape) > MAX_SPARSE_CELLS:
        raise LimitError(
            f"X is sparse, with the shape {matrix.shape}, and at most {MAX_SPARSE_CELLS:,} cells are made "
            "dense. Pass the columns as they were before encoding: a tree splits on text as it is."
        )
    return matrix.toarray(order="F")


def _readable(array: np.ndarray) -> np.ndarray:
    """Convert an array to a dtype that DuckDB reads."""
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported. Give the real and imaginary parts a column each.")
    if array.dtype.kind == "f" and array.dtype not in (np.float32, np.float64):
        return array.astype(np.float64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _is_instance(value: Any, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in classes))


def _is_polars(X: Any) -> bool:
    return _is_instance(X, "polars", "DataFrame", "LazyFrame")


def _is_arrow(X: Any) -> bool:
    return _is_instance(X, "pyarrow", "Table", "RecordBatch")


def _is_sparse(X: Any) -> bool:
    return _is_instance(X, "scipy.sparse", "spmatrix", "sparray")
