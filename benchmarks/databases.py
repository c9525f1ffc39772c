"""Each engine with a table `facts` in it, and the quickest plain way to pull that table out."""

import io
import sqlite3
import tempfile
from contextlib import closing, contextmanager

import duckdb
import pandas as pd
import pyarrow.csv

from tests.support import servers

EVERYTHING = "SELECT * FROM facts"


def loaded(path, engine):
    """Give a context of a connection, and a function that fetches the table as a data frame."""
    return contextmanager(globals()[f"_{engine}"])(path)


def _duckdb(path):
    connection = duckdb.connect()
    connection.read_parquet(path).create("facts")
    yield connection, lambda: connection.sql(EVERYTHING).df()


def _sqlite(path):
    with tempfile.TemporaryDirectory() as folder:
        connection = sqlite3.connect(f"{folder}/facts.sqlite")
        pd.read_parquet(path).to_sql("facts", connection, index=False, chunksize=50_000)
        yield connection, lambda: pd.read_sql(EVERYTHING, connection)


def _postgres(path):
    import psycopg

    rows, text = pd.read_parquet(path), io.BytesIO()
    pyarrow.csv.write_csv(pyarrow.table(rows), text)
    with servers.postgres_server() as url, psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE TABLE facts ({', '.join(f'{x} real' for x in rows.columns[:-1])}, y int)")
        with connection.cursor().copy("COPY facts FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(text.getvalue())
        connection.execute("VACUUM ANALYZE facts")
        connection.execute("SET default_transaction_read_only = on")
        cursor = connection.cursor(binary=True)
        yield connection, lambda: pd.DataFrame(cursor.execute(EVERYTHING).fetchall(), columns=rows.columns)


def _clickhouse(path):
    import clickhouse_connect

    with closing(clickhouse_connect.get_client(dsn="chdb://memory")) as client:
        client.command(
            f"CREATE TABLE facts ENGINE = MergeTree ORDER BY tuple() AS SELECT * FROM file('{path}') "
            "SETTINGS schema_inference_make_columns_nullable = 0"
        )
        yield client, lambda: client.query_arrow(EVERYTHING).to_pandas()


def _spark(path):
    with servers.spark_session({"spark.sql.execution.arrow.pyspark.enabled": "true"}, 3072) as session:
        session.read.parquet(path).createTempView("facts")
        session.sql("SELECT y, COUNT(*) FROM facts GROUP BY y").collect()  # starts the executors
        yield session, lambda: session.sql(EVERYTHING).toPandas()
