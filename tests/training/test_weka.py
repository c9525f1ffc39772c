"""C4.5 and ID3 against Weka's J48 and Id3, node for node."""

import numpy as np
import pytest

import sqltree
from sqltree.model import Threshold
from tests.support import oracles

pytestmark = pytest.mark.filterwarnings("ignore::sqltree.SqltreeWarning")

OPTIONS = {"j48_default": {}, "j48_no_raising": {"subtree_raising": False}, "j48_unpruned": {"prune": None}}


def assert_same_nodes(model, peer):
    pairs = [(0, peer["tree"])]
    for index, theirs in pairs:
        ours = model.tree.nodes[index]
        assert ours.value == pytest.approx(theirs["counts"], abs=1e-6)
        assert len(ours.children) == len(theirs.get("branches", ()))
        if not ours.children:
            continue
        test = ours.split.test
        assert model.features[test.feature].name == theirs["feature"]
        if isinstance(test, Threshold):
            assert (test.value, test.inclusive) == (theirs["threshold"], True)
        else:
            assert [list(group) for group in test.groups] == [b["levels"] for b in theirs["branches"]]
        pairs += zip(ours.children, (branch["node"] for branch in theirs["branches"]), strict=True)


def assert_same_answers(tree, peer, rows):
    assert tree.get_n_leaves() == peer["n_leaves"]
    assert tree.predict(rows).tolist() == peer["predictions"]
    exported = sqltree.connect().read(rows)
    query = f"SELECT {tree.to_sql()} AS answer FROM ({exported.sql})"
    assert sqltree.Database(exported.engine).query(query).to_pandas().answer.tolist() == peer["predictions"]
    if "probabilities" in peer:
        np.testing.assert_allclose(tree.predict_proba(rows), peer["probabilities"], atol=1e-9)


@pytest.mark.parametrize("path", oracles.cases("j48_*"))
def test_c45_grows_the_tree_of_j48(path):
    peer, rows = oracles.load(path)
    tree = sqltree.C45Classifier(max_bins=None, **OPTIONS[path.stem]).fit(rows, **oracles.arguments(peer))
    assert_same_nodes(tree.model_, peer)
    assert_same_answers(tree, peer, rows)


@pytest.mark.parametrize("path", oracles.cases("id3"))
def test_id3_grows_the_tree_of_weka(path):
    peer, rows = oracles.load(path)
    tree = sqltree.ID3Classifier().fit(rows, **oracles.arguments(peer))
    assert_same_nodes(tree.model_, peer)
    assert_same_answers(tree, peer, rows)
