"""Places nodes of any size in a tidy tree, by packing subtrees side by side."""

from collections.abc import Sequence

from sqltree.model import Tree

# How far a subtree reaches to either side of its root's centre, at each of its levels.
Outline = list[tuple[float, float]]

# Cousins stand this many times as far apart as siblings, so that the eye groups the right nodes.
COUSIN_SPACING = 2


def centers(tree: Tree, breadths: Sequence[float], gap: float, *, centered: bool) -> list[float]:
    """Compute each node's centre across the tree, from 0 at its edge. Nodes of a level keep `gap` apart.

    A parent is `centered` amid its children, or else in line with the first.
    """
    offsets = [0.0] * len(tree.nodes)
    outlines: dict[int, Outline] = {}
    for i in reversed(range(len(tree.nodes))):
        children = tree.nodes[i].children
        below: Outline = []
        for child in children:
            offsets[child] = _pack(below, outlines.pop(child), gap)
        middle = offsets[children[-1]] / 2 if children and centered else 0.0
        for child in children:
            offsets[child] -= middle
        half = breadths[i] / 2
        outlines[i] = [(-half, half), *((low - middle, high - middle) for low, high in below)]
    found = [-min(low for low, _ in outlines[0])]
    for i in range(1, len(tree.nodes)):
        found.append(found[tree.parents[i]] + offsets[i])
    return found


def level_lengths(tree: Tree, lengths: Sequence[float]) -> list[float]:
    """Compute the room that each level needs along the tree: that of its longest node."""
    longest = [0.0] * (max(tree.depths) + 1)
    for depth, length in zip(tree.depths, lengths, strict=True):
        longest[depth] = max(longest[depth], length)
    return longest


def _pack(packed: Outline, outline: Outline, gap: float) -> float:
    """Place a subtree as near as it fits to those already packed, and give its root's position."""
    overlaps = [high - low for (_, high), (low, _) in zip(packed, outline, strict=False)]
    clearances = (overlap + gap * (COUSIN_SPACING if level else 1) for level, overlap in enumerate(overlaps))
    position = max(clearances, default=0.0)
    for level, (low, high) in enumerate(outline):
        if level < len(packed):
            packed[level] = (packed[level][0], high + position)
        else:
            packed.append((low + position, high + position))
    return position
