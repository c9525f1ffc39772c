"""Shrinkage, an event, business constraints, Poisson trees and limits on weight."""

import numpy as np
import pandas as pd
import pytest
from sklearn import tree as sklearn_tree

import sqltree
from sqltree import DecisionTreeClassifier, DecisionTreeRegressor, SqltreeError
from tests.support.tables import file_text, mixed_table


def numbers(seed, rows=400):
    """Give three float32 features, which scikit-learn reads unchanged, and a score that bends on each."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3)).astype(np.float32).astype(float)
    return X, np.sin(2 * X[:, 0]) + X[:, 0] / 2 - X[:, 1] * X[:, 2] - X[:, 1] + rng.normal(size=rows) / 2


@pytest.mark.parametrize(
    ("target", "parameters"),
    [
        ("score", {"monotonic_cst": [1, -1, 0]}),
        ("class", {"monotonic_cst": [1, 0, -1]}),
        ("count", {"criterion": "poisson"}),
        ("count", {"criterion": "poisson", "monotonic_cst": [1, 1, 0]}),
        ("score", {"min_weight_fraction_leaf": 0.08}),
        ("class", {"min_weight_fraction_leaf": 0.08, "criterion": "log_loss"}),
    ],
)
def test_scikit_learn_predicts_the_same(target, parameters):
    X, score = numbers(1)
    rng = np.random.default_rng(2)
    y = {"score": score, "class": score > 0, "count": rng.poisson(np.exp(score / 2))}[target]
    weights, name = (
        rng.random(len(X)) + 0.5,
        f"DecisionTree{'Classifier' if target == 'class' else 'Regressor'}",
    )
    # Without a least decrease, scikit-learn splits a pure node whose impurity rounds to above 0.
    limits = {"max_depth": 4, "min_samples_leaf": 10, "min_impurity_decrease": 1e-12, "random_state": 0}
    ours, theirs = (
        getattr(library, name)(**limits, **parameters).fit(X, y, weights)
        for library in (sqltree, sklearn_tree)
    )
    method = "predict_proba" if target == "class" else "predict"
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 5
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


def test_shrinkage_divides_each_step_by_its_parents_weight():
    X, y = [[1], [1], [2], [2], [3], [3]], [0, 0, 6, 6, 60, 60]
    tree = DecisionTreeRegressor(shrinkage=2).fit(X, y)
    low = 22 + (3 - 22) / (1 + 2 / 6)
    assert tree.predict([[1], [2], [3]]) == pytest.approx(
        [low - 3 / 1.5, low + 3 / 1.5, 22 + 38 / (1 + 2 / 6)]
    )
    assert [tree.model_.tree.nodes[leaf].value for leaf in tree.model_.tree.leaves] == [(0,), (6,), (60,)]


@pytest.mark.parametrize(
    "parameters",
    [
        {"shrinkage": 40, "positive_class": False},
        {"prune": "auto", "max_bins": 16},
        {"prune": "reduced_error", "prune_metric": "brier", "first_splits": [("x0", 1.0)]},
        {"max_samples": 0.5, "shrinkage": 5, "max_features": 2},
    ],
)
def test_a_monotone_tree_is_monotone_everywhere(parameters):
    X, score = numbers(3)
    X[::9, 0] = np.nan
    tree = DecisionTreeClassifier(max_depth=5, monotonic_cst={"x0": 1}, **parameters).fit(X, score > 0)
    points = np.repeat(numbers(4, 40)[0], 30, axis=0)
    points[:, 0] = np.tile(np.linspace(-3, 3, 30), 40)
    event = tree.predict_proba(points)[:, int(parameters.get("positive_class", True))].reshape(40, 30)
    assert np.diff(event).min() >= 0 and np.ptp(event) > 0.1


def test_an_ordinal_split_lists_only_the_levels_that_reach_it():
    table = pd.DataFrame({"grade": list("DCBA") * 2, "y": [9, 8, 1, 0] * 2})
    tree = DecisionTreeRegressor(ordinal_features={"grade": list("DCBA")}).fit(table, target="y").model_.tree
    assert [node.split.test.groups for node in tree.nodes if node.split] == [
        (("D", "C"), ("B", "A")),
        (("D",), ("C",)),
        (("B",), ("A",)),
    ]


def test_an_ordinal_feature_is_cut_only_along_its_order():
    order = ["low", "mid", "high", "unseen", "top"]
    grades = ["low"] * 30 + ["mid"] * 30 + ["high"] * 30 + ["top"] * 2
    rows = pd.DataFrame({"grade": grades, "y": [0] * 60 + [1] * 30 + [0] * 2})
    by_dtype = rows.astype({"grade": pd.CategoricalDtype(order, ordered=True)})
    for table, given in ((rows, {"grade": order}), (by_dtype, None)):
        tree = DecisionTreeClassifier(max_depth=1, ordinal_features=given).fit(table, target="y")
        assert list(tree.predict(pd.DataFrame({"grade": order}))) == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("parameters", [{"max_bins": 4}, {"ccp_alpha": 1}, {"prune": "auto"}, {"cp": 1}])
def test_first_splits_are_made_exactly_and_never_pruned(parameters, tmp_path):
    rows = mixed_table(5, 400, 2, 0.1)
    splits = [("real", 0.123), ("moment", "2024-03-01"), "whole"]
    fitted = DecisionTreeClassifier(max_depth=4, first_splits=splits, **parameters).fit(rows, target="y")
    fitted.save(tmp_path / "tree.json")
    tree = sqltree.load(tmp_path / "tree.json").model_.named_tree
    tests = [
        (depth, node.split.test) for depth, node in zip(tree.depths, tree.nodes, strict=True) if node.split
    ]
    names = sorted((depth, tree.features[test.feature].name) for depth, test in tests if depth < 3)
    assert names == [(0, "real"), *[(1, "moment")] * 2, *[(2, "whole")] * 4]
    assert tests[0][1].value == 0.123
    reached = pd.Series(fitted.apply(rows)).value_counts()
    assert all(reached[leaf] == tree.nodes[leaf].rows for leaf in tree.leaves)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classes", "parameters"),
    [
        (2, {"prune": "auto"}),
        (
            0,
            {
                "min_samples_leaf": 0.1,
                "shrinkage": 9,
                "monotonic_cst": {"real": 1},
                "first_splits": ["whole"],
            },
        ),
        (3, {"prune": "cv", "cv": 3, "prune_metric": "log_loss"}),
        (2, {"max_leaf_nodes": 5, "missing": "surrogate"}),
    ],
)
def test_a_segments_tree_is_that_of_its_rows_alone(classes, parameters):
    rows = mixed_table(6, 600, classes, 0.1)
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    method = "predict_proba" if classes else "predict"
    together = kind(max_depth=3, segment_by="flag", **parameters).fit(rows, target="y")
    assert len(together.model_.tree.nodes[0].children) == 3
    for _, own in rows.groupby("flag", dropna=False):
        alone = kind(max_depth=3, **parameters).fit(own, target="y", exclude=["flag"])
        np.testing.assert_allclose(getattr(together, method)(own), getattr(alone, method)(own), atol=1e-12)


def test_a_new_segment_gets_the_whole_tables_answer():
    rows = pd.DataFrame({"region": list("aabb"), "x": [1, 2, 1, 2], "y": [0.0, 2, 4, 10]})
    tree = DecisionTreeRegressor(segment_by="region").fit(rows, target="y", features=["x"])
    assert list(tree.predict(pd.DataFrame({"region": ["b", "c"], "x": [2, 2]}))) == [10, 4]


def test_the_event_is_predicted_from_its_cut_off():
    X, y = [[1]] * 10 + [[2]] * 10, ["bad"] * 2 + ["good"] * 17 + ["bad"]
    tree = DecisionTreeClassifier(positive_class="bad", decision_threshold=0.2).fit(X, y)
    assert list(tree.predict([[1], [2]])) == ["bad", "good"]


def test_rows_in_any_order_give_the_same_file():
    rows = mixed_table(7, 500, 0, 0.1).assign(y=lambda table: table.y.abs())
    tree = DecisionTreeRegressor(criterion="poisson", prune="auto", max_depth=4, max_features=0.5)
    assert len({file_text(tree.fit(own, target="y")) for own in (rows, rows[::-1])}) == 1


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"monotonic_cst": {"level": 1}}, "'level', whose levels have no order"),
        ({"monotonic_cst": [1, 0]}, "2 signs for 5 features"),
        ({"monotonic_cst": {"real": 2}}, "monotonic_cst must be"),
        ({"monotonic_cst": {"real": 1}, "missing": "surrogate"}, "does not go with"),
        ({"ordinal_features": {"level": ["L001"]}}, "has the level 'L000'"),
        ({"first_splits": ["rael"]}, "Did you mean 'real'"),
        ({"first_splits": [("real", "high")]}, "holds float values"),
        ({"first_splits": ["y"]}, "not a feature"),
        ({"segment_by": "flag", "max_samples": 10}, "segment_by does not go with max_samples"),
        ({"positive_class": 7}, "7, which is not a class"),
        ({"prune": "auto", "shrinkage": 3}, "it chooses that"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(parameters, words):
    with pytest.raises(SqltreeError, match=words):
        DecisionTreeClassifier(**parameters).fit(mixed_table(8, 60, 2, 0), target="y")


def test_poisson_refuses_a_negative_target():
    with pytest.raises(SqltreeError, match="goes down to -1"):
        DecisionTreeRegressor(criterion="poisson").fit([[1], [2]], [-1, 3])
