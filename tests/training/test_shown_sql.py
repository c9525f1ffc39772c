"""The logged SQL can be read: it says what each statement is for, and is short."""

import re
from pathlib import Path

import pandas as pd
import pytest

import sqltree
from tests.support.tables import cart, file_text, mixed_table

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def test_a_small_tree_takes_few_lines_and_no_bit_packing(sent, tmp_path):
    pd.read_csv(PENGUINS).to_parquet(tmp_path / "penguins.parquet")
    cart(max_depth=2).fit(tmp_path / "penguins.parquet", target="species")
    assert sum(statement.count("\n") + 2 for statement in sent()) <= 500
    assert not sent(r"<<|>>|&")


@pytest.mark.parametrize("tree", [cart(max_depth=2, prune="cv", cv=2), sqltree.C45Classifier(max_depth=2)])
def test_each_statement_opens_with_its_purpose(sent, site, tree):
    table = site.load(
        "items", pytest.importorskip("pyarrow").table(mixed_table(0, rows=60)[["real", "level", "y"]])
    )
    tree.fit(table, target="y").evaluate(table)
    assert [text for text in sent() if not re.match(r"-- sqltree: [A-Z][^\n]+\.\n\w", text)] == []


@pytest.mark.parametrize("level", ["two  spaces " * 20, "line\n  break", "( SELECT"])
def test_laying_a_statement_out_changes_no_text(request, level):
    table = pd.DataFrame({level: [level, "other"] * 5, "y": [0, 1] * 5})
    plain = file_text(cart().fit(table, target="y"))
    request.getfixturevalue("sent")
    assert file_text(cart().fit(table, target="y")) == plain
