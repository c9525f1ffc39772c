"""The parts of a tree that the user dictates: a root with a branch for each segment, and forced splits."""

from collections.abc import Sequence
from dataclasses import replace

from sqltree.model import Node, Split, Tree
from sqltree.queries.prepare.keys import FeatureProfile
from sqltree.training.splits.key_splits import LevelGroups, is_forced


def joined(root: Node, feature: int, profile: FeatureProfile, segments: Sequence[Tree]) -> Tree:
    """Put the segments' trees under one root. A new level stops there, unless gaps have a segment."""
    levels, nodes, children = len(profile.levels), [root], []
    groups = (*((code,) for code in range(1, levels + 1)), *[()] * profile.has_gaps)
    for tree in segments:
        children.append(first := len(nodes))
        nodes += [
            replace(node, children=tuple(first + child for child in node.children)) for node in tree.nodes
        ]
    split = Split(LevelGroups(feature, groups, levels), levels if profile.has_gaps else "stop")
    return Tree((replace(root, split=split, children=tuple(children)), *nodes[1:]))


def keeping_forced(grown: Tree, pruned: Tree) -> Tree:
    """Give the pruned tree, with any forced split that was cut put back."""
    kept = {index for index, node in enumerate(grown.nodes) if is_forced(node)}
    if not kept:
        return pruned
    for index in sorted(kept, reverse=True):  # a forced split may lie below one that could not be forced
        while index := grown.parents.get(index, 0):
            kept.add(index)
    kept |= {
        0,
        *(index for index, node in zip(grown.places_of(pruned), pruned.nodes, strict=True) if node.split),
    }
    return grown.cut(set(range(len(grown.nodes))) - kept)
