"""Training as a dbt step: the rules of a tree that is fitted on each build."""

import sqltree


def model(dbt, session):
    tree = sqltree.DecisionTreeClassifier(max_depth=3).fit(dbt.ref("penguins"), target="species")
    return tree.to_rules()
