"""Describes in words the rule that leads to each node."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqltree.model import Feature, Groups, NamedTree, Value
from sqltree.queries.predicates import Region, merged_regions, narrowed, region
from sqltree.wording.phrases import describe_levels, describe_name, describe_value

LEVELS_ROOM = 80


def describe_rules(tree: NamedTree, room: float = LEVELS_ROOM) -> list[str]:
    """Describe the rows that end at each node. At an inner node, they are those it cannot place."""
    levels = _levels(tree)
    rules = []
    for node, regions in zip(tree.nodes, _regions(tree), strict=True):
        if node.split:
            regions = narrowed(regions, region(node.split.test, (), missing=True))
        parts = [
            _describe(values, tree.features[i], levels.get(i, ()), room) for i, values in regions.items()
        ]
        rule = " and ".join(f"({words})" if has_or and len(parts) > 1 else words for words, has_or in parts)
        mixed = node.split and node.split.missing == "spread"
        rules.append(f"{rule}, so the branches below are mixed" if mixed else rule or "all rows")
    return rules


def with_levels_of_rules(tree: NamedTree) -> NamedTree:
    """Give a tree to show, in which each branch lists the same levels as the rules below it.

    A split names only the levels that its own rows had. The others go with the missing values.
    """
    levels, regions, nodes = _levels(tree), _regions(tree), list(tree.nodes)
    for index, node in enumerate(nodes):
        if node.split and isinstance(test := node.split.test, Groups):
            groups = (_listed(regions[child][test.feature], levels[test.feature]) for child in node.children)
            nodes[index] = replace(node, split=replace(node.split, test=Groups(test.feature, tuple(groups))))
    return replace(tree, nodes=tuple(nodes))


def _regions(tree: NamedTree) -> list[Mapping[int, Region]]:
    def taken(index: int, branch: int) -> Region:
        split = tree.nodes[index].split
        assert split
        return region(split.test, [branch], missing=split.missing == branch or bool(split.surrogates))

    return merged_regions(tree, taken)


def _listed(values: Region, levels: Sequence[Value]) -> tuple[Value, ...]:
    """List those of a feature's levels that lie in a region."""
    excluded = set(values.excluded)
    return tuple(level for level in levels if level not in excluded) if values.only is None else values.only


def _levels(tree: NamedTree) -> Mapping[int, Sequence[Value]]:
    """Collect, for each feature, the levels that the tree's tests name."""
    named: dict[int, set[Value]] = {}
    for node in tree.nodes:
        if node.split and isinstance(test := node.split.test, Groups):
            named.setdefault(test.feature, set()).update(*test.groups)
    return {feature: sorted(levels) for feature, levels in named.items()}


def _describe(values: Region, feature: Feature, levels: Sequence[Value], room: float) -> tuple[str, bool]:
    """Describe a region of a feature's values, and say whether the words hold an "or"."""
    name, missing = describe_name(feature.name), "missing"
    if values.low or values.high:
        known = _describe_range(values, name, feature)
    elif values.only is None and not values.excluded:
        return f"{name} is {'anything' if values.missing else 'not missing'}", False
    else:
        listed = _listed(values, levels)
        if values.only is None and feature.kind != "boolean":
            missing = "missing/unseen" if values.missing else "unseen"
        if not listed:
            return f"{name} is {missing}", False
        known = f"{name} in {describe_levels(listed, feature.kind, room)}"
        if len(listed) == 1:
            known = f"{name} = {describe_value(listed[0], feature.kind)}"
    has_or = values.missing or missing == "unseen"
    return f"{known} or {missing}" if has_or else known, has_or


def _describe_range(values: Region, name: str, feature: Feature) -> str:
    low, high = values.low, values.high
    if low and not high:
        return f"{name} {'>=' if low.inclusive else '>'} {describe_value(low.value, feature.kind)}"
    assert high
    words = f"{name} {'<=' if high.inclusive else '<'} {describe_value(high.value, feature.kind)}"
    if not low:
        return words
    return f"{describe_value(low.value, feature.kind)} {'<=' if low.inclusive else '<'} {words}"
