"""Each way from a table to a model. A contender runs in a process of its own, and times only its work."""

import hashlib
import resource
import sqlite3
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pandas as pd
from sklearn import metrics, tree

import sqltree
from benchmarks.tables import held_out
from sqltree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from sqltree.engines.base import Engine
from tests.support import servers

warnings.simplefilter("ignore", sqltree.SqltreeWarning)


@contextmanager
def measured():
    result, run = {"queries": 0}, Engine.run

    def counted(*args, **kwargs):
        result["queries"] += 1
        return run(*args, **kwargs)

    with mock.patch.object(Engine, "run", counted):
        start = time.perf_counter()
        yield result
        result["seconds"] = time.perf_counter() - start
    result["megabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def ours(path, learner="cart", memory_limit=None, scored=True, **parameters):
    kind = {"cart": DecisionTreeClassifier, "regression": DecisionTreeRegressor, "c45": C45Classifier}[
        learner
    ]
    with tempfile.TemporaryDirectory() as spill, measured() as result:
        config = {"memory_limit": memory_limit, "temp_directory": spill}
        source = duckdb.connect(config=config).read_parquet(path) if memory_limit else path
        fitted = kind(**parameters).fit(source, target="y")
    return result | _described(fitted) | {"score": scored and fitted.score(held_out(path))}


def lightgbm(path, learner="cart", max_depth=8):
    """One tree by squared error, which on a target of 0 and 1 ranks splits as Gini does."""
    import lightgbm

    settings = {"objective": "l2", "max_depth": max_depth, "num_leaves": 2**max_depth, "learning_rate": 1}
    settings |= {"min_data_in_leaf": 1, "force_col_wise": True, "verbose": -1}
    with measured() as result:
        X, y = _read(path)
        booster = lightgbm.train(settings, lightgbm.Dataset(X, y), num_boost_round=1)
    X, y = _read(held_out(path))
    predicted = booster.predict(X)
    score = metrics.r2_score(y, predicted) if learner == "regression" else np.mean((predicted > 0.5) == y)
    return result | {"leaves": booster.dump_model()["tree_info"][0]["num_leaves"], "score": score}


def scikit_learn(path):
    with measured() as result:
        X, y = _read(path)
        fitted = tree.DecisionTreeClassifier(max_depth=8, random_state=0).fit(X, y)
    return result | _described(fitted) | {"score": fitted.score(X, y)}


def small_fit(path, peer=False):
    """The mean of twenty fits on a data frame, after one to warm up, as in a grid search."""
    X, y = _read(path)
    fitted = (tree.DecisionTreeClassifier if peer else DecisionTreeClassifier)(max_depth=5).fit(X, y)
    with measured() as result:
        for _ in range(20):
            fitted.fit(X, y)
    means = {name: result[name] / 20 for name in ("seconds", "queries")}
    return result | means | _described(fitted) | {"score": fitted.score(X, y)}


def scoring(path, peer=False):
    """From the file to an array of predictions, with a tree of 250 leaves grown on its first rows."""
    X, y = duckdb.sql("FROM read_parquet($path) LIMIT 100000", params={"path": path}).df().pipe(_parted)
    kind = tree.DecisionTreeClassifier if peer else DecisionTreeClassifier
    fitted = kind(max_depth=None, max_leaf_nodes=250).fit(X, y)
    query = None if peer else f"SELECT {fitted.to_sql()} AS y FROM read_parquet($path)"
    with measured() as result:
        if peer:
            predicted = fitted.predict(pd.read_parquet(path, columns=list(X)))
        else:
            predicted = duckdb.connect().execute(query, {"path": path}).fetchnumpy()["y"]
    score = np.mean(predicted == pd.read_parquet(path, columns=["y"]).y)
    return result | _described(fitted) | {"score": score}


def in_engine(path, engine, pull=False):
    """Train where the rows are, or else pull them out for scikit-learn."""
    with _loaded(path, engine) as (connection, fetch), measured() as result:
        if pull:
            fitted = tree.DecisionTreeClassifier(max_depth=8, random_state=0).fit(*_parted(fetch()))
        else:
            fitted = DecisionTreeClassifier().fit(sqltree.connect(connection).table("facts"), target="y")
    return result | _described(fitted) | {"score": fitted.score(*_read(path))}


@contextmanager
def _loaded(path, engine):
    """A connection to a database with the table `facts`, and the quickest plain way to fetch that."""
    rows, everything = pd.read_parquet(path), "SELECT * FROM facts"
    if engine == "duckdb":
        connection = duckdb.connect()
        connection.from_df(rows).create("facts")
        yield connection, lambda: connection.sql(everything).df()
    elif engine == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            connection = sqlite3.connect(f"{folder}/facts.sqlite")
            rows.to_sql("facts", connection, index=False, chunksize=50_000)
            yield connection, lambda: pd.read_sql(everything, connection)
    elif engine == "postgres":
        import psycopg

        with servers.postgres_server() as url, psycopg.connect(url, autocommit=True) as connection:
            connection.execute(
                f"CREATE TABLE facts ({', '.join(f'{x} real' for x in rows.columns[:-1])}, y int)"
            )
            with connection.cursor().copy("COPY facts FROM STDIN (FORMAT csv)") as copy:
                copy.write(rows.to_csv(index=False, header=False))
            connection.execute("VACUUM ANALYZE facts")
            cursor = connection.cursor(binary=True)
            yield url, lambda: pd.DataFrame(cursor.execute(everything).fetchall(), columns=rows.columns)
    else:
        with_arrow = {"spark.sql.execution.arrow.pyspark.enabled": "true"}
        with servers.spark_session(with_arrow, megabytes=3072) as session:
            session.read.parquet(path).createTempView("facts")
            session.sql("SELECT y, COUNT(*) FROM facts GROUP BY y").collect()  # starts the executors
            yield session, lambda: session.sql(everything).toPandas()


def _described(fitted):
    """Give the number of leaves and, for sqltree, a digest of the model file."""
    figures = {"leaves": fitted.get_n_leaves()}
    if hasattr(fitted, "save"):
        with tempfile.TemporaryDirectory() as folder:
            fitted.save(file := Path(folder, "model.json"))
            figures["model"] = hashlib.sha256(file.read_bytes()).hexdigest()
    return figures


def _read(path):
    rows = pd.read_parquet(path)
    texts = [name for name, type_ in rows.dtypes.items() if pd.api.types.is_string_dtype(type_)]
    return _parted(rows.astype(dict.fromkeys(texts, "category")) if texts else rows)


def _parted(rows):
    y = rows.pop("y")
    return rows, y
