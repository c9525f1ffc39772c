"""The SQL of forests and boosting, run on real engines against a plain walk of the trees."""

from dataclasses import replace

import numpy as np
import pytest
from sqlglot import exp

from sqltree.api import scoring
from sqltree.dialects import DIALECTS
from sqltree.queries import scores
from sqltree.sql.build import column
from sqltree.sql.rendering import render
from tests.support import walk, warehouses
from tests.support.marks import marked
from tests.support.random_trees import CLASSES, FEATURES, random_ensemble, random_model, random_rows

TWO, THREE = ("no", "yes"), CLASSES[:3]
MODELS = {
    "forest of numbers": random_ensemble("mean"),
    "forest of two": random_ensemble("mean", classes=TWO),
    "forest of three": random_ensemble("mean", classes=THREE),
    "forest with a cut-off": replace(random_ensemble("mean", classes=THREE), event=1, decision_threshold=0.3),
    "poisson": random_ensemble("log"),
    "logit with a cut-off": replace(random_ensemble("logit", classes=TWO), event=0, decision_threshold=0.2),
    "softmax": random_ensemble("softmax", classes=THREE),
    "huge logit": random_ensemble("logit", classes=TWO, step=5e3),
    "huge softmax": random_ensemble("softmax", classes=THREE, step=5e9),
}


@pytest.fixture(scope="module", params=marked(warehouses.DIALECTS))
def warehouse(request, tmp_path_factory):
    with warehouses.opened(request.param, request, tmp_path_factory.mktemp("rows")) as opened:
        yield opened


@pytest.fixture(scope="module")
def awkward(warehouse):
    rows = random_rows(60, nan=warehouse.has_nan)
    return warehouse.load(FEATURES, rows), rows


def near(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


def leaves_of(model, row):
    return [walk.walk(model.member(i), row) for i in range(len(model.trees))]


@pytest.mark.parametrize("name", [*MODELS, "learn", "spread"])
def test_scored_rows_answer_as_the_trees_do(warehouse, awkward, name):
    (table, rows), model = awkward, MODELS.get(name) or random_model(8, missing=name, classes=THREE)
    query = scores.scored_rows(model, exp.table_(table), DIALECTS[warehouse.dialect], [column("id", "s")])
    for row, found in zip(rows, sorted(warehouse.run(render(query, warehouse.dialect))), strict=True):
        shares = walk.probabilities(model, row) if model.classes else []
        raw = walk.raw_scores(model, row) if model.base_scores else []
        prediction = score = walk.prediction(scores.numbered(model), row)
        if shares:
            followed = model.event if model.event is not None else {2: 1}.get(len(shares))
            score = max(shares) if followed is None else shares[followed]
        assert list(found[1:]) == near([prediction, *shares, score, *raw])


@pytest.mark.parametrize("name", MODELS)
def test_arrays_answer_as_the_trees_do(name):
    model, rows = MODELS[name], random_rows(200)
    table = warehouses.arrow_table(FEATURES, rows)
    assert scoring.apply(model, table).tolist() == [leaves_of(model, row) for row in rows]
    predictions = [walk.prediction(model, row) for row in rows]
    assert scoring.predict(model, table).tolist() == (predictions if model.classes else near(predictions))
    if model.classes:
        expected = np.array([walk.probabilities(model, row) for row in rows])
        assert scoring.predict_proba(model, table) == near(expected)
