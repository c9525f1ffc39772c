"""examples/flights.py, on all 336,776 flights."""

import runpy
from pathlib import Path

import duckdb
import pytest

import sqltree

SCRIPT = Path(__file__).parents[2] / "examples" / "flights.py"


@pytest.mark.slow
def test_the_job_gives_a_small_tree_that_holds_on_later_months(tmp_path, capsys):
    runpy.run_path(SCRIPT)["main"](tmp_path)
    printed = capsys.readouterr().out
    assert "252,484 rows" in printed and "84,292 rows" in printed

    tree, scored = sqltree.load(tmp_path / "late.json"), tmp_path / "scored.parquet"
    assert 3 <= tree.get_n_leaves() <= 20
    assert tree.evaluate(scored).accuracy > 0.775  # calling every flight on time gets 0.755
    assert sqltree.load(tmp_path / "risk.json").evaluate(scored).auc > 0.65

    with duckdb.connect() as connection:
        connection.read_parquet(str(scored)).select("* EXCLUDE (prediction)").create_view("departures")
        exported = connection.sql((tmp_path / "late.sql").read_text(encoding="utf-8")).df()
    assert list(exported.prediction) == list(tree.predict(scored))
    assert "<svg" in (tmp_path / "late.svg").read_text(encoding="utf-8")
