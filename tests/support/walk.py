"""A slow, obvious walk of a fitted tree, against which its SQL is checked. A row is a dict by column name."""

import math

import pandas as pd

from sqltree.model import Groups, IsMissing
from sqltree.model.tree import decided


def answer(model, test, row):
    """The branch that a test gives this row, or None."""
    value = row[model.features[test.feature].name]
    if pd.isna(value):
        return None
    if isinstance(test, IsMissing):
        return 0
    if isinstance(test, Groups):
        return next((branch for branch, levels in enumerate(test.groups) if value in levels), None)
    below = value <= test.value if test.inclusive else value < test.value
    return int(below == test.reverse)


def direction(model, split, row):
    """A branch, "spread" or "stop"."""
    answers = (answer(model, test, row) for test in (split.test, *split.surrogates))
    return next((branch for branch in answers if branch is not None), split.missing)


def walk(model, row, *, stop_at_spread=False):
    """The id of the node where the row ends."""
    index = 0
    while (node := model.tree.nodes[index]).split:
        branch = direction(model, node.split, row)
        if branch == "stop" or (branch == "spread" and stop_at_spread):
            break
        index = node.children[model.tree.heaviest_branch(index) if branch == "spread" else branch]
    return index


def raw_scores(model, row):
    """Boosting's sums, before the link."""
    scores = list(model.base_scores)
    for i, tree in enumerate(model.trees):
        scores[i % len(scores)] += tree.means[walk(model.member(i), row)]
    return scores


def probabilities(model, row):
    if model.combination == "sum":
        scores = [0.0] * (model.link == "logit") + raw_scores(model, row)
        powers = [math.exp(score - max(scores)) for score in scores]
        return [power / sum(powers) for power in powers]
    if model.combination == "mean":
        each = [probabilities(model.member(i), row) for i in range(len(model.trees))]
        return [sum(shares) / len(each) for shares in zip(*each, strict=True)]
    nodes = model.tree.nodes
    mixed, pending = [0.0] * len(model.classes), [(0, 1.0)]
    while pending:
        index, share = pending.pop()
        node = nodes[index]
        branch = direction(model, node.split, row) if node.split else "stop"
        if branch == "stop":
            mixed = [
                so_far + share * p for so_far, p in zip(mixed, model.tree.probabilities[index], strict=True)
            ]
        elif branch == "spread":
            whole = sum(nodes[child].weight for child in node.children)
            pending += [(child, share * nodes[child].weight / whole) for child in node.children]
        else:
            pending.append((node.children[branch], share))
    return mixed


def prediction(model, row):
    if model.classes:
        return model.classes[decided(probabilities(model, row), model.event, model.decision_threshold)]
    if model.combination == "sum":
        [score] = raw_scores(model, row)
        return math.exp(score) if model.link == "log" else score
    if model.combination == "mean":
        return sum(prediction(model.member(i), row) for i in range(len(model.trees))) / len(model.trees)
    return model.prediction(walk(model, row))
