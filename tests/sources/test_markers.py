"""What marked a gap in training is missing wherever the model scores."""

import sqlite3
from datetime import date

import duckdb
import numpy as np
import pandas as pd
import pytest

import sqltree
from sqltree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from sqltree.dialects import DIALECTS
from tests.support.command import run_command

pytestmark = pytest.mark.filterwarnings("error::sqltree.SqltreeWarning")


def test_a_saved_model_knows_the_marker_without_the_flag(tmp_path):
    rows, model = tmp_path / "rows.csv", tmp_path / "tree.json"
    rows.write_text("x,y\n1,a\n2,a\n8,b\n9,b\n-999,b\n-999.0,b\nunknown,b\n3,-999\n")
    flags = ["--na-value", "-999", "--na-value", "unknown"]
    assert run_command(["fit", rows, "--target", "y", *flags, "-o", model]).status == 0
    scored = run_command(["predict", model, rows]).stdout.split()[1:]
    assert [line[-1] for line in scored] == list("aabbbbba")
    assert "Left out 1 row" in run_command(["evaluate", model, rows]).stderr
    tree = sqltree.load(model)
    assert tree.get_n_leaves() == 2
    frame = pd.DataFrame({"x": [-999, -998, 1], "y": ["b", "a", "-999"]})
    assert tree.predict(frame).tolist() == ["b", "a", "a"]
    with pytest.warns(sqltree.SqltreeWarning, match="Left out 1 row"):
        assert tree.score(frame) == 1
    assert tree.drift(frame).features["missing"].tolist() == [1 / 3]
    assert duckdb.sql(tree.to_select("frame")).df()["prediction"].tolist() == ["b", "a", "a"]
    for dialect in DIALECTS:
        assert "999" in tree.to_sql(dialect, fold_names=False)


@pytest.mark.slow
@pytest.mark.parametrize("marker", [-999, 3, 999])
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(missing="surrogate"),
        DecisionTreeClassifier(categorical_features="all"),
        DecisionTreeRegressor(),
        C45Classifier(prune=None),
    ],
    ids=repr,
)
def test_a_marker_goes_where_null_goes(estimator, marker, tmp_path):
    random = np.random.default_rng(0)
    gappy = pd.DataFrame(random.choice([0, 1, 2, 4, 5, 6], (80, 3)), columns=["n", "x", "t"])
    gappy = gappy.assign(x=gappy["x"] + 0.5, t="t" + gappy["t"].astype(str)).convert_dtypes()
    gappy = gappy.mask(random.random(gappy.shape) < 0.25)
    marked = gappy.fillna({"n": marker, "x": marker, "t": str(marker)})
    y = (gappy.isna().sum(axis="columns") + (random.random(80) < 0.2)) % 2
    marked.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    tree = estimator.fit(sqltree.connect().read(tmp_path / "rows.csv", na_value=marker), target="y")
    leaves, expected = tree.apply(gappy).tolist(), tree.predict(gappy).tolist()
    assert (tree.apply(marked).tolist(), tree.predict(marked).tolist()) == (leaves, expected)
    connection = sqlite3.connect(":memory:")
    marked.to_sql("marked", connection)
    found = connection.execute(f"SELECT {tree.to_sql('sqlite')} FROM marked").fetchall()
    assert [x for (x,) in found] == expected
    if not isinstance(tree, C45Classifier):  # whose rules cover no row that is spread
        rules = tree.to_rules("sqlite")
        for leaf, predicate in zip(rules["leaf"], rules["rule"], strict=True):
            [(count,)] = connection.execute(f"SELECT COUNT(*) FROM marked WHERE {predicate}")
            assert count == leaves.count(leaf)


@pytest.mark.parametrize(
    ("cells", "marker", "value"),
    [
        (["1,5", "2,5", "8,5"], "-9,9", -9.9),
        (["13/01/2020", "14/01/2020", "28/01/2020"], "01/01/1900", date(1900, 1, 1)),
        (["2020-01-13", "2020-01-14", "2020-01-28"], "1900-01-01", date(1900, 1, 1)),
    ],
)
def test_a_marker_is_read_as_its_column_is(cells, marker, value, tmp_path):
    lines = [f"{x};{y}\n" for x, y in zip([*cells, marker], "aabb", strict=True)]
    (tmp_path / "rows.csv").write_text("x;y\n" + "".join(lines))
    rows = sqltree.connect().read(tmp_path / "rows.csv", na_value=marker)
    assert DecisionTreeClassifier().fit(rows, target="y").predict(pd.DataFrame({"x": [value]})) == ["b"]


@pytest.mark.parametrize("ensemble", ["RandomForestClassifier", "GradientBoostingRegressor"])
def test_an_ensemble_knows_the_marker(ensemble, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n" + "1,0\n2,0\n8,1\n-999,1\n" * 30)
    rows = sqltree.connect().read(tmp_path / "rows.csv", na_value=-999)
    model = getattr(sqltree, ensemble)(n_estimators=3).fit(rows, target="y")
    frame = pd.DataFrame({"x": [-999, None, -998, 1]})
    marked, null, below, _ = model.predict(frame).tolist()
    assert marked == null != below
