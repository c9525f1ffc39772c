"""Real servers for the tests, started once a run on the loopback interface."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

# On tiny tables, three JVMs would spend most of their time in the optimizing compiler.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
FOR_FEW_ROWS = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.executor.extraJavaOptions": QUICK_JVM,
}
START_SECONDS = 300  # the longest wait for a server


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture(scope="session")
def postgres_url():
    with postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def spark():
    """A classic session. Its JVM serves Spark Connect too, which spares starting another."""
    serving = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(free_port()),
    }
    with spark_session(FOR_FEW_ROWS | serving) as session:
        yield session


@pytest.fixture(scope="session")
def spark_connect_url(spark):
    return f"sc://127.0.0.1:{spark.conf.get('spark.connect.grpc.binding.port')}"


@pytest.fixture(scope="session")
def mysql_port():
    with mysql_server() as port:
        yield port


@pytest.fixture(scope="session")
def trino_port():
    with trino_server() as port:
        yield port


@contextmanager
def postgres_server():
    """The URL of a PostgreSQL server's `postgres` database, as its superuser."""
    pytest.importorskip("psycopg", reason="psycopg is not installed")
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(initdb).resolve().parent, free_port()
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory(prefix="postgres_") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", folder, *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "-N")
        run("pg_ctl", "-l", f"{folder}/log", "-w", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "start")
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def spark_session(settings, megabytes=1024):
    """A SparkSession with two executors, each in its own process."""
    sql = pytest.importorskip("pyspark.sql", reason="pyspark is not installed")
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    home = Path(sql.__file__).parent.parent
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, SPARK_HOME=str(home))
    with tempfile.TemporaryDirectory(prefix="spark_", ignore_cleanup_errors=True) as folder:
        session = (
            sql.SparkSession.builder.master(f"local-cluster[2,1,{megabytes}]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.sql.shuffle.partitions", "2")
            .config("spark.executor.memory", f"{megabytes}m")
            .config("spark.sql.warehouse.dir", folder)
            .config(map=settings)
            .getOrCreate()
        )
        try:
            yield session
        finally:
            session.stop()


@contextmanager
def mysql_server():
    """The port of a MySQL server, where `root` has no password."""
    pymysql = pytest.importorskip("pymysql", reason="pymysql is not installed")
    program, port = os.environ.get("SQLTREE_MYSQLD") or shutil.which("mysqld"), free_port()
    if not program:
        pytest.skip("MySQL is not installed: put mysqld on PATH, or name it in SQLTREE_MYSQLD")
    with tempfile.TemporaryDirectory(prefix="mysql_") as folder:
        command = [program, "--no-defaults", f"--datadir={folder}/data", f"--log-error={folder}/log"]
        command += ["--skip-log-bin", "--innodb-flush-log-at-trx-commit=0"]
        command += ["--user=root"] if os.geteuid() == 0 else []
        subprocess.run([*command, "--initialize-insecure"], check=True, timeout=START_SECONDS)
        command += [f"--socket={folder}/socket", "--bind-address=127.0.0.1", f"--port={port}", "--mysqlx=OFF"]
        with _serving(command, lambda: mysql_admin(port, "ready").close(), pymysql.Error):
            yield port


def mysql_admin(port, database):
    """Connect as `root` to a database that is made anew."""
    import pymysql

    connection = pymysql.connect(host="127.0.0.1", port=port, user="root", autocommit=True)
    connection.query(f"DROP DATABASE IF EXISTS {database}")
    connection.query(f"CREATE DATABASE {database}")
    connection.select_db(database)
    return connection


@contextmanager
def trino_server():
    """The port of a Trino server with the catalog `memory`, which only `admin` may write to."""
    trino = pytest.importorskip("trino", reason="trino is not installed")
    if "SQLTREE_TRINO" not in os.environ:
        pytest.skip("Trino is not installed: name its trino-server in SQLTREE_TRINO")
    program, port = Path(os.environ["SQLTREE_TRINO"]), free_port()
    rules = {"catalogs": [{"user": "admin", "allow": "all"}, {"allow": "read-only"}]}

    def try_a_table():
        with trino_connection(port, "admin", "default") as connection:
            connection.cursor().execute("CREATE TABLE IF NOT EXISTS ready AS SELECT 1 AS one").fetchall()
            # It can make a table some seconds before it has a node that can scan one.
            connection.cursor().execute("SELECT one FROM ready").fetchall()

    with tempfile.TemporaryDirectory(prefix="trino_", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "plugins").mkdir()
        (folder / "plugins/memory").symlink_to(program.parent.parent / "opt/trino-server/plugin/memory")
        (folder / "etc/catalog").mkdir(parents=True)
        for file, settings in {
            "config.properties": f"coordinator=true http-server.http.port={port} "
            f"discovery.uri=http://127.0.0.1:{port} plugin.dir={folder}/plugins",
            "node.properties": "node.environment=test node.bind-ip=127.0.0.1 node.internal-address=127.0.0.1",
            "jvm.config": f"-Xmx2G {QUICK_JVM}",
            "catalog/memory.properties": "connector.name=memory",
            "access-control.properties": f"access-control.name=file security.config-file={folder}/etc/rules",
            "rules": json.dumps(rules),
        }.items():
            (folder / "etc" / file).write_text(settings.replace(" ", "\n"))
        command = ["bash", program, "run", "--etc-dir", folder / "etc", "--data-dir", folder / "data"]
        path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
        errors = (trino.exceptions.Error, trino.exceptions.HttpError)
        with _serving(command, try_a_table, *errors, env={**os.environ, "PATH": path}):
            yield port


def trino_connection(port, user, schema):
    import trino

    where = {"host": "127.0.0.1", "port": port, "catalog": "memory", "schema": schema}
    return trino.dbapi.connect(**where, user=user, legacy_prepared_statements=False)


@contextmanager
def _serving(command, try_it, *errors, **options):
    """Run a server during the block, which starts once `try_it` raises none of the `errors`."""
    server = subprocess.Popen(command, start_new_session=True, **options)
    try:
        deadline = time.monotonic() + START_SECONDS
        while True:
            assert server.poll() is None, f"{command} stopped"
            assert time.monotonic() < deadline, f"{command} did not start"
            with suppress(*errors):
                try_it()
                break
            time.sleep(0.5)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait(timeout=60)
