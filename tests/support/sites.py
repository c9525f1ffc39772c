"""A user's own connection to each training engine, with ways to fill it and to see what is left in it."""

import json
import sqlite3
import uuid
from contextlib import closing, suppress
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq
import pytest

import sqltree
from tests.support.servers import mysql_admin, trino_connection

ENGINES = ["duckdb", "sqlite", "postgres", "spark", "clickhouse", "mysql", "trino", "spark_connect"]
# The last two take a second over each statement, so they get only some of the tests.
MOST_ENGINES = ENGINES[:-2]


class Site:
    """`load` takes an Arrow table. `state` is all that a job must leave as it was.

    On ClickHouse, MySQL and Trino the connection may only SELECT, unless the test is marked `writes`.
    """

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


class SparkConnectSite(SparkSite):
    def __init__(self, url, folder):
        from pyspark.sql.connect.session import SparkSession

        super().__init__(SparkSession(url), folder)
        self.url = url

    def state(self):
        return self.execute("SHOW TABLES"), self.connection.conf.getAll

    def close(self):
        super().close()
        self.connection.stop()


class ClickHouseSite(Site):
    """It has no slow query, since the client cannot cancel one that runs in this process."""

    def __init__(self, writes):
        pytest.importorskip("chdb", reason="chdb is not installed")
        clients = pytest.importorskip("clickhouse_connect", reason="clickhouse-connect is not installed")
        self.admin = clients.get_client(dsn="chdb://memory")
        self.admin.command("CREATE DATABASE site")
        self.admin.database = "site"
        self.url = "chdb://memory/site"
        super().__init__(clients.get_client(dsn=self.url))
        if not writes:
            self.connection.command("SET readonly = 1")

    def execute(self, statement):
        return self.connection.query(statement).result_rows

    def load(self, name, rows):
        types = {"VARCHAR": "String", "BOOLEAN": "Bool", "DATE": "Date32", "TIMESTAMP": "DateTime64(6)"}
        types["TIMESTAMP WITH TIME ZONE"] = "DateTime64(6, 'UTC')"
        self.admin.command(_create_table(name, rows, types, form="Nullable({})") + " ENGINE = Memory")
        self.admin.insert_arrow(name, rows)
        return self.database.table(name)

    def state(self):
        return self.execute("SHOW TABLES"), self.execute(
            "SELECT name, value FROM system.settings WHERE changed"
        )

    def close(self):
        self.connection.close()
        self.admin.command("DROP DATABASE site")
        self.admin.close()


class _CursorSite(Site):
    def execute(self, statement, connection=None):
        with closing((connection or self.connection).cursor()) as cursor:
            cursor.execute(statement)
            return list(map(tuple, cursor.fetchall()))


class MySQLSite(_CursorSite):
    slow_query = (
        "SELECT a.ORDINAL_POSITION AS x, b.ORDINAL_POSITION AS y FROM information_schema.COLUMNS AS a, "
        "information_schema.COLUMNS AS b WHERE SLEEP(600 + a.ORDINAL_POSITION + b.ORDINAL_POSITION) = 2"
    )

    def __init__(self, port, writes):
        import pymysql

        self.admin = mysql_admin(port, "site")
        self.admin.query("DROP USER IF EXISTS analyst")
        self.admin.query("CREATE USER analyst IDENTIFIED BY 'hunter2'")
        self.admin.query(f"GRANT {'ALL' if writes else 'SELECT'} ON site.* TO analyst")
        self.url = f"mysql://analyst:hunter2@127.0.0.1:{port}/site"
        account = {"user": "analyst", "password": "hunter2", "database": "site"}
        super().__init__(pymysql.connect(host="127.0.0.1", port=port, **account, autocommit=True))

    def load(self, name, rows):
        # This collation takes a, A and "a " for one text.
        types = {"VARCHAR": "TEXT COLLATE utf8mb4_unicode_ci", "TIMESTAMP": "DATETIME(6)"}
        self.admin.query(_create_table(name, rows, types, quote="`"))
        with self.admin.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {name} VALUES ({', '.join(['%s'] * rows.num_columns)})", _tuples(rows)
            )
        return self.database.table(name)

    def state(self):
        settings = "SHOW SESSION VARIABLES WHERE Variable_name NOT RLIKE 'timestamp|_count$|^statement_id$'"
        return self.execute("SHOW TABLES"), self.execute(settings)

    def close(self):
        for connection in (self.connection, self.admin):
            if connection.open:
                connection.close()


class TrinoSite(_CursorSite):
    slow_query = (
        "SELECT a AS x, b AS y FROM UNNEST(SEQUENCE(1, 9999)) AS t (a), UNNEST(SEQUENCE(1, 9999)) AS u (b), "
        "UNNEST(SEQUENCE(1, 9999)) AS v (c) WHERE a * b + c < 0"
    )

    def __init__(self, port, writes):
        schema, user = f"test_{uuid.uuid4().hex}", "admin" if writes else "analyst"
        self.admin = trino_connection(port, "admin", schema)
        self.execute(f"CREATE SCHEMA {schema}", self.admin)
        self.url = f"trino://{user}@127.0.0.1:{port}/memory/{schema}"
        super().__init__(trino_connection(port, user, schema))

    def load(self, name, rows):
        """Send the rows as JSON, which Trino plans much sooner than a list of VALUES."""
        types = {"FLOAT": "REAL", "TIMESTAMP": "TIMESTAMP(6)"}
        types["TIMESTAMP WITH TIME ZONE"] = "TIMESTAMP(6) WITH TIME ZONE"
        self.execute(_create_table(name, rows, types), self.admin)
        casts = [f"CAST(cells[{i}] AS {type_})" for i, type_ in enumerate(_types(rows, types), start=1)]
        texts = [[None if x is None else _trino_text(x) for x in row] for row in _tuples(rows)]
        for start in range(0, len(texts), 2000):
            listed = json.dumps(texts[start : start + 2000]).replace("'", "''")
            self.execute(
                f"INSERT INTO {name} SELECT {', '.join(casts)} "
                f"FROM UNNEST(CAST(JSON '{listed}' AS ARRAY(ARRAY(VARCHAR)))) AS t (cells)",
                self.admin,
            )
        return self.database.table(name)

    def state(self):
        return self.execute("SHOW TABLES"), self.execute("SHOW SESSION")

    def close(self):
        self.connection.close()
        self.admin.close()


@pytest.fixture(params=ENGINES)
def site(request, tmp_path):
    """An empty database on each engine in turn."""
    writes = request.node.get_closest_marker("writes") is not None
    match request.param:
        case "duckdb":
            made = DuckDBSite(duckdb.connect())
        case "sqlite":
            made = SQLiteSite(sqlite3.connect(":memory:", check_same_thread=False))
        case "postgres":
            made = _postgres_site(request.getfixturevalue("postgres_url"))
        case "spark":
            made = SparkSite(request.getfixturevalue("spark"), tmp_path)
        case "spark_connect":
            made = SparkConnectSite(request.getfixturevalue("spark_connect_url"), tmp_path)
        case "clickhouse":
            made = ClickHouseSite(writes)
        case "mysql":
            made = MySQLSite(request.getfixturevalue("mysql_port"), writes)
        case "trino":
            made = TrinoSite(request.getfixturevalue("trino_port"), writes)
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


def _trino_text(value):
    return json.dumps(value) if isinstance(value, float) else str(value)  # as NaN and Infinity


def _types(rows, spelled):
    return [spelled.get(str(type_), str(type_)) for type_ in duckdb.from_arrow(rows).types]


def _create_table(name, rows, spelled=None, quote='"', form="{}"):
    """`spelled` has the engine's names for those of DuckDB's types that it lacks."""
    types = _types(rows, spelled or {"DOUBLE": "DOUBLE PRECISION", "FLOAT": "REAL"})
    columns = [
        f"{quote}{column.replace(quote, quote * 2)}{quote} {form.format(type_)}"
        for column, type_ in zip(rows.column_names, types, strict=True)
    ]
    return f"CREATE TABLE {name} ({', '.join(columns)})"
