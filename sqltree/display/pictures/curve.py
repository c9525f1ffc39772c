"""Draws the pruning curve: the error against the size of the tree."""

import math
from dataclasses import dataclass

from sqltree.display.pictures.colors import HUES, INK, MUTED, PALE
from sqltree.display.pictures.markup import Markup, tag
from sqltree.display.pictures.shapes import Text
from sqltree.display.pictures.svg import canvas, lettering
from sqltree.model import NamedTree, PruningStep
from sqltree.wording.phrases import counted

WIDTH, HEIGHT = 640, 300
LEFT, RIGHT, TOP, BOTTOM = 44, 616, 52, 256
TRAINING, VALIDATED = HUES[:2]


@dataclass(frozen=True)
class _Axes:
    """Maps leaves to x on a logarithmic scale, and errors to y between the first and last of `ticks`."""

    most_leaves: int
    ticks: list[float]

    def x(self, leaves: int) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(max(leaves, 1)) / math.log(self.most_leaves)

    def y(self, error: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (error - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def pruning_curve(tree: NamedTree) -> Markup:
    steps, kept = sorted(tree.pruning, key=lambda step: step.leaves), len(tree.leaves)
    errors = [error for step in steps for error in (step.error, *_likely_range(step))]
    axes = _Axes(max(steps[-1].leaves, kept, 2), _ticks(min(errors), max(errors)))
    validated = [(step.leaves, step.cv_error) for step in steps if step.cv_error is not None]
    parts = [
        *_grid(axes),
        *_series(axes, [(step.leaves, step.error) for step in steps], TRAINING, "training", LEFT),
    ]
    if validated:
        parts += [_error_bar(axes, step) for step in steps if step.cv_error is not None]
        parts += _series(axes, validated, VALIDATED, "cross-validated, ± one standard error", LEFT + 90)
    at = axes.x(kept)
    parts.append(tag("path", d=f"M{at:.1f},{TOP - 6} V{BOTTOM}", stroke=INK, stroke_dasharray="4 3"))
    note = Text(min(at, WIDTH - 70), TOP - 11, f"kept: {counted(kept, 'leaf', 'leaves')}", 11)
    return canvas("Error against the number of leaves", WIDTH, HEIGHT, *parts, lettering(note))


def _likely_range(step: PruningStep) -> list[float]:
    return [] if step.cv_error is None else [step.cv_error + side * (step.cv_std or 0) for side in (-1, 1)]


def _ticks(low: float, high: float) -> list[float]:
    """Choose a few round numbers that enclose the range."""
    size = next(size for size in _round_numbers(-3) if (high - low) / size <= 7)
    first = math.floor(low / size)
    return [size * n for n in range(first, max(math.ceil(high / size), first + 1) + 1)]


def _grid(axes: _Axes) -> list[Markup]:
    parts = [lettering(Text((LEFT + RIGHT) / 2, HEIGHT - 8, "leaves", 11, MUTED))]
    for error in axes.ticks:
        parts.append(tag("path", d=f"M{LEFT},{axes.y(error):.1f} H{RIGHT}", stroke=PALE))
        parts.append(lettering(Text(LEFT - 22, axes.y(error) + 4, f"{error:g}", 11, MUTED)))
    sizes = {int(size) for size in _round_numbers(0) if size < axes.most_leaves * 0.6} | {axes.most_leaves}
    return parts + [
        lettering(Text(axes.x(size), BOTTOM + 18, f"{size:,}", 11, MUTED)) for size in sorted(sizes)
    ]


def _round_numbers(first_power: int) -> list[float]:
    return [digit * 10.0**power for power in range(first_power, 300) for digit in (1, 2, 5)]


def _series(
    axes: _Axes, points: list[tuple[int, float]], color: str, name: str, key_at: float
) -> list[Markup]:
    path = " ".join(f"{axes.x(leaves):.1f},{axes.y(error):.1f}" for leaves, error in points)
    parts = [tag("polyline", points=path, fill="none", stroke=color, stroke_width=2)]
    for leaves, error in points:
        tooltip = tag("title", f"{counted(leaves, 'leaf', 'leaves')}: {error:.4f}")
        parts.append(tag("circle", tooltip, cx=axes.x(leaves), cy=axes.y(error), r=3, fill=color))
    swatch = tag("rect", x=key_at, y=8, width=10, height=10, rx=2, fill=color)
    return [*parts, swatch, lettering(Text(key_at + 15, 17, name, 11, MUTED, centered=False))]


def _error_bar(axes: _Axes, step: PruningStep) -> Markup:
    low, high = map(axes.y, _likely_range(step))
    return tag("path", d=f"M{axes.x(step.leaves):.1f},{low:.1f} V{high:.1f}", stroke=VALIDATED)
