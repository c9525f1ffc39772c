"""Rule 6: a source that changes during a fit gives a sound model or an error that says so."""

import logging

import duckdb
import pytest

import sqltree
from sqltree.model.file import dumps, loads
from tests.support.statements import before_statement
from tests.support.tables import cart, mixed_table

CHANGES = {
    "append": "INSERT INTO t SELECT * REPLACE (real * 2 AS real) FROM t LIMIT 200",
    "delete": "DELETE FROM t WHERE real > 1",
    "empty": "DELETE FROM t",
    "beyond the range": "UPDATE t SET real = real * 50, moment = moment + INTERVAL 9 YEAR WHERE whole > 6",
    "far beyond": "UPDATE t SET real = -1e200, whole = -4e18 WHERE whole > 6",
    "new gaps": "UPDATE t SET real = NULL, moment = NULL WHERE whole > 6",
    "new level": "UPDATE t SET level = 'new' WHERE whole > 6",
    "new class": "UPDATE t SET y = 99 WHERE whole > 6",
}
LEARNERS = {
    "binned": (2, cart(max_depth=2, max_bins=40)),
    "exact": (0, cart("squared_error", max_depth=2, max_bins=None)),
    "c45": (3, sqltree.C45Classifier(max_depth=2)),
}


def table_of(classes):
    connection = duckdb.connect()
    connection.from_df(mixed_table(0, rows=2000, classes=classes, gaps=0)).create("t")
    table = sqltree.connect(connection).table("t")
    assert table.columns  # they are looked up only once
    return connection, table


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_between_the_profile_and_the_staging_is_an_error(change, sent):
    connection, table = table_of(2)

    earlier = len(sent())
    cart(max_depth=1).fit(table, target="y")
    staging = sent().index(sent("Copy the rows")[0]) + 1 - earlier
    with (
        pytest.raises(sqltree.SqltreeError, match="source changed"),
        before_statement(staging, lambda: connection.cursor().execute(CHANGES[change])),
    ):
        cart(max_depth=1).fit(table, target="y")


@pytest.mark.slow
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_before_any_statement_never_gives_an_unsound_model(change, learner, as_if_large, caplog):
    classes, tree = LEARNERS[learner]
    _, table = table_of(classes)
    with caplog.at_level(logging.DEBUG, "sqltree.sql"):
        tree.fit(table, target="y")
    reads = [number for number, text in enumerate(caplog.messages, 1) if '"t"' in text]
    outcomes = []
    for number in reads[1:]:
        connection, table = table_of(classes)
        try:
            with before_statement(number, lambda c=connection: c.cursor().execute(CHANGES[change])):
                model = tree.fit(table, target="y").model_
        except sqltree.SqltreeError as error:
            outcomes.append("source changed" in str(error) or error)
        else:
            nodes = loads(dumps(model)).tree.nodes
            outcomes.append(
                all(x.rows == pytest.approx(sum(nodes[i].rows for i in x.children)) for x in nodes if x.split)
            )
    assert set(outcomes) == {True}


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_random_filter_is_an_error(learner):
    classes, tree = LEARNERS[learner]
    connection, table = table_of(classes)
    connection.execute("SET threads = 1; SELECT setseed(0.5)")
    with pytest.raises(sqltree.SqltreeError, match="source changed"):
        tree.fit(table.where("random() < 0.05"), target="y")
