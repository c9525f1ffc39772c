"""CART with surrogates and `cp` against rpart: its trees, its complexity tables and its cross-validation."""

import json

import numpy as np
import pytest

import sqltree
from sqltree.model import Threshold
from tests.support import oracles

pytestmark = pytest.mark.filterwarnings("ignore::sqltree.SqltreeWarning")

TIE_FREE = [
    case
    for case in oracles.cases("rpart_default", "rpart_cp001", "rpart_grow_depth3")
    if not case.values[0] or json.loads(case.values[0].read_text(encoding="utf-8"))["tie_free"]
]


def like_rpart(peer, **others):
    options, is_regression = peer["options"], peer["task"] == "regression"
    return (sqltree.DecisionTreeRegressor if is_regression else sqltree.DecisionTreeClassifier)(
        max_depth=options["maxdepth"],
        min_samples_split=options["minsplit"],
        min_samples_leaf=options["minbucket"],
        cp=options["cp"],
        missing="surrogate",
        max_bins=None,
        **others,
    )


def their_branches(test, theirs):
    """rpart's branches, in the order of ours."""
    first, second = theirs["branches"]
    if isinstance(test, Threshold):
        assert not test.inclusive
        assert test.value == pytest.approx(theirs["threshold"], rel=1e-9)
        return (first, second) if first["op"] == "<" else (second, first)
    assert sorted(map(list, test.groups)) == sorted([first["levels"], second["levels"]])
    return (first, second) if list(test.groups[0]) == first["levels"] else (second, first)


@pytest.mark.parametrize("path", TIE_FREE)
def test_cart_grows_the_tree_of_rpart(path):
    peer, rows = oracles.load(path)
    tree = like_rpart(peer).fit(rows, **oracles.arguments(peer))
    model, ungrown = tree.model_, len(rows) - peer["tree"]["n"]  # rpart never counts a row with no feature
    pairs = [(0, peer["tree"])]
    for index, theirs in pairs:
        ours = model.tree.nodes[index]
        assert 0 <= ours.rows - theirs["n"] <= ungrown
        assert len(ours.children) == len(theirs.get("branches", ()))
        if ours.children:
            assert model.features[ours.split.test.feature].name == theirs["feature"]
            branches = their_branches(ours.split.test, theirs)
            pairs += zip(ours.children, (branch["node"] for branch in branches), strict=True)

    expected = peer["predictions"] if model.classes else pytest.approx(peer["predictions"], rel=1e-9)
    assert tree.predict(rows).tolist() == expected
    exported = sqltree.connect().read(rows)
    answers = (
        sqltree.Database(exported.engine)
        .query(f"SELECT {tree.to_sql()} AS answer FROM ({exported.sql})")
        .to_pandas()
    )
    assert answers.answer.tolist() == expected
    table = [(row["cp"], row["nsplit"] + 1, row["rel_error"]) for row in peer["cptable"]]
    np.testing.assert_allclose(tree.pruning_table_[["cp", "leaves", "error"]], table, atol=1e-9)


@pytest.mark.parametrize(
    "path", [case for case in TIE_FREE if not case.values[0] or case.id.endswith("default")]
)
def test_cross_validation_on_the_same_folds_gives_rparts_errors(path):
    peer, rows = oracles.load(path)
    tree = like_rpart(peer, prune="cv", cv="fold").fit(
        rows.assign(fold=oracles.folds(path)), **oracles.arguments(peer)
    )
    if peer["n_leaves"] == 1:
        assert len(tree.pruning_table_) == 1
        return
    table = [(row["xerror"], row["xstd"]) for row in peer["cptable"]]
    np.testing.assert_allclose(tree.pruning_table_[["cv_error", "cv_std"]], table, atol=1e-9)
    assert tree.get_n_leaves() == min(peer["cptable"], key=lambda row: row["xerror"])["nsplit"] + 1
