"""Judging as a dbt step: how the shipped tree does in each year. It was not trained on 2009."""

import sqltree


def model(dbt, session):
    return sqltree.load("species.json").evaluate(dbt.ref("penguins"), by="year").by
