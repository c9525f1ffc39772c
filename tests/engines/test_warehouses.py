"""What is particular to the clients of ClickHouse, MySQL, Trino and Spark Connect."""

import os
import signal
import subprocess
import sys
import threading
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

import sqltree
from sqltree import DecisionTreeClassifier
from sqltree.sql.build import select, user_column
from tests.support.sites import on
from tests.support.statements import before_statement

ROWS = pa.table({"x": range(60), "y": [i % 7 == 0 or i > 30 for i in range(60)]})
pytestmark = pytest.mark.filterwarnings("ignore:.*sign of a leak")

CLIENTS = ("clickhouse", "mysql", "trino", "spark_connect")


def splits(source):
    tree = DecisionTreeClassifier(max_depth=2).fit(source, target="y")
    return [(node.split, node.value) for node in tree.model_.tree.nodes]


def kinds(table):
    return [column.kind for column in table.columns]


@on(*CLIENTS, "spark")
def test_doubles_come_back_exactly(site):
    numbers = [0.1 + 0.2, 2.0**53 - 1, 1e-300, -1.7976931348623157e308, None]
    table = site.load("items", pa.table({"x": numbers}))
    query = select(table.relation, user_column("x"))
    found = table.engine.fetch_numbers(query, "Test.")
    np.testing.assert_array_equal(np.sort(found[:, 0]), np.sort(np.array(numbers, dtype=float)))
    assert {x for (x,) in table.engine.fetch(query, "Test.")} == set(numbers)
    assert table.engine.fetch_numbers(query.limit(0), "Test.").shape == (0, 1)


@on(*CLIENTS)
def test_no_text_is_taken_for_a_parameter_or_a_command(site):
    text = "%s 5%% %(a)s ? :x {y} {z:UInt8} INSERT INTO t"
    assert site.database.query(f"SELECT '{text}' AS t").to_pandas()["t"].tolist() == [text]


@on("clickhouse", "mysql", "trino")
def test_a_url_opens_the_database_and_its_role_may_only_select(site):
    table = site.load("items", ROWS)
    with pytest.raises(sqltree.SqltreeError, match=r"(?i)denied|readonly"):
        table.create_table("copied")
    with sqltree.connect(site.url) as database:
        assert splits(database.table("items")) == splits(ROWS)


@on("clickhouse")
def test_clickhouse_types(site):
    table = site.database.query(
        "SELECT toLowCardinality(toNullable('a')) AS a, CAST('b' AS Enum8('b' = 1)) AS b, toUInt64(1) AS c, "
        "toDateTime('2024-02-01 09:00:00', 'Asia/Tokyo') AS d, toDateTime('2024-02-01 09:00:00') AS e, "
        "toDecimal64(1.25, 2) AS f, [1] AS g"
    )
    assert kinds(table) == ["text", "text", "integer", "timestamptz", "timestamp", "decimal", None]
    times = [datetime(2024, 2, 1, tzinfo=UTC), datetime(2024, 2, 1, 9)]
    assert table.to_pandas().iloc[0, :6].tolist() == ["a", "b", 1, *times, 1.25]


@on("clickhouse")
def test_a_client_that_cuts_results_short_is_refused(site):
    site.connection.query_limit = 100
    with pytest.raises(sqltree.SqltreeError, match="query_limit=0"):
        sqltree.connect(site.connection)


@on("mysql")
def test_mysql_types(site):
    site.admin.query("CREATE TABLE odd (a BLOB, b ENUM('x'), c JSON, d YEAR, e TINYINT, f BOOLEAN)")
    site.admin.query("INSERT INTO odd VALUES ('a', 'x', '1', 2024, 5, 5)")
    table = site.database.table("odd")
    assert kinds(table) == [None, "text", None, "integer", "integer", "boolean"]
    with pytest.raises(sqltree.SqltreeError, match="boolean column holds 5"):
        table.to_pandas()


@on("mysql")
def test_a_fit_sees_one_snapshot(site):
    table = site.load("items", ROWS)
    with before_statement(4, lambda: site.admin.query("DELETE FROM items WHERE x > 40")):
        found = splits(table)
    assert found == splits(ROWS)
    assert splits(table) == splits(ROWS[:41])


@pytest.mark.writes
@on("mysql")
def test_without_autocommit_no_transaction_is_left_open_and_none_is_ended(site):
    site.connection.autocommit(False)
    table = site.load("items", ROWS)
    assert splits(table.create_table("copied")) == splits(ROWS)
    assert site.execute("SELECT trx_id FROM information_schema.INNODB_TRX", site.admin) == []
    site.execute("DELETE FROM items")
    with pytest.raises(sqltree.SqltreeError, match="open transaction"):
        table.create_view("shown")
    site.connection.rollback()
    assert len(table.to_pandas()) == len(ROWS)


@on("trino")
def test_ctrl_c_cancels_the_query_on_the_server(site):
    threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        site.database.engine.run(site.slow_query, "Be slow.")
    history = "SELECT error_code FROM system.runtime.queries WHERE query LIKE '-- sqltree: Be slow%'"
    assert site.execute(history) == [("USER_CANCELED",)]


@on("spark_connect")
def test_spark_may_refuse_a_setting(site, monkeypatch):
    monkeypatch.setattr("sqltree.engines.spark._INFERS_FILTERS", "spark.sql.warehouse.dir")  # it is static
    assert splits(site.load("items", ROWS)) == splits(ROWS)


def test_spark_connect_needs_no_py4j(spark_connect_url):
    """pyspark-client is PySpark without its `core`, and without py4j."""
    script = (
        "import sys; sys.modules['py4j'] = sys.modules['pyspark.core'] = None; import sqltree\n"
        "rows = sqltree.connect(sys.argv[1]).query('SELECT id AS x, id > 20 AS y FROM range(50)')\n"
        "print(sqltree.DecisionTreeClassifier().fit(rows, target='y').get_n_leaves())"
    )
    command = [sys.executable, "-c", script, spark_connect_url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert done.stdout == "2\n", done.stderr
