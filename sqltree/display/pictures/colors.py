"""Chooses the colours of classes and of means, the same in every picture."""

from sqltree.model import NamedTree
from sqltree.wording.captions import class_names

INK, MUTED, LINE, PALE, PAPER = "#1c2530", "#566270", "#b4bec9", "#e4e9ee", "#ffffff"

# The first five stay apart for colour-blind readers. Classes past the last share one grey.
HUES = ("#2f7fc1", "#ef9a1d", "#16a085", "#cc6ea5", "#7a5cc4", "#d6533c", "#6fc3e8", "#a9b535", "#94684a")
OTHER = "#9aa3ad"


class Palette:
    def __init__(self, tree: NamedTree) -> None:
        self._tree = tree
        weights = tree.nodes[0].value
        commonest = sorted(range(len(tree.classes)), key=lambda c: -weights[c])[: len(HUES)]
        self._hues = dict(zip(sorted(commonest), HUES, strict=False))
        means = tree.means
        self._lowest, self._highest = min(means), max(means)

    def legend(self) -> list[tuple[str, str]]:
        """List each colour of the bars, and what it stands for."""
        if not self._tree.classes:
            return [(HUES[0], "mean ± standard deviation; a longer bar is a higher mean")]
        names = class_names(self._tree)
        others = len(names) - len(self._hues)
        named = [(hue, names[c]) for c, hue in self._hues.items()]
        return [*named, (OTHER, f"{others} more")] if others else named

    def bar(self, index: int) -> list[tuple[str, float]]:
        """List the colours of a node's bar from left to right, each with its share of the length."""
        if self._tree.classes:
            shares = self._tree.probabilities[index]
            parts, rest = [(hue, shares[c]) for c, hue in self._hues.items()], OTHER
        else:
            parts, rest = [(HUES[0], self._height(index))], PALE
        parts.append((rest, 1 - sum(share for _, share in parts)))
        return [(color, share) for color, share in parts if share > 1e-9]

    def hue(self, index: int) -> str:
        return self._hues.get(self._tree.labels[index], OTHER) if self._tree.classes else HUES[0]

    def fill(self, index: int) -> str:
        """Choose a leaf's background: deeper for a more probable class, or for a higher mean."""
        depth = max(self._tree.probabilities[index]) if self._tree.classes else self._height(index)
        return _tint(self.hue(index), 0.04 + 0.22 * depth)

    def _height(self, index: int) -> float:
        span = self._highest - self._lowest
        return (self._tree.means[index] - self._lowest) / span if span else 0.5


def _tint(color: str, strength: float) -> str:
    return "#" + bytes(round(255 - (255 - part) * strength) for part in bytes.fromhex(color[1:])).hex()
