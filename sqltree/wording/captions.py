"""Writes the text that all views of a tree share: its title, its branches' labels, and its notes."""

import math

from sqltree.model import Groups, NamedTree, Split
from sqltree.wording.phrases import (
    LEVELS_ROOM,
    counted,
    describe_amount,
    describe_answer,
    describe_feature,
    describe_first_branch,
    describe_name,
    describe_prediction,
    describe_share,
    describe_value,
)

# A tooltip lists levels up to this many characters.
TOOLTIP_ROOM = 1_000

_ALGORITHM_NAMES = {"cart": "CART", "c45": "C4.5", "id3": "ID3"}

_MISSING_NOTES = {
    "branch": 'takes the branch with most rows, unless another says "missing".',
    "surrogates": "is settled by surrogate tests, where the node has any.",
    "spread": "goes down every branch, in proportion to the training rows.",
    "stop": "stops at the node that tests it, and gets that node's prediction.",
}


def title(tree: NamedTree) -> str:
    return f"{subject(tree)}: {size(tree)}"


def subject(tree: NamedTree) -> str:
    algorithm = _ALGORITHM_NAMES.get(tree.algorithm, describe_name(tree.algorithm))
    return f"{algorithm} tree for {describe_name(tree.target.name)}"


def size(tree: NamedTree) -> str:
    rows, leaves = counted(tree.nodes[0].rows, "row", "rows"), counted(len(tree.leaves), "leaf", "leaves")
    return f"{rows}, {leaves}, depth {max(tree.depths)}"


def class_names(tree: NamedTree) -> list[str]:
    return [describe_value(label, tree.target.kind) for label in tree.classes]


def answers(tree: NamedTree, room: float = LEVELS_ROOM) -> dict[int, str]:
    """Label the branch to each node but the root. A label names missing values if the notes do not."""
    nodes, found = tree.nodes, {}
    for node in nodes:
        if split := node.split:
            marked = _marked_branch(split, [nodes[child].rows for child in node.children])
            for branch, child in enumerate(node.children):
                or_missing = branch == marked
                found[child] = describe_answer(tree, split.test, branch, or_missing=or_missing, room=room)
    return found


def questions(tree: NamedTree) -> dict[int, str]:
    """Name the column that each inner node tests."""
    return {i: describe_feature(tree, node.split.test) for i, node in enumerate(tree.nodes) if node.split}


def conditions(tree: NamedTree, room: float = LEVELS_ROOM) -> list[str]:
    """Describe the condition that leads from its parent to each node, such as `age <= 30`."""
    asked, answered, parents = questions(tree), answers(tree, room), tree.parents
    return ["all rows", *(f"{asked[parents[i]]} {answered[i]}" for i in range(1, len(tree.nodes)))]


def share_of_rows(tree: NamedTree, index: int) -> float:
    return tree.nodes[index].rows / tree.nodes[0].rows


def deviation(tree: NamedTree, index: int) -> float:
    """Compute the standard deviation of a regression target among a node's rows. NaN if it is not known."""
    return math.sqrt(max(tree.nodes[index].impurity, 0)) if tree.has_variances else math.nan


def certainty(tree: NamedTree, index: int) -> str:
    """Format the probability of a node's class, or the standard deviation around its mean."""
    if tree.classes:
        return describe_share(tree.probabilities[index][tree.labels[index]])
    return f"± {describe_amount(deviation(tree, index))}"


def verdict(tree: NamedTree, index: int) -> str:
    prediction, sureness = describe_prediction(tree, index), certainty(tree, index)
    return f"{prediction} ({sureness})" if tree.classes else f"{prediction} {sureness}"


def mix(tree: NamedTree, index: int, most: int = 5) -> list[str]:
    """List a node's commonest classes with their shares, or else its mean and standard deviation."""
    if not tree.classes:
        return [f"mean {verdict(tree, index)}"]
    shares, label = tree.probabilities[index], tree.labels[index]
    present = sorted((c for c, share in enumerate(shares) if share), key=lambda c: (c != label, -shares[c]))
    named = [
        f"{describe_value(tree.classes[c], tree.target.kind)} ({describe_share(shares[c])})"
        for c in present[:most]
    ]
    return named + ([f"+{len(present) - most} more"] if len(present) > most else [])


def notes(tree: NamedTree) -> list[str]:
    """Write the footnotes, on weights and on missing values."""
    weighted = any(not math.isclose(node.weight, node.rows, abs_tol=1e-6) for node in tree.nodes)
    figures = "Probabilities" if tree.classes else "Means"
    on_weights = [f"{figures} are weighted; rows and their shares are not."] if weighted else []
    return on_weights + _missing_notes(tree)


def _missing_notes(tree: NamedTree) -> list[str]:
    """Write a sentence for each way in which this tree treats missing values."""
    splits = [node.split for node in tree.nodes if node.split]
    ways = set(map(_missing_way, splits))
    has_levels = any(isinstance(split.test, Groups) for split in splits)
    value = "A missing value or a new level" if has_levels else "A missing value"
    return [f"{value} {note}" for way, note in _MISSING_NOTES.items() if way in ways]


def surrogate_notes(tree: NamedTree) -> list[str]:
    """Describe each node's surrogates, in the order tried, as conditions for its first branch."""
    found = []
    for i, node in enumerate(tree.nodes):
        if (split := node.split) and split.surrogates:
            tests = [describe_first_branch(tree, test) for test in split.surrogates]
            last = f", else node {node.children[split.missing]}" if isinstance(split.missing, int) else ""
            found.append(f"At node {i}: to node {node.children[0]} by {', else by '.join(tests)}{last}.")
    return found


def _marked_branch(split: Split, rows: list[float]) -> int | None:
    """Find the branch to label "or missing": one that takes only those, or is not the largest."""
    branch = split.missing
    if isinstance(branch, str):
        return None
    if isinstance(split.test, Groups) and not split.test.groups[branch]:
        return branch
    is_largest = sum(other >= rows[branch] for other in rows) == 1
    return None if is_largest or split.surrogates else branch


def _missing_way(split: Split) -> str:
    if split.surrogates:
        return "surrogates"
    return split.missing if isinstance(split.missing, str) else "branch"
