"""Code that was written for scikit-learn's trees runs after changing the import."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import calibration, ensemble, tree

import sqltree

pytestmark = pytest.mark.filterwarnings("ignore::sqltree.SqltreeWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 4)).astype(np.float32)
SCORE = X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(size=240) / 3

WRAPPERS = {
    "bagging": lambda own: ensemble.BaggingClassifier(
        own.DecisionTreeClassifier(max_depth=2), 3, random_state=0
    ),
    "adaboost": lambda own: ensemble.AdaBoostClassifier(
        own.DecisionTreeClassifier(max_depth=1), n_estimators=4
    ),
    "calibration": lambda own: calibration.CalibratedClassifierCV(
        own.DecisionTreeClassifier(max_depth=2), cv=2
    ),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_wrapper_gives_what_it_gives_around_scikit_learns_tree(name):
    ours, theirs = (WRAPPERS[name](library).fit(X, SCORE > 0).predict_proba(X) for library in (sqltree, tree))
    # A threshold is a short number near the midpoint, so a row that a tree never saw can fall otherwise.
    assert np.isclose(ours, theirs, atol=0.02).mean() > 0.97


def test_adaboost_regresses_on_sparse_rows():
    own = sqltree.DecisionTreeRegressor(
        max_depth=3, max_features="sqrt", random_state=np.random.RandomState(1)
    )
    assert own.fit(X, SCORE).score(X, SCORE) > 0.1
    boosted = ensemble.AdaBoostRegressor(own, n_estimators=3, random_state=0).fit(sparse.csr_matrix(X), SCORE)
    assert boosted.score(sparse.csr_matrix(X), SCORE) > 0.3
