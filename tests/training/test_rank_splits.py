"""`rank_splits` against the textbooks' worked examples, at every node that they work out."""

import pandas as pd
import pytest

import sqltree
from tests.support import oracles


def assert_same_scores(ranking, node):
    for feature, scores in node["scores"].items():
        ours = ranking.loc[feature]
        for figure in ("gain", "split_info", "gain_ratio"):
            assert ours[figure] == pytest.approx(scores[figure], abs=1e-12)
        assert ours.entropy == pytest.approx(scores.get("entropy_known", node["entropy"]))
        assert ours.entropy - ours.conditional_entropy == pytest.approx(
            scores.get("gain_known", scores["gain"])
        )
        if "threshold" in scores:
            assert ours.split == f"{feature} <= {scores['threshold']:.6g}"
        elif len(scores["gini_one_vs_rest"]) > 1:
            assert ours.gini_one_vs_rest == pytest.approx(scores["gini_one_vs_rest"])
            assert ours.gini == pytest.approx(min(scores["gini_one_vs_rest"].values()))


@pytest.mark.parametrize("path", oracles.cases("textbook"))
def test_textbook_values(path):
    peer, rows = oracles.load(path)
    nodes = [(peer["tree"], "TRUE")]
    for node, where in nodes:
        if node.get("scores"):
            assert_same_scores(
                sqltree.rank_splits(rows, target=peer["target"], where=where).set_index("feature"), node
            )
        for branch in node.get("branches", ()):
            test = (
                f"= '{branch['levels'][0]}'" if "levels" in branch else f"{branch['op']} {node['threshold']}"
            )
            nodes.append((branch["node"], f'{where} AND "{node["feature"]}" {test}'))


def test_the_best_feature_comes_first_and_useless_ones_gain_nothing():
    rows = pd.DataFrame(
        {
            "constant": 1,
            "empty": float("nan"),
            "colour": list("rbrb"),
            "size": [1, 2, 8, 9],
            "y": list("aabb"),
        }
    )
    ranking = sqltree.rank_splits(rows, target="y")
    assert ranking.feature.tolist() == ["size", "constant", "empty", "colour"]
    assert ranking.gain.tolist() == [1, 0, 0, 0]
    assert ranking.loc[0, ["entropy", "conditional_entropy", "gini", "split"]].tolist() == [
        1,
        0,
        0,
        "size <= 5",
    ]


def test_a_number_is_no_list_of_features():
    table = pd.DataFrame({"x": [1, 2], "y": ["a", "b"]})
    with pytest.raises(sqltree.SqltreeError, match="must be a column's name, not 3"):
        sqltree.rank_splits(table, target="y", features=3)
