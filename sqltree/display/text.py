"""Formats a tree as text, one line per node."""

from collections.abc import Container, Sequence

from rich.cells import cell_len

from sqltree.model import NamedTree
from sqltree.wording import captions
from sqltree.wording.phrases import describe_amount, describe_prediction, describe_rows, describe_share

# With more classes than this, only the predicted one's probability is shown.
MOST_CLASS_COLUMNS = 4

# A longer cell pushes the rest of its own line to the right, rather than widen every line.
WIDEST_COLUMN = 80


def to_text(tree: NamedTree) -> str:
    figure_names, figures = _figures(tree)
    lines = [["node", "", "rows", "share", "  prediction", *figure_names]]
    for i, (guide, condition) in enumerate(zip(_guides(tree), captions.conditions(tree), strict=True)):
        node = tree.nodes[i]
        prediction = f"{' ' if node.children else '→'} {describe_prediction(tree, i)}"
        share = describe_share(captions.share_of_rows(tree, i))
        lines.append([str(i), guide + condition, describe_rows(node.rows), share, prediction, *figures[i]])
    surrogates = [f"  {note}" for note in captions.surrogate_notes(tree)]
    notes = "\n".join(captions.notes(tree) + surrogates)
    return "\n\n".join(filter(None, [captions.title(tree), aligned(lines, left={1, 4}), notes]))


def aligned(lines: Sequence[Sequence[str]], left: Container[int] = (0,)) -> str:
    """Align cells in columns, flush right but for those in `left`. Wide characters count double."""
    widths = [min(max(map(cell_len, column)), WIDEST_COLUMN) for column in zip(*lines, strict=True)]

    def padded(position: int, cell: str) -> str:
        padding = " " * (widths[position] - cell_len(cell))
        return cell + padding if position in left else padding + cell

    return "\n".join("  ".join(map(padded, range(len(line)), line)).rstrip() for line in lines)


def _figures(tree: NamedTree) -> tuple[list[str], list[list[str]]]:
    """Give the headings of the columns after the prediction, and each node's cells under them."""
    indexes = range(len(tree.nodes))
    if not tree.classes:
        return ["std dev"], [[describe_amount(captions.deviation(tree, i))] for i in indexes]
    if len(tree.classes) > MOST_CLASS_COLUMNS:
        return ["probability"], [[captions.certainty(tree, i)] for i in indexes]
    headings = [f"P({name})" for name in captions.class_names(tree)]
    return headings, [list(map(describe_share, shares)) for shares in tree.probabilities]


def _guides(tree: NamedTree) -> list[str]:
    """Draw the lines that tie each node to its parent."""
    guides, below = [""], [""]
    for i in range(1, len(tree.nodes)):
        parent = tree.parents[i]
        is_last = tree.nodes[parent].children[-1] == i
        guides.append(below[parent] + ("└─ " if is_last else "├─ "))
        below.append(below[parent] + ("   " if is_last else "│  "))
    return guides
