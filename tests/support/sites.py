"""A user's own connection to each training engine, with ways to fill it and to see what is left in it."""

import sqlite3
import uuid
from contextlib import suppress
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq
import pytest

import sqltree

ENGINES = ["duckdb", "sqlite", "postgres", "spark"]


class Site:
    """`load` takes an Arrow table. `state` is all that a job must leave as it was."""

    def __init__(self, connection):
        self.connection = connection
        self.database = sqltree.connect(connection)

    def execute(self, statement):
        cursor = self.connection.execute(statement)
        return cursor.fetchall() if cursor.description else []

    def close(self):
        self.connection.close()


class DuckDBSite(Site):
    slow_query = "SELECT i % 7 AS x, i % 2 AS y FROM range(1000000000000) AS t (i) WHERE hash(i) = 1"

    def load(self, name, rows):
        self.connection.from_arrow(rows).create(name)
        return self.database.table(name)

    def state(self):
        settings = "SELECT name, value FROM duckdb_settings() ORDER BY name"
        return self.execute("SELECT table_name FROM information_schema.tables ORDER BY 1"), self.execute(
            settings
        )


class SQLiteSite(Site):
    slow_query = (
        "WITH RECURSIVE t (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM t WHERE i < 1000000000000) "
        "SELECT i AS x, i AS y FROM t WHERE i < 0"
    )

    def load(self, name, rows):
        self.execute(_create_table(name, rows))
        plain = [[str(x) if isinstance(x, date | Decimal) else x for x in row] for row in _tuples(rows)]
        self.connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * rows.num_columns)})", plain)
        self.connection.commit()
        return self.database.table(name)

    def state(self):
        return self.execute("SELECT name FROM sqlite_master UNION ALL SELECT name FROM sqlite_temp_master")


class PostgresSite(Site):
    slow_query = "SELECT 1 AS x, 1 AS y FROM pg_sleep(600)"

    def load(self, name, rows):
        self.execute(_create_table(name, rows))
        with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in _tuples(rows):
                copy.write_row(row)
        return self.database.table(name)

    def state(self):
        objects = "SELECT relname FROM pg_class WHERE oid >= 16384 ORDER BY 1"
        return self.execute(objects), self.execute("SELECT name, setting FROM pg_settings ORDER BY name")


class SparkSite(Site):
    slow_query = "SELECT id % 7 AS x, id % 2 AS y FROM range(1000000000000) WHERE xxhash64(id) = 1"

    def __init__(self, session, folder):
        super().__init__(session)
        self._folder, self._schema = folder, f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE SCHEMA {self._schema}")
        self.execute(f"USE {self._schema}")

    def execute(self, statement):
        return [tuple(row) for row in self.connection.sql(statement).collect()]

    def load(self, name, rows):
        pq.write_table(rows, self._folder / f"{name}.parquet")
        self.execute(f"CREATE TABLE {name} USING parquet LOCATION '{self._folder / name}.parquet'")
        return self.database.table(name)

    def state(self):
        cached = self.connection.sparkContext._jsc.getPersistentRDDs().size()
        return self.execute("SHOW TABLES"), cached, self.connection.conf.getAll

    def close(self):
        self.execute("USE default")
        self.execute(f"DROP SCHEMA {self._schema} CASCADE")


@pytest.fixture(params=ENGINES)
def site(request, tmp_path):
    """An empty database on each engine in turn."""
    match request.param:
        case "duckdb":
            made = DuckDBSite(duckdb.connect())
        case "sqlite":
            made = SQLiteSite(sqlite3.connect(":memory:", check_same_thread=False))
        case "postgres":
            made = _postgres_site(request.getfixturevalue("postgres_url"))
        case "spark":
            made = SparkSite(request.getfixturevalue("spark"), tmp_path)
    made.name = request.param
    yield made
    made.close()


def on(*engines):
    """Run a test on these engines only."""
    return pytest.mark.parametrize("site", engines, indirect=True)


def _postgres_site(server):
    import psycopg

    with psycopg.connect(server, autocommit=True) as admin, suppress(psycopg.errors.DuplicateDatabase):
        admin.execute("CREATE DATABASE site")
    url = f"{server.rpartition('/')[0]}/site"
    made = PostgresSite(psycopg.connect(url, autocommit=True))
    made.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC")
    made.url = url
    return made


def _tuples(rows):
    return list(zip(*rows.to_pydict().values(), strict=True))


def _create_table(name, rows):
    spelled = {"DOUBLE": "DOUBLE PRECISION", "FLOAT": "REAL"}
    columns = [
        '"{}" {}'.format(column.replace('"', '""'), spelled.get(str(type_), type_))
        for column, type_ in zip(rows.column_names, duckdb.from_arrow(rows).types, strict=True)
    ]
    return f"CREATE TABLE {name} ({', '.join(columns)})"
