"""Paints a tree's drawing as a PNG, with matplotlib."""

import io
import math
import warnings

from matplotlib import font_manager, get_cachedir, style
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform

from sqltree.display.pictures.colors import LINE
from sqltree.display.pictures.drawing import draw
from sqltree.display.pictures.shapes import Box, Drawing, Text
from sqltree.errors import LimitError, warn
from sqltree.limits import MAX_PNG_PIXELS, MAX_PNG_SIDE
from sqltree.model import NamedTree

# At this resolution matplotlib's points are the drawing's pixels.
POINTS_PER_INCH = 72
SHARPEST_SCALE, SMALLEST_LEGIBLE_SCALE = 2.0, 0.7

# matplotlib brings DejaVu Sans. The others are the Chinese, Japanese and Korean fonts of each system.
FONTS = (
    "DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans SC", "WenQuanYi Zen Hei",
    "PingFang SC", "Hiragino Sans GB", "Arial Unicode MS", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic",
)  # fmt: skip

_EDGE_STEPS = (Path.MOVETO, Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4, Path.LINETO)


def to_png(tree: NamedTree) -> bytes:
    drawing, image = draw(tree), io.BytesIO()
    dots_per_inch = POINTS_PER_INCH * _scale(drawing)
    with style.context("default"), warnings.catch_warnings(record=True) as complaints:
        warnings.filterwarnings("always", "Glyph")
        paint(drawing).savefig(image, format="png", dpi=dots_per_inch)
    if any(str(complaint.message).startswith("Glyph") for complaint in complaints):
        warn(
            "There is no font for some characters, so boxes stand in for them. Write an SVG; or install "
            f"Noto Sans CJK, and delete matplotlib's list of fonts in {get_cachedir()}."
        )
    return image.getvalue()


def paint(drawing: Drawing) -> Figure:
    figure = Figure(figsize=(drawing.width / POINTS_PER_INCH, drawing.height / POINTS_PER_INCH))
    page = Affine2D().scale(1 / drawing.width, -1 / drawing.height).translate(0, 1) + figure.transFigure
    installed = set(font_manager.get_font_names())
    fonts = [font for font in FONTS if font in installed]
    for edge in drawing.edges:
        path = Path(edge.points, _EDGE_STEPS)
        figure.add_artist(PathPatch(path, fill=False, color=LINE, linewidth=edge.thickness, transform=page))
    for block in drawing.blocks:
        corner = Affine2D().translate(block.x, block.y) + page
        for shape in block.shapes:
            if isinstance(shape, Box):
                figure.add_artist(_patch(shape, corner))
            else:
                _write(figure, shape, corner, fonts)
    return figure


def _scale(drawing: Drawing) -> float:
    by_area = math.sqrt(MAX_PNG_PIXELS / (drawing.width * drawing.height))
    scale = min(SHARPEST_SCALE, by_area, MAX_PNG_SIDE / max(drawing.width, drawing.height))
    if scale < SMALLEST_LEGIBLE_SCALE:
        raise LimitError(
            f"This tree needs {drawing.width:,.0f} by {drawing.height:,.0f} pixels, too many for a PNG. "
            "Write it as .svg or .html."
        )
    return scale


def _patch(box: Box, corner: Transform) -> FancyBboxPatch:
    return FancyBboxPatch(
        (box.x, box.y),
        box.width,
        box.height,
        boxstyle=f"round,pad=0,rounding_size={box.radius}",
        facecolor=box.fill,
        edgecolor=box.outline or "none",
        transform=corner,
    )


def _write(figure: Figure, text: Text, corner: Transform, fonts: list[str]) -> None:
    figure.text(
        text.x,
        text.y,
        text.words,
        color=text.color,
        family=fonts,
        size=text.size,
        weight="bold" if text.bold else "normal",
        horizontalalignment="center" if text.centered else "left",
        parse_math=False,
        transform=corner,
    )
