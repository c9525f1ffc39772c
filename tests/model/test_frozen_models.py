"""Files that release 0.1 wrote must open, and answer the same, in every later one. Never rewrite them."""

from pathlib import Path

import pandas as pd
import pytest

import sqltree

FOLDER = Path(__file__).parent / "format_1"
ANSWERS = FOLDER / "answers.csv"
ESTIMATORS = {
    "cart": sqltree.DecisionTreeClassifier(
        max_depth=3, missing="surrogate", class_weight={"low": 1.5}, prune="cv", cv=3
    ),
    "cart_regression": sqltree.DecisionTreeRegressor(max_depth=4, max_leaf_nodes=12),
    "c45": sqltree.C45Classifier(min_cases=20),
    "id3": sqltree.ID3Classifier(max_depth=2, categorical_features=["visits"]),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_format_1_file_opens_and_gives_the_answers_it_gave(name):
    tree, answers = sqltree.load(FOLDER / f"{name}.json"), pd.read_csv(ANSWERS, dtype=str)
    assert (type(tree), tree.get_params()) == (type(ESTIMATORS[name]), ESTIMATORS[name].get_params())
    assert list(map(str, tree.predict(ANSWERS))) == list(answers[name])
    assert list(tree.apply(ANSWERS)) == list(map(int, answers[f"{name}_leaf"]))
