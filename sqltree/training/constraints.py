"""Which features a node may split on, and the bounds that monotone constraints put on its value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sqltree.algorithms import Algorithm
from sqltree.model import IsMissing, Node, Split
from sqltree.model.estimates import child_bounds
from sqltree.queries.prepare.keys import FeatureProfile
from sqltree.training.histograms.source import Limits, OpenNode


@dataclass(frozen=True)
class Constraints:
    features: Sequence[int]  # that any node may use
    forced: Sequence[int]  # a feature for each of the first levels
    signs: Mapping[int, int]
    drawn: int  # how many of the features each node draws
    generators: Sequence[np.random.RandomState]  # one for each tree, so that no tree depends on its batch

    @classmethod
    def of(
        cls,
        algorithm: Algorithm,
        profiles: Sequence[FeatureProfile],
        forced: Sequence[int],
        trees: Sequence[int],
    ) -> "Constraints":
        """Make the constraints of the trees with these numbers, which seed their draws."""
        features = [
            index
            for index, each in enumerate(profiles)
            if not each.given_cut and each.feature.name != algorithm.segment_by
        ]
        drawn, seed = algorithm.drawn_features(len(features) or 1), algorithm.random_state or 0
        generators = [np.random.RandomState([seed, tree]) for tree in trees if drawn < len(features)]
        return cls(features, forced, signs_of(profiles), drawn, generators)

    def on_level(self, nodes: Sequence[OpenNode], depth: int) -> Sequence[OpenNode]:
        """Give each node the features that it tries first."""
        if depth < len(self.forced):
            return [_allowing(node, [self.forced[depth]], is_forced=True) for node in nodes]
        return [_allowing(node, self._draw(node.tree)) for node in nodes] if self.generators else nodes

    def relaxed(self, unsplit: Sequence[OpenNode]) -> list[OpenNode]:
        """Give the other features to each node that found no split among its first."""
        tried = [(node, set(node.limits.features)) for node in unsplit if node.limits.features]
        others = [(node, [i for i in self.features if i not in own]) for node, own in tried]
        return [_allowing(node, features) for node, features in others if features]

    def inherited(self, limits: Limits, split: Split, children: Sequence[Node]) -> list[Limits]:
        """Give the limits of a node's children."""
        limits = Limits(*limits[:3])
        sign = self.signs.get(split.test.feature)
        if not sign or isinstance(split.test, IsMissing):
            return [limits] * len(children)
        means = [child.value[-1] / (child.weight if child.value[1:] else 1) for child in children]
        return [limits._replace(bounds=bounds) for bounds in child_bounds(limits.bounds, sign, means)]

    def _draw(self, tree: int) -> list[int]:
        order = self.generators[tree].permutation(len(self.features))[: self.drawn]
        return [self.features[place] for place in order.tolist()]


def signs_of(profiles: Sequence[FeatureProfile]) -> dict[int, int]:
    return {index: each.sign for index, each in enumerate(profiles) if each.sign}


def _allowing(node: OpenNode, features: Sequence[int], *, is_forced: bool = False) -> OpenNode:
    return OpenNode(*node[:4], Limits(*node.limits[:3], features, is_forced))
