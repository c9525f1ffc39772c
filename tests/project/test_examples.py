"""The jobs in examples/, on their whole tables."""

import runpy
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import sqltree

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.slow
def test_the_flights_job_gives_a_small_tree_that_holds_on_later_months(tmp_path, capsys):
    runpy.run_path(EXAMPLES / "flights.py")["main"](tmp_path)
    printed = capsys.readouterr().out
    assert "252,484 rows" in printed and "84,292 rows" in printed

    tree, scored = sqltree.load(tmp_path / "late.json"), tmp_path / "scored.parquet"
    assert 3 <= tree.get_n_leaves() <= 20
    evaluation = tree.evaluate(scored)
    assert evaluation.accuracy > 0.775  # calling every flight on time gets 0.755
    assert evaluation.auc > 0.65

    with duckdb.connect() as connection:
        connection.read_parquet(str(scored)).select("* EXCLUDE (prediction)").create_view("departures")
        exported = connection.sql((tmp_path / "late.sql").read_text(encoding="utf-8")).df()
    assert list(exported.prediction) == list(tree.predict(scored))
    assert "<svg" in (tmp_path / "late.svg").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_credit_job_gives_a_small_monotone_tree_that_finds_the_rare_class(tmp_path):
    job = runpy.run_path(EXAMPLES / "credit_risk.py")
    job["main"](tmp_path)
    tree, loans = (
        sqltree.load(tmp_path / "credit_risk.json"),
        pd.read_parquet(tmp_path / "scored_loans.parquet"),
    )
    evaluation = tree.evaluate(loans)
    assert 3 <= tree.get_n_leaves() <= 10
    assert evaluation.auc > 0.7 and loans.outcome.eq("bad").mean() < 0.06
    assert list(loans.prediction == "bad") == list(loans.probability_bad >= job["CUT_OFF"])

    regraded = pd.concat(loans.head(50).assign(sub_grade=grade) for grade in job["GRADES"])
    risks = pd.DataFrame(tree.predict_proba(regraded)[:, 0].reshape(-1, 50))
    assert (risks.diff().dropna() >= 0).all(axis=None) and (risks.iloc[-1] > risks.iloc[0]).all()
    assert "PSI" in (tmp_path / "credit_risk.html").read_text(encoding="utf-8")
