"""CART against scikit-learn: its stored trees, and live on random tables with weights and gaps."""

import numpy as np
import pytest
import sklearn.tree

import sqltree
from tests.support import oracles
from tests.support.comparing import count_ties, nested


def estimators(criterion, **parameters):
    name = "DecisionTreeRegressor" if criterion == "squared_error" else "DecisionTreeClassifier"
    parameters = {"criterion": criterion, "max_depth": 5, **parameters}
    return getattr(sqltree, name)(**parameters), getattr(sklearn.tree, name)(random_state=0, **parameters)


def stored(node, rows, mask):
    if "branches" not in node:
        return mask, []
    left = rows[node["feature"]].to_numpy(np.float32).astype(float) <= node["threshold"]
    sides = zip(node["branches"], (left, ~left), strict=True)
    return mask, [stored(branch["node"], rows, mask & side) for branch, side in sides]


def live(peer, X, index=0):
    children = [peer.tree_.children_left[index], peer.tree_.children_right[index]]
    mask = peer.decision_path(X)[:, [index]].toarray().ravel().astype(bool)
    return mask, [live(peer, X, child) for child in children if child >= 0]


def random_table(seed, criterion, gaps):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4)).astype(np.float32)
    X[:, 3] = rng.integers(0, 6, len(X))
    score = X[:, 0] * X[:, 1] + X[:, 3] / 3 + rng.normal(size=len(X))
    X[rng.random(X.shape) < gaps] = np.nan
    y = score if criterion == "squared_error" else np.digitize(score, [0.5, 1.5][: 1 + seed % 2])
    return X, y, rng.random(len(X)) * (rng.random(len(X)) > 0.05)


@pytest.mark.parametrize("path", oracles.cases("sklearn_*"))
def test_cart_grows_the_stored_trees(path):
    peer, rows = oracles.load(path)
    criterion, y = peer["options"]["criterion"], rows[peer["target"]].to_numpy()
    tree, _ = estimators(criterion, max_depth=peer["options"]["max_depth"])
    tree.fit(rows, **oracles.arguments(peer))
    theirs = stored(peer["tree"], rows, np.ones(len(rows), bool))
    ties = count_ties(nested(tree.model_.tree, tree.apply(rows)), theirs, y, np.ones(len(rows)), criterion)
    assert ties <= (0 if peer["tie_free"] else 2)
    if not ties:
        path = tree.cost_complexity_pruning_path(rows, **oracles.arguments(peer))
        np.testing.assert_allclose(path.ccp_alphas, peer["pruning_path"]["ccp_alphas"], rtol=1e-7, atol=1e-12)
        assert path.impurities[-1] == pytest.approx(peer["pruning_path"]["impurities"][-1])


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("seed", range(6))
def test_random_tables_with_weights_and_gaps(seed, criterion):
    X, y, weights = random_table(seed, criterion, gaps=0.15 * (seed > 1))
    ours, theirs = estimators(criterion, min_samples_leaf=1 + 4 * (seed % 3))
    ours.fit(X, y, weights)
    theirs.fit(X, y, weights)
    tied = []
    count_ties(nested(ours.model_.tree, ours.apply(X)), live(theirs, X), y, weights, criterion, tied)
    assert len(tied) <= 2 and sum(tied) <= len(X) / 10  # nothing below a tie is compared


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"max_leaf_nodes": 9, "max_depth": None},
        {"min_impurity_decrease": 0.01},
        {"min_samples_split": 0.2},
        {"min_samples_leaf": 0.07},
        {"ccp_alpha": 0.012},
    ],
    ids=lambda parameters: next(iter(parameters)),
)
def test_parameters_mean_what_they_mean_there(criterion, parameters):
    X, y, weights = random_table(7, criterion, gaps=0)
    ours, theirs = (
        tree.fit(X, y, weights + 0.1)
        for tree in estimators(criterion, **{"min_samples_leaf": 6, **parameters})
    )
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 2
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.5, 2: 0.25}])
def test_class_weights_multiply_row_weights(class_weight):
    X, y, weights = random_table(3, "gini", gaps=0)
    trees = estimators("gini", class_weight=class_weight, min_samples_leaf=10)
    ours, theirs = (tree.fit(X, y, weights + 0.1) for tree in trees)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
