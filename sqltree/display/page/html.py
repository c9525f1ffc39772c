"""Builds a report on a tree as one web page, which loads nothing else."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files

from sqltree.dialects import DIALECTS
from sqltree.display.pictures.colors import HUES, Palette
from sqltree.display.pictures.curve import pruning_curve
from sqltree.display.pictures.markup import Markup, joined, tag
from sqltree.display.pictures.svg import to_svg
from sqltree.errors import LimitError
from sqltree.export.formatting import formatted
from sqltree.model import NamedTree
from sqltree.queries.expressions import prediction
from sqltree.terms import using_flags
from sqltree.wording import captions
from sqltree.wording.phrases import counted, describe_name, describe_prediction, describe_rows, describe_share
from sqltree.wording.reasons import describe_rules

# A larger picture would have to shrink until its words could not be read.
MOST_LEAVES_PICTURED = 32

# The levels of the tree start unfolded for as long as no more nodes than this show.
MOST_NODES_UNFOLDED = 64

# Longer SQL is given in one dialect only, to keep the page light.
LONGEST_SQL_FOR_ALL_DIALECTS = 40_000

INDENT_REM, DEEPEST_INDENT = 1.1, 20


def to_html(tree: NamedTree) -> str:
    palette = Palette(tree)
    sections = {
        "Picture": to_svg(tree) if len(tree.leaves) <= MOST_LEAVES_PICTURED else "",
        "Tree": _outline(tree, palette),
        "Importances": _importances(tree),
        "Rules": _rules(tree),
        "Pruning": _pruning(tree) if len(tree.pruning) > 1 else "",
        "SQL": _sql(tree),
    }
    shown = {name: content for name, content in sections.items() if content}
    script = _asset("page.js")
    body = [
        tag("h1", captions.subject(tree)),
        tag("p", captions.size(tree)),
        tag("nav", *(tag("a", name, href=f"#{name.lower()}") for name in shown)),
        *(tag("section", tag("h2", name), content, id=name.lower()) for name, content in shown.items()),
        tag("script", script),
    ]
    page = tag("html", _head(tree, script), tag("body", Markup("\n".join(body))), lang="en")
    return f"<!DOCTYPE html>\n{page}\n"


def _head(tree: NamedTree, script: str) -> Markup:
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("title", captions.subject(tree)),
        tag("style", _asset("page.css")),
    )


def _asset(name: str) -> Markup:
    return Markup(files("sqltree.display.page").joinpath(name).read_text(encoding="utf-8"))


def _outline(tree: NamedTree, palette: Palette) -> Markup:
    names = ("condition", "rows", "share", "classes" if tree.classes else "mean", "prediction", "node")
    headings = [tag("span", name, class_=name in ("rows", "share", "node") and "number") for name in names]
    key = (
        tag("span", tag("i", style=f"background:{color}"), name, class_="key words")
        for color, name in palette.legend()
    )
    surrogates = [tag("p", note, class_="words") for note in captions.surrogate_notes(tree)]
    nodes = _nested_nodes(tree, palette)
    return joined(
        tag("button", "Expand all", id="expand"),
        tag("button", "Collapse all", id="collapse"),
        tag("p", *key),
        tag("div", tag("div", *headings, class_="node heading"), nodes, class_="scroll"),
        *(tag("p", note, class_="words") for note in captions.notes(tree)),
        tag("details", tag("summary", "Surrogate tests"), *surrogates) if surrogates else "",
    )


def _nested_nodes(tree: NamedTree, palette: Palette) -> Markup:
    """Write the tree as nested <details>, which fold even where scripts are off."""
    conditions = captions.conditions(tree, room=captions.TOOLTIP_ROOM)
    by_depth = sorted(tree.depths)
    first_hidden = by_depth[MOST_NODES_UNFOLDED] if len(by_depth) > MOST_NODES_UNFOLDED else by_depth[-1] + 1
    lines = []
    for i, (depth, next_depth) in enumerate(zip(tree.depths, [*tree.depths[1:], 0], strict=True)):
        cells = _cells(tree, i, conditions[i], palette)
        if tree.nodes[i].children:
            opening = "<details open>" if depth + 1 < max(first_hidden, 2) else "<details>"
            lines.append(opening + tag("summary", cells, class_="node"))
        else:
            lines.append(tag("div", cells, class_="node leaf") + "</details>" * (depth - next_depth))
    return Markup("\n".join(lines))


def _cells(tree: NamedTree, index: int, condition: str, palette: Palette) -> Markup:
    indent = INDENT_REM * min(tree.depths[index], DEEPEST_INDENT)
    return joined(
        tag("span", condition, class_="condition words", style=f"--indent:{indent:.1f}rem"),
        tag("span", describe_rows(tree.nodes[index].rows), class_="number"),
        tag("span", describe_share(captions.share_of_rows(tree, index)), class_="number"),
        _bar(palette.bar(index), ", ".join(captions.mix(tree, index))),
        tag("span", captions.verdict(tree, index), class_="prediction words"),
        tag("span", f"#{index}", class_="number id"),
    )


def _bar(parts: Iterable[tuple[str, float]], tooltip: str) -> Markup:
    pieces = (tag("i", style=f"width:{share:.1%};background:{color}") for color, share in parts)
    return tag("span", *pieces, class_="bar", title=tooltip)


def _importances(tree: NamedTree) -> Markup:
    ranked = sorted(zip(tree.importances(), tree.features, strict=True), key=lambda pair: -pair[0])
    used = [(share, feature) for share, feature in ranked if share]
    if not used:
        return tag("p", "No column lowers the impurity in this tree.")
    rows = [
        [describe_name(feature.name), _bar([(HUES[0], share)], f"{share:.4f}"), describe_share(share)]
        for share, feature in used
    ]
    note = "Each column's share of the impurity that the splits remove."
    if unused := len(ranked) - len(used):
        note += f" {counted(unused, 'other column has', 'other columns have')} none."
    return joined(tag("p", note), _table(["column", "", "share"], rows, numbers={2}))


def _rules(tree: NamedTree) -> Markup:
    in_words = describe_rules(tree)
    rows = [
        [
            f"#{i}",
            in_words[i],
            describe_prediction(tree, i),
            captions.certainty(tree, i),
            describe_rows(tree.nodes[i].rows),
            describe_share(captions.share_of_rows(tree, i)),
        ]
        for i in sorted(tree.leaves, key=lambda i: -tree.nodes[i].rows)
    ]
    headings = ["leaf", "rule", "prediction", "probability" if tree.classes else "std dev", "rows", "share"]
    table = _table(headings, rows, numbers={0, 3, 4, 5})
    return joined(tag("p", "A rule for each leaf, the largest first."), table)


def _table(headings: list[str], rows: list[list[str]], numbers: set[int]) -> Markup:
    def row(cell: str, texts: list[str]) -> Markup:
        cells = (tag(cell, x, class_="number" if i in numbers else "words") for i, x in enumerate(texts))
        return tag("tr", *cells)

    head, body = tag("thead", row("th", headings)), tag("tbody", *(row("td", texts) for texts in rows))
    return tag("div", tag("table", head, body), class_="scroll")


def _pruning(tree: NamedTree) -> Markup:
    note = "The error at each size of tree that pruning considered, as a share of a single leaf's error."
    return joined(tag("p", note), pruning_curve(tree))


def _sql(tree: NamedTree) -> Markup:
    first, *others = DIALECTS
    blocks = {first: _sql_block(tree, first, hidden=False)}
    note = "One expression that gives each row's prediction."
    if len(blocks[first]) <= LONGEST_SQL_FOR_ALL_DIALECTS:
        blocks |= {dialect: _sql_block(tree, dialect, hidden=True) for dialect in others}
    else:
        note += " For another dialect, use to_sql or sqltree export."
    return joined(
        tag("p", note),
        tag("select", *(tag("option", dialect) for dialect in blocks), id="dialect", aria_label="Dialect"),
        tag("button", "Copy", id="copy"),
        tag("span", id="copied", role="status"),
        *blocks.values(),
    )


def _sql_block(tree: NamedTree, dialect: str, hidden: bool) -> Markup:
    spelling = DIALECTS[dialect]
    try:
        with using_flags(False):  # the page is the same whoever asks for it
            text = formatted(prediction(tree, spelling), spelling)
        return tag("pre", text, data_dialect=dialect, hidden=hidden)
    except LimitError as refusal:
        return tag("p", str(refusal), data_dialect=dialect, hidden=hidden)
