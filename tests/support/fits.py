"""Models of every kind, fitted once on one table, and later rows to measure them on."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import sqltree

FEATURES = ["income", "debts", "region", "owner"]


def loans(seed, rows=500, shift=0.0):
    """Make borrowers, with gaps and three targets. `shift` lowers their incomes and raises their risk."""
    rng = np.random.default_rng(seed)
    income, debts = rng.normal(50 - 10 * shift, 15, rows).round(1), rng.integers(0, 8, rows)
    region, owner = rng.choice(["North", "South", "East", "West"], rows), rng.random(rows) < 0.5
    risk = (50 - income) / 15 + debts / 4 + (region == "South") - owner + shift + rng.normal(size=rows)
    return pd.DataFrame(
        {
            "income": np.where(rng.random(rows) < 0.1, np.nan, income),
            "debts": debts,
            "region": np.where(rng.random(rows) < 0.05, None, region),
            "owner": owner,
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, rows), unit="D"),
            "w": rng.choice([0.5, 1, 3], rows),
            "status": np.where(risk > 1.8, "bad", "good"),
            "grade": np.array(["a", "b", "c"])[np.digitize(risk, [0, 1.5])],
            "claims": rng.poisson(np.exp(risk / 2)).astype(float),
        }
    )


TRAINING, LATER = loans(0), loans(1, shift=0.5)

_Cart, _Regressor = sqltree.DecisionTreeClassifier, sqltree.DecisionTreeRegressor
_FEW = {"n_estimators": 3, "max_depth": 2}

TREES = {
    "cart": (_Cart(max_depth=3, positive_class="bad"), "status"),
    "cart-classes": (_Cart(max_depth=3), "grade"),
    "cart-steered": (
        _Cart(max_depth=3, positive_class="bad", shrinkage=30, monotonic_cst={"debts": 1, "income": -1}),
        "status",
    ),
    "cart-surrogates": (_Cart(max_depth=3, missing="surrogate"), "status"),
    "cart-balanced": (_Cart(max_depth=3, positive_class="bad", class_weight="balanced"), "status"),
    "cart-segments": (_Cart(max_depth=2, segment_by="owner", prune="auto", cv=2), "status"),
    "regression": (_Regressor(max_depth=3, shrinkage=10), "claims"),
    "poisson": (_Regressor(max_depth=2, criterion="poisson"), "claims"),
    "c45": (sqltree.C45Classifier(max_depth=3), "status"),
    "id3": (sqltree.ID3Classifier(max_depth=2, categorical_features=["debts"]), "grade"),
}
ENSEMBLES = {
    "forest": (sqltree.RandomForestClassifier(**_FEW, bootstrap=False, positive_class="bad"), "status"),
    "forest-regression": (sqltree.RandomForestRegressor(**_FEW, bootstrap=False, max_features=2), "claims"),
    "boosting": (sqltree.GradientBoostingClassifier(**_FEW, monotonic_cst={"debts": -1}), "status"),
    "boosting-classes": (sqltree.GradientBoostingClassifier(**_FEW, l2_regularization=2), "grade"),
    "boosting-poisson": (sqltree.GradientBoostingRegressor(**_FEW, loss="poisson"), "claims"),
}


@cache
def fitted(name, sample_weight=None):
    """Give the named model. Tests share it, so they must not change it."""
    estimator, target = (TREES | ENSEMBLES)[name]
    features = ["debts", "owner"] if name == "id3" else FEATURES
    return clone(estimator).fit(TRAINING, target=target, features=features, sample_weight=sample_weight)


def each(*names):
    """Run a test for the named models, or for all. Those of ensembles are slow."""
    cases = [pytest.param(x, marks=[pytest.mark.slow] * (x in ENSEMBLES)) for x in names or TREES | ENSEMBLES]
    return pytest.mark.parametrize("name", cases)


def event_of(model):
    return model.positive_class if getattr(model, "positive_class", None) else model.classes_[-1]


def scores_and_outcomes(model, rows):
    """Give each row's score and what it estimates: the target, the event, or else a right prediction."""
    actual = rows[model.model_.target.name].to_numpy()
    if not is_classifier(model):
        return model.predict(rows), actual
    shares = model.predict_proba(rows)
    if len(model.classes_) > 2:
        return shares.max(axis=1), (model.predict(rows) == actual).astype(float)
    return shares[:, list(model.classes_).index(event_of(model))], (actual == event_of(model)).astype(float)
