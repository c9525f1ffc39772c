"""Inputs that break other tree tools, from training through to the exported SQL."""

import datetime as dt
import math
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqltree
from sqltree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from tests.support.comparing import impurity
from tests.support.tables import mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::sqltree.SqltreeWarning")

EXACT_AND_BINNED = pytest.mark.parametrize("max_bins", [None, 255, 4])


def answers(tree, rows, **options):
    """What the exported SQL gives, checked against `predict`."""
    found = [
        answer for (answer,) in duckdb.connect().from_arrow(rows).select(tree.to_sql(**options)).fetchall()
    ]
    if not options:
        assert found == tree.predict(rows).tolist()
    return found


def column(values, type_=None, **others):
    return pa.table({"x": pa.array(values, type_), **others})


def threshold(tree):
    return tree.model_.tree.nodes[0].split.test.value


def splits(tree):
    return [node.split for node in tree.model_.tree.nodes]


@EXACT_AND_BINNED
@pytest.mark.parametrize(
    "tree", [DecisionTreeClassifier(), DecisionTreeClassifier(cp=0), C45Classifier(min_cases=1)]
)
@pytest.mark.parametrize(
    "x",
    [
        pa.array([0.1, 0.2, 0.3, 0.4], pa.float32()),
        pa.array([0.1, 0.2, 0.3, 0.4]),
        pa.array([Decimal(n) / 10 for n in range(1, 5)], pa.decimal128(4, 1)),
        pa.array([Decimal(10**25) + Decimal(n) / 100 for n in range(4)], pa.decimal128(38, 2)),
        pa.array([20180130, 20180131, 20180132, 20180133]),
        pa.array([0, 2**53, 2**53 + 1, 2**63 - 1]),
        pa.array([-math.inf, -1e300, 1e300, math.inf]),
        pa.array([1e-300, 2e-300, 3e-300, 4e-300]),
        pa.array([dt.date(1969, 12, 30), dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date.max]),
        pa.array([dt.datetime(2024, 5, 1, 12, 0, 0, n) for n in range(4)]),
        pa.array([dt.datetime(2024, 5, 1, n, tzinfo=dt.UTC) for n in range(4)]),
    ],
    ids=lambda x: f"{x.type} to {x[3]}",
)
def test_neighbouring_values_are_told_apart(x, tree, max_bins):
    rows = column(x, y=list("aabb"))
    assert answers(tree.set_params(max_bins=max_bins).fit(rows, target="y"), rows) == list("aabb")


@EXACT_AND_BINNED
@pytest.mark.parametrize(
    "x", [[1.0, math.nextafter(1, 2), math.nextafter(1, 2) + 2**-52], [-math.inf, 0, math.inf]]
)
def test_adjacent_doubles_and_infinities(x, max_bins):
    rows = column(x, y=list("abc"))
    assert answers(DecisionTreeClassifier(max_bins=max_bins).fit(rows, target="y"), rows) == list("abc")


@EXACT_AND_BINNED
@pytest.mark.parametrize("type_", [pa.float32(), pa.float64()])
def test_a_threshold_is_short(type_, max_bins):
    tree = DecisionTreeClassifier(max_bins=max_bins).fit(
        column([0.40, 0.42], type_, y=list("ab")), target="y"
    )
    assert repr(threshold(tree)) == "0.41"


def test_a_threshold_on_time_is_a_round_time():
    days = column([dt.date(2024, 1, 1), dt.date(2024, 1, 5)], y=list("ab"))
    assert DecisionTreeClassifier().fit(days, target="y").to_rules().rule[0] == "\"x\" < DATE '2024-01-04'"
    moments = column([dt.datetime(2024, 1, 1, 23, 41, 7), dt.datetime(2024, 1, 2, 3, 2, 1)], y=list("ab"))
    assert threshold(DecisionTreeClassifier().fit(moments, target="y")) == dt.datetime(2024, 1, 2)


def test_leaf_means_keep_every_digit_beside_huge_ones():
    rows = column([1, 1, 1, 2, 2], y=[0, 0, 1, 1e15, 1e15 + 1])
    assert answers(DecisionTreeRegressor().fit(rows, target="y"), rows) == [1 / 3] * 3 + [1e15 + 0.5] * 2


@EXACT_AND_BINNED
@pytest.mark.parametrize("label", "ab")
@pytest.mark.parametrize("gap", [None, math.nan])
def test_missing_values_take_the_learned_side(gap, label, max_bins, tmp_path):
    rows = column([1.0, 2, 8, 9, gap, gap], y=[*"aabb", label, label])
    pq.write_table(rows, tmp_path / "rows.parquet")
    tree = DecisionTreeClassifier(max_bins=max_bins).fit(tmp_path / "rows.parquet", target="y")
    assert tree.get_n_leaves() == 2
    assert answers(tree, rows) == [*"aabb", label, label]


@EXACT_AND_BINNED
@pytest.mark.parametrize("known", [5, "five"])
def test_a_split_on_being_missing(known, max_bins):
    rows = column([known, known, None, None], y=list("aabb"))
    tree = DecisionTreeClassifier(max_bins=max_bins).fit(rows, target="y")
    assert tree.to_rules().rule[1] == '"x" IS NULL'
    assert answers(tree, rows) == list("aabb")


COLOURS = column(["red"] * 6 + ["blue"] * 4, y=["yes"] * 6 + ["no"] * 4)


@pytest.mark.parametrize("tree", [C45Classifier(), ID3Classifier()])
def test_a_missing_or_new_level_gets_the_mix_of_the_branches(tree):
    rows = column([None, "green"])
    tree.fit(COLOURS, target="y")
    assert answers(tree, rows, output="probability", label="yes") == pytest.approx([0.6, 0.6])
    assert answers(tree, rows) == ["yes", "yes"]


@pytest.mark.parametrize("options", [{}, {"missing": "surrogate"}, {"categorical_split": "one_vs_rest"}])
def test_a_new_level_goes_as_a_missing_value(options):
    gaps = pa.concat_tables([COLOURS, column([None], pa.string(), y=["no"])])
    new, missing = answers(DecisionTreeClassifier(**options).fit(gaps, target="y"), column(["green", None]))
    assert new == missing == ("yes" if "missing" in options else "no")


def test_a_thousand_levels_get_the_optimal_subset():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 1000, 20_000)
    rows = pd.DataFrame({"x": level.astype(str), "y": rng.random(len(level)) < rng.random(1000)[level]})
    tree = DecisionTreeClassifier(max_depth=1).fit(rows, target="y").model_.tree
    ranked = rows.groupby("x").y.agg(["mean", "sum", "size"]).sort_values("mean")
    left, right = ranked.cumsum()[:-1], ranked.sum() - ranked.cumsum()[:-1]
    best = sum(2 * side["sum"] * (1 - side["sum"] / side["size"]) for side in (left, right)).min()
    assert sum(leaf.weight * leaf.impurity for leaf in tree.nodes[1:]) == pytest.approx(best)


def test_many_levels_and_five_classes_are_sorted_out():
    level = np.arange(92 * 20) % 92
    rows = column(level.astype(str), y=level % 5)
    tree = DecisionTreeClassifier().fit(rows, target="y")
    assert (tree.get_n_leaves(), answers(tree, rows)) == (5, list(level % 5))


LEVELS = ["O'Neil", "a\\b", "{{ x }}", "${y}", "100%", "NULL", "", "a\nb", "雨", "a", "A", "a "]


@pytest.mark.parametrize(
    "levels", [LEVELS, LEVELS + [f"more {n}" for n in range(9)]], ids=["compared", "joined"]
)
@pytest.mark.parametrize("tree", [DecisionTreeClassifier(max_depth=None), C45Classifier(), ID3Classifier()])
def test_awkward_levels_stay_apart_as_features_and_as_classes(tree, levels):
    rows = column(levels * 3, y=levels[::-1] * 3)
    assert answers(tree.fit(rows, target="y"), rows) == levels[::-1] * 3


@EXACT_AND_BINNED
def test_awkward_names_clash_with_nothing(max_bins):
    names = [
        "order",
        "unit price",
        'a"b',
        "a.b",
        "色泽",
        "node",
        "count",
        "prediction",
        "s",
        "slot",
        "w",
        "k0",
        "y",
    ]
    rows = pa.table({name: np.eye(len(names))[n] for n, name in enumerate(names)} | {"label": names})
    tree = DecisionTreeClassifier(max_depth=None, max_bins=max_bins).fit(rows, target="label")
    assert answers(tree, rows) == names


@pytest.mark.slow
def test_a_chain_two_hundred_deep(tmp_path):
    rows = column(range(201), y=[n % 2 for n in range(201)])
    DecisionTreeClassifier(max_depth=None, cp=-1).fit(rows, target="y").save(tmp_path / "chain.json")
    tree = sqltree.load(tmp_path / "chain.json")
    assert tree.get_depth() == 200
    assert answers(tree, rows) == rows["y"].to_pylist()


@pytest.mark.slow
def test_two_thousand_leaves():
    rows = column(range(2000), y=[float(n) for n in range(2000)])
    tree = DecisionTreeRegressor(max_depth=None).fit(rows, target="y")
    assert answers(tree, rows) == rows["y"].to_pylist()


@pytest.mark.parametrize("tree", [DecisionTreeClassifier(), C45Classifier(), ID3Classifier()])
def test_a_tied_leaf_takes_the_first_class(tree):
    rows = column(["same"] * 4, y=list("baba"))
    assert answers(tree.fit(rows, target="y"), rows) == ["a"] * 4


@pytest.mark.parametrize(
    ("tree", "classes", "gaps"),
    [
        (DecisionTreeClassifier(max_depth=5), 3, 0.1),
        (DecisionTreeRegressor(max_depth=4), 0, 0.1),
        (DecisionTreeClassifier(max_depth=4, missing="surrogate", cp=0.01), 2, 0.1),
        (C45Classifier(), 3, 0.1),
        (ID3Classifier(categorical_features="all", max_depth=3), 2, 0),
    ],
)
@pytest.mark.slow
def test_whole_weights_are_repeated_rows(tree, classes, gaps):
    rows = mixed_table(0, rows=150, classes=classes, gaps=gaps)
    rows = rows if gaps else rows.drop(columns=["real", "moment"])
    weights = np.random.default_rng(0).integers(0, 4, len(rows))
    weighted = tree.fit(rows, target="y", sample_weight=weights).model_.tree
    repeated = tree.fit(rows.loc[rows.index.repeat(weights)], target="y").model_.tree
    assert [node.split for node in weighted.nodes] == [node.split for node in repeated.nodes]
    np.testing.assert_allclose(
        [n.value for n in weighted.nodes], [n.value for n in repeated.nodes], atol=1e-9
    )


def test_siblings_with_one_label_are_both_kept():
    rows = column([1] * 4 + [2] * 4, y=list("aaaaaaab"))
    tree = DecisionTreeClassifier().fit(rows, target="y")
    assert answers(tree, rows, output="probability", label="b") == [0] * 4 + [0.25] * 4


@pytest.mark.parametrize("change", [lambda y: y * 1e-9, lambda y: y + 1e9, lambda y: y * 1e80])
def test_the_scale_of_a_target_changes_no_split(change):
    rows = mixed_table(1, classes=0)
    tree = DecisionTreeRegressor(max_depth=6)
    assert splits(tree.fit(rows.assign(y=change(rows.y)), target="y")) == splits(tree.fit(rows, target="y"))


def test_one_huge_target_does_not_blur_the_others():
    rows = mixed_table(2, classes=0, gaps=0)
    outlier = pd.concat([rows, rows[:1].assign(real=99.0, y=1e18)])
    plain = DecisionTreeRegressor(max_depth=3).fit(rows, target="y").predict(rows)
    np.testing.assert_allclose(
        DecisionTreeRegressor(max_depth=4).fit(outlier, target="y").predict(rows), plain
    )


@pytest.mark.parametrize(
    ("tree", "x", "y"),
    [
        (DecisionTreeClassifier(prune="cv"), [1, 2, 3], list("aaa")),
        (DecisionTreeClassifier(prune="reduced_error"), [1], ["a"]),
        (DecisionTreeClassifier(missing="surrogate"), pa.array([None] * 3, pa.float64()), list("aab")),
        (C45Classifier(), [7, 7, 7, 7, 7], list("aaabb")),
        (DecisionTreeRegressor(prune="cv_1se"), [1], [0.1]),
        (DecisionTreeRegressor(max_bins=50), [1, 2, 3], [0.1] * 3),
    ],
)
def test_nothing_to_split_gives_one_leaf(tree, x, y):
    rows = column(x, y=y)
    assert answers(tree.fit(rows, target="y"), rows) == [y[0]] * len(y)
    assert (tree.get_n_leaves(), tree.feature_importances_.tolist()) == (1, [0])
    assert tree.model_.tree.nodes[0].rows == len(y)


def test_impurity_is_what_the_rows_have():
    rows = mixed_table(3, classes=4)
    root = DecisionTreeClassifier(criterion="entropy").fit(rows, target="y").model_.tree.nodes[0]
    assert root.impurity * root.weight == pytest.approx(
        impurity(rows.y.to_numpy(), np.ones(len(rows)), "entropy")
    )
