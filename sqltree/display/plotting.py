"""Writes a picture of the tree, in the format that the file's suffix names."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from sqltree.display.page.html import to_html
from sqltree.display.pictures.dot import to_dot
from sqltree.display.pictures.markup import tag
from sqltree.display.pictures.svg import to_svg
from sqltree.errors import OutputError, ParameterError
from sqltree.files import PathLike, writing
from sqltree.model import NamedTree
from sqltree.wording.captions import title

MOST_LEAVES_IN_NOTEBOOK = 500


def plot(tree: NamedTree, path: PathLike, replace: bool = False) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise ParameterError(
            f"Cannot tell what to draw in {str(path)!r}. End its name in one of {', '.join(_FORMATS)}."
        )
    with writing(path, replace=replace) as draft:
        picture = _FORMATS[suffix](tree)
        draft.write_bytes(picture.encode() if isinstance(picture, str) else picture)


def notebook_html(tree: NamedTree) -> str:
    """Put the picture in a box that scrolls. For a very large tree, say how to see it instead."""
    if len(tree.leaves) > MOST_LEAVES_IN_NOTEBOOK:
        return str(tag("p", f'{title(tree)}. To read it all, use plot("tree.html") or to_text().'))
    return str(tag("div", to_svg(tree), style="overflow: auto; max-height: 80vh"))


def _to_png(tree: NamedTree) -> bytes:
    if not find_spec("matplotlib"):
        raise OutputError(
            'A PNG needs matplotlib. Run pip install ".[plot]" in the sqltree checkout, or write an SVG.'
        )
    from sqltree.display.pictures.png import to_png

    return to_png(tree)


_FORMATS: dict[str, Callable[[NamedTree], str | bytes]] = {
    ".svg": to_svg,
    ".png": _to_png,
    ".html": to_html,
    ".dot": to_dot,
}
