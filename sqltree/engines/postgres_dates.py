"""Loads PostgreSQL's infinite dates as DuckDB does: as the first and last that Python has."""

from datetime import UTC, date, datetime
from typing import Any

from psycopg.types.datetime import DateLoader, TimestampLoader, TimestamptzLoader


def _saturating(loader: type, first: date, last: date) -> type:
    def load(self: Any, data: bytes) -> Any:
        ends = {b"-infinity": first, b"infinity": last}
        return ends.get(bytes(data)) or loader.load(self, data)  # type: ignore[attr-defined]

    return type(loader.__name__, (loader,), {"load": load})


LOADERS = {
    "date": _saturating(DateLoader, date.min, date.max),
    "timestamp": _saturating(TimestampLoader, datetime.min, datetime.max),
    "timestamptz": _saturating(
        TimestamptzLoader, datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
    ),
}
