"""BigQuery, through a google-cloud-bigquery client."""

from itertools import islice
from typing import Any

from sqltree.dialects import dialect_named
from sqltree.engines.base import Row
from sqltree.engines.warehouses.dbapi import Warehouse


class BigQuery(Warehouse):
    dialect = dialect_named("bigquery")

    def _cursor(self) -> Any:
        return _Job(self.connection)

    def _arrow(self, statement: str) -> Any:
        # The Storage API would need a permission of its own.
        return self._read(statement, lambda job: job.result.to_arrow(create_bqstorage_client=False))


class _Job:
    """A query job, as a cursor. The client's own cursor turns `%%` into `%`, and cannot be cancelled."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def execute(self, statement: str) -> None:
        from google.cloud.bigquery import QueryJobConfig

        defaults = self._client.default_query_job_config  # the client merges all of these but the labels
        labels = {**(defaults.labels if defaults else {}), "client": "sqltree"}
        self._job = self._client.query(statement, QueryJobConfig(labels=labels, use_legacy_sql=False))
        self.result = self._job.result()
        self.description = [
            (field.name, "ARRAY" if field.mode == "REPEATED" else field.field_type)
            for field in self.result.schema
        ]
        self._rows = (row.values() for row in _lazily(self.result))

    def fetchmany(self, size: int) -> list[Row]:
        return list(islice(self._rows, size))

    def fetchall(self) -> list[Row]:
        return list(self._rows)

    def cancel(self) -> None:
        self._job.cancel()

    def close(self) -> None:
        """A job holds nothing open."""


def _lazily(result: Any) -> Any:
    yield from result  # a result can be started only once, and `to_arrow` may be the one to do it
