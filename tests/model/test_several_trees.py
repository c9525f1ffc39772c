"""A model of several trees is refused, never cut to its first."""

import pickle
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import sqltree

FOLDER = Path(__file__).parent / "format_1"
ROWS = FOLDER / "answers.csv"

USES = {
    "tree": lambda tree: tree.model_.tree,
    "predict": lambda tree: tree.predict(ROWS),
    "predict_proba": lambda tree: tree.predict_proba(ROWS),
    "predict_table": lambda tree: tree.predict_table(ROWS),
    "apply": lambda tree: tree.apply(ROWS),
    "evaluate": lambda tree: tree.evaluate(pd.read_csv(ROWS, parse_dates=["opened"]).assign(tier="a")[:0]),
    "importances": lambda tree: tree.feature_importances_,
    "get_n_leaves": lambda tree: tree.get_n_leaves(),
    "to_sql": lambda tree: tree.to_sql(),
    "to_select": lambda tree: tree.to_select("t"),
    "to_dbt": lambda tree: tree.to_dbt(".", "scored", "rows"),
    "to_rules": lambda tree: tree.to_rules(),
    "to_text": lambda tree: tree.to_text(),
    "plot": lambda tree: tree.plot("tree.svg"),
    "save": lambda tree: tree.save("tree.json"),
    "pickle": lambda tree: pickle.loads(pickle.dumps(tree)),
}


@pytest.mark.parametrize("use", USES)
def test_two_trees_are_refused(use, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dbt_project.yml").write_text("name: shop\n")
    tree = sqltree.load(FOLDER / "cart.json")
    tree.model_ = replace(tree.model_, trees=tree.model_.trees * 2)
    with pytest.raises(sqltree.SqltreeError, match="holds 2 trees"):
        USES[use](tree)
    assert [path.name for path in tmp_path.iterdir()] == ["dbt_project.yml"]
