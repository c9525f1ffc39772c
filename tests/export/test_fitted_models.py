"""Every way to score a really fitted model gives one answer, which follows its event and its cut-off."""

import io

import duckdb
import numpy as np
import pandas as pd
import pytest

import sqltree
from sqltree.errors import ParameterError, SqltreeWarning
from tests.support.command import run_command
from tests.support.dbt import project, rendered

pytestmark = pytest.mark.usefixtures("no_profile_of_the_user")

SMALL = {"n_estimators": 4, "max_depth": 3}
CLASSIFIERS = {
    "tree": (sqltree.DecisionTreeClassifier, {"max_depth": 3}),
    "forest": (sqltree.RandomForestClassifier, SMALL),
    "boosting": (sqltree.GradientBoostingClassifier, SMALL | {"learning_rate": 0.5}),
}


@pytest.fixture(scope="module")
def loans():
    """Loans of which a few go bad: more often with a high debt, but never most of any large group."""
    rng = np.random.default_rng(0)
    debt, job = rng.integers(0, 8, 1_500).astype(float), rng.choice(["fixed", "part", None], 1_500)
    is_bad = rng.random(1_500) < 0.02 + 0.03 * debt
    status = np.where(is_bad, "bad", "good")
    outcome = np.where(~is_bad & (rng.random(1_500) < 0.2 + 0.5 * (job == "part")), "late", status)
    return pd.DataFrame({"debt": debt, "job": job, "status": status, "outcome": outcome})


@pytest.mark.slow
@pytest.mark.parametrize("target", ["status", "outcome"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_export_follows_the_event_and_the_cut_off(loans, name, target, tmp_path):
    estimator, parameters = CLASSIFIERS[name]
    model = estimator(positive_class="bad", decision_threshold=0.15, **parameters)
    model.fit(loans, target=target, features=["debt", "job"])
    shares = model.predict_proba(loans)
    expected = np.where(
        shares[:, 0] >= 0.15, "bad", model.classes_[1:][shares[:, 1:].argmax(axis=1)]
    ).tolist()
    assert model.predict(loans).tolist() == expected
    assert set(expected) == set(model.classes_)

    macros, select, _, probes, drift = model.to_dbt(
        project(tmp_path, {"type": "duckdb"}), "risk", "loans", probabilities=True, max_psi=1e-6
    )
    model.save(tmp_path / "model.json")
    loans.to_parquet(tmp_path / "loans.parquet")
    printed = run_command(["predict", tmp_path / "model.json", tmp_path / "loans.parquet", "--probabilities"])
    with duckdb.connect() as connection:
        connection.register("loans", loans)

        def of_dbt(file):
            return connection.sql(rendered(file, macros.read_text(), "duckdb", loans="loans", risk="risk"))

        of_dbt(select).create("risk")
        assert of_dbt(probes).fetchall() == of_dbt(drift).fetchall() == []
        event = model.to_sql(output="probability")
        tables = [
            connection.table("risk").df(),
            connection.sql(
                f"SELECT {model.to_sql()} AS prediction, {event} AS probability_bad FROM loans"
            ).df(),
            connection.sql(model.to_select("loans", probabilities=True)).df(),
            model.predict_table(loans, probabilities=True).to_pandas(),
            pd.read_csv(io.StringIO(printed.stdout)),
        ]
    for table in tables:
        assert table.prediction.tolist() == expected
        assert table.probability_bad.to_numpy() == pytest.approx(shares[:, 0], rel=1e-12)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_exporting_one_label_for_every_row_points_to_the_probability_and_the_cut_off(
    loans, name, tmp_path, recwarn
):
    estimator, parameters = CLASSIFIERS[name]
    model = estimator(**parameters | {"max_depth": 1}).fit(loans, target="status", features=["debt"])
    folder = project(tmp_path, {"type": "duckdb"})
    exports = {
        'output="probability"': model.to_sql,
        "probabilities=True": lambda **options: model.to_select("loans", **options),
        "probabilities=True,": lambda **options: model.to_dbt(folder, "risk", "loans", **options),
    }
    for remedy, export in exports.items():
        with pytest.warns(SqltreeWarning, match=f"predicts good for every row.*{remedy}.*decision_threshold"):
            export()
    recwarn.clear()
    model.to_sql(output="probability")
    model.to_dbt(folder, "risk", "loans", probabilities=True)
    assert not recwarn


def test_scored_rows_can_stay_in_the_users_duckdb(loans):
    tree = sqltree.DecisionTreeRegressor(max_depth=2).fit(loans, target="debt")
    with duckdb.connect() as connection:
        connection.from_df(loans).create("loans")
        for source in (connection.table("loans"), sqltree.connect(connection).table("loans")):
            scored = tree.predict_table(source)
            relation = scored.to_duckdb()
            assert [column.name for column in scored.columns] == relation.columns
            connection.execute("CREATE OR REPLACE TABLE scored AS SELECT * FROM relation")
            assert connection.table("scored").df().prediction.tolist() == tree.predict(loans).tolist()
    with pytest.raises(ParameterError, match="not on a DuckDB connection of yours"):
        tree.predict_table(loans).to_duckdb()
