"""Spark, through the user's SparkSession."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from typing import Any, TypeVar

from sqlglot import exp

from sqltree.dialects import dialect_named
from sqltree.engines.base import (
    BATCH_ROWS,
    CREATING,
    DESCRIBING,
    DROPPING,
    FETCHING,
    LISTING,
    Constants,
    Creatable,
    Engine,
    Row,
    Workspace,
    finishing,
    number_type,
)
from sqltree.errors import EngineError
from sqltree.model import Column, Kind, Value
from sqltree.sql.build import Relation, select, sql
from sqltree.sql.identifiers import scratch_name

KINDS: dict[str, Kind] = {
    "byte": "integer", "short": "integer", "integer": "integer", "long": "integer",
    "float": "float", "double": "float", "decimal": "decimal",
    "date": "date", "timestamp_ntz": "timestamp", "timestamp": "timestamptz",
    "string": "text", "varchar": "text", "char": "text", "boolean": "boolean",
}  # fmt: skip

# On a filter over many renamed columns, this takes time and memory that double with each column.
_INFERS_FILTERS = "spark.sql.constraintPropagation.enabled"

T = TypeVar("T")


class Spark(Engine):
    dialect = dialect_named("spark")

    def columns(self, source: Relation) -> list[Column]:
        fields = self.apply(self.render(select(source)), DESCRIBING, lambda frame: frame.schema)
        return [
            Column(field.name, KINDS.get(field.dataType.typeName()), field.dataType.simpleString())
            for field in fields
        ]

    def exists(self, table: exp.Table) -> bool:
        with _translated_errors():  # PySpark would log a failed query at length
            return bool(self.connection.catalog.tableExists(self.render(table)))

    def table_names(self) -> list[str]:
        return [name for _, name, _ in self.run("SHOW TABLES", LISTING)]

    def batches(self, query: exp.Query) -> Iterator[list[Row]]:
        rows = self.apply(self.render(query), FETCHING, lambda frame: frame.toLocalIterator())
        with _translated_errors():
            while batch := list(islice(rows, BATCH_ROWS)):
                yield batch

    def value(self, fetched: Any, kind: Kind) -> Value:
        if kind == "timestamptz" and isinstance(fetched, datetime):
            return fetched.astimezone(UTC)  # PySpark gives this machine's local time, with no zone
        return super().value(fetched, kind)

    def constants(self, columns: Constants) -> exp.Query:
        arrays = [
            sql(
                "FROM_JSON(:numbers, :type)",
                "spark",
                numbers=f"[{','.join(map(str, values))}]",
                type=f"ARRAY<{number_type(values)}>",
            )
            for values in columns.values()
        ]
        zipped = exp.Anonymous(this="ARRAYS_ZIP", expressions=arrays)
        rows = exp.Anonymous(this="INLINE", expressions=[zipped])
        return exp.Select(
            expressions=[exp.Aliases(this=rows, expressions=list(map(exp.to_identifier, columns)))]
        )

    def create(self, what: Creatable, name: exp.Table, query: exp.Query, *, replace: bool) -> None:
        target, body = self.render(name), self.render(query)
        if what == "VIEW" or not replace:
            self.run(f"CREATE {'OR REPLACE ' * replace}{what} {target} AS {body}", CREATING)
            return
        # Spark's own catalog has no transactions, so the old table goes only once the new one is whole.
        draft = name.copy()
        draft.set("this", exp.to_identifier(scratch_name()))

        def settle() -> None:
            if self.exists(name):
                self.run(f"DROP TABLE IF EXISTS {self.render(draft)}", DROPPING)
            else:
                self.run(f"ALTER TABLE {self.render(draft)} RENAME TO {target}", CREATING)

        with finishing(settle):
            self.run(f"CREATE TABLE {self.render(draft)} AS {body}", CREATING)
            self.run(f"DROP TABLE {target}", DROPPING)

    def apply(self, statement: str, purpose: str, action: Callable[[Any], T]) -> T:
        """Run an action on the statement's DataFrame."""
        with self._sending(statement, purpose) as commented:
            return self._cancellable(lambda: action(self.connection.sql(commented)))

    def _cancellable(self, work: Callable[[], T]) -> T:
        """Work in another thread, so that after Ctrl-C this one can cancel its jobs until it has ended."""
        from pyspark import inheritable_thread_target

        context: Any = vars(self.connection).get("_sc")
        tag = scratch_name()

        def tagged() -> T:
            context.addJobTag(tag)
            return work()

        with _translated_errors():
            if context is None:  # Spark Connect
                return work()
            pool = ThreadPoolExecutor(1)
            outcome: Future[T] = pool.submit(inheritable_thread_target(self.connection)(tagged))
            try:
                pool.shutdown(wait=False)
                return outcome.result()
            finally:
                while not outcome.done():  # a query that is still being planned has no job to cancel yet
                    context.cancelJobsWithTag(tag)
                    wait([outcome], timeout=0.2)

    def _run(self, statement: str) -> list[Row]:
        return self._cancellable(lambda: [tuple(row) for row in self.connection.sql(statement).collect()])

    @contextmanager
    def _workspace(self) -> Iterator[Workspace]:
        space = _Checkpoints(self)
        settings = self.connection.conf
        with _translated_errors():
            before = settings.get(_INFERS_FILTERS, None)

        def restore() -> None:
            with _translated_errors():
                if before is None:
                    settings.unset(_INFERS_FILTERS)
                else:
                    settings.set(_INFERS_FILTERS, before)

        with finishing(restore), finishing(space.clear):
            with _translated_errors():
                settings.set(_INFERS_FILTERS, "false")
            yield space


class _Checkpoints(Workspace):
    """Temporary views of checkpoints. A cached view would keep its lineage, which grows with each level."""

    engine: Spark

    def __init__(self, engine: Spark) -> None:
        super().__init__(engine)
        self._frames: dict[str, Any] = {}

    def _create(self, name: str, query: exp.Query, purpose: str) -> None:
        def keep(frame: Any) -> None:
            self._frames[name] = frame.localCheckpoint()
            self._frames[name].createTempView(name)

        self.engine.apply(self.engine.render(query), purpose, keep)

    def _drop(self, name: str) -> None:
        self.engine.run(f"DROP VIEW IF EXISTS {name}", DROPPING)
        frame = self._frames.pop(name, None)
        # Spark has no public call that frees a checkpoint. Spark Connect frees it along with the DataFrame.
        if frame is not None and "_jdf" in vars(frame):
            with _translated_errors():
                frame._jdf.queryExecution().analyzed().rdd().unpersist(False)


@contextmanager
def _translated_errors() -> Iterator[None]:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (PySparkException, Py4JError, ConnectionError) as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # py4j tripped while handling it
            raise KeyboardInterrupt from None
        reason = re.sub(r"^An error occurred while calling .*\n: ", "", str(error).strip())
        raise EngineError("Spark: " + reason.partition("\n")[0][:500]) from error
