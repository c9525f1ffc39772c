"""Copies one of Weka's ARFF files to a CSV file, with SciPy's reader."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import pandas as pd

from sqltree.engines.duckdb import DuckDB
from sqltree.errors import DataError
from sqltree.sources.copies import new_copy
from sqltree.sources.paths import File
from sqltree.sources.plain_text import encoding_error
from sqltree.sources.reading import Reading


def arff_as_csv(engine: DuckDB, file: File, reading: Reading) -> tuple[File, list[str]]:
    """Give the copy, and the names of the nominal attributes that must stay text."""
    try:
        text = Path(file.location).read_text(encoding=reading.codec).lstrip("\ufeff")
    except UnicodeError as error:
        raise encoding_error(repr(file.name), reading) from error
    records, attributes = _parsed(text, file)
    columns = {_unescaped(name).strip("'\""): _cells(records[name]) for name in attributes.names()}
    nominal = [
        name
        for name, (kind, levels) in zip(columns, map(attributes.__getitem__, attributes), strict=True)
        if kind == "nominal" and not {level.lower() for level in levels} <= {"true", "false"}
    ]
    copy = new_copy(engine, file, "rows.csv")
    pd.DataFrame(columns).to_csv(copy.location, index=False)
    return copy, nominal


def _parsed(text: str, file: File) -> tuple[Any, Any]:
    from scipy.io import arff  # a tenth of a second that other formats need not pay

    # SciPy holds levels as ASCII, and takes the quoting of every row from the first: so one goes before it.
    escaped = re.sub(r"[^\x00-\x7d]", lambda found: f"~{ord(found[0])}~", text)
    quote = "'" if re.search(r"(?m)^[^%@]*?(^|, *)'", escaped) else '"'
    gaps = ", ".join([f"{quote}?{quote}"] * (len(re.findall("(?i)@attribute", text)) + 1))
    try:
        records, attributes = arff.loadarff(io.StringIO(re.sub(r"(?im)^@data.*", rf"\g<0>\n{gaps}", escaped)))
    except (arff.ArffError, ValueError, IndexError, NotImplementedError, StopIteration, csv.Error) as error:
        reason = _unescaped(str(error))[:200] or "it has no @data"
        raise DataError(
            f"Cannot read {file.name!r} as ARFF: {reason}. Mend it, or if it has string attributes "
            "or sparse rows, save it as CSV."
        ) from error
    return records[1:], attributes


def _cells(values: Any) -> Any:
    if values.dtype.kind == "S":
        return pd.Series(values.astype(str)).map({x: _level(x) for x in set(values.astype(str))})
    if values.dtype.kind == "f":
        return [repr(number).removesuffix(".0") if number == number else None for number in values.tolist()]
    return values


def _level(escaped: str) -> str | None:
    return None if escaped == "?" else _unescaped(escaped)


def _unescaped(text: str) -> str:
    return re.sub(r"~(\d+)~", lambda found: chr(int(found[1])), text)
