"""From a sqlglot tree to the text of a statement."""

import re
import textwrap
from typing import Any

import sqlglot.dialects.duckdb  # noqa: F401 (loaded now, rather than in the middle of the first fit)
from sqlglot import ErrorLevel, exp

from sqltree.sql.identifiers import scratch_name

# Stands for a line break in a user's query while the statement is laid out, since it may be in a literal.
LINE_BREAK = f"<{scratch_name()}>"

WIDTH = 110

_CLAUSE = re.compile(r"\)|WITH|SELECT|FROM|(\w+ )?JOIN|WHERE|GROUP|HAVING|WINDOW|QUALIFY|ORDER|LIMIT|UNION")


def render(node: exp.Expr, dialect: str, *, pretty: bool = False) -> str:
    return _generated(node, dialect, pretty=pretty).replace(LINE_BREAK, "\n")


def render_for_log(node: exp.Expr, dialect: str) -> str:
    """Lay a statement out in few lines, for a person to read."""
    text = _generated(node, dialect)
    if "\n" not in text:  # otherwise a line break is part of a name or a value
        lines = _generated(node, dialect, pretty=True, max_text_width=10**9).split("\n")
        text = "\n".join(_filled(_with_brackets_inline(lines)))
    return text.replace(LINE_BREAK, "\n")


def verbatim(query: str) -> exp.Subquery:
    """Wrap a user's query, so that it reaches the engine as it was typed."""
    # The closing line break ends a comment on the last line.
    text = query.strip().rstrip("; \t\r\n") + "\n"
    return exp.Subquery(this=exp.Var(this=text.replace("\n", LINE_BREAK)))


def _generated(node: exp.Expr, dialect: str, **layout: Any) -> str:
    # Copying takes longer than rendering. Only DuckDB's generator leaves our trees as it found them.
    return node.sql(dialect, copy=dialect != "duckdb", unsupported_level=ErrorLevel.RAISE, **layout)


def _with_brackets_inline(lines: list[str]) -> list[str]:
    """Put what is between brackets back on one line, unless it is a query."""
    joined: list[str] = []
    are_inline: list[bool] = []  # for each open bracket
    for before, line in zip(["", *lines], lines, strict=False):
        words = line.lstrip()
        if before.endswith("("):
            are_inline.append(any(are_inline) or not words.startswith(("SELECT", "WITH")))
        if are_inline and are_inline[-1]:
            joined[-1] += words if before.endswith("(") or words.startswith(")") else f" {words}"
        else:
            joined.append(line)
        if words.startswith(")") and are_inline:
            are_inline.pop()
    return joined


def _filled(lines: list[str]) -> list[str]:
    """Fill the lines to their width. sqlglot gives a line to each item; here only a clause starts one."""
    filled = lines[:1]
    for line in lines[1:]:
        words = line.lstrip()
        if _CLAUSE.match(words) or len(filled[-1]) + len(words) >= WIDTH:
            filled.append(line)
        else:
            filled[-1] += f" {words}"
    return [part for line in filled for part in _wrapped(line)]


def _wrapped(line: str) -> list[str]:
    if LINE_BREAK in line or re.search("['\"`]", line):  # a space there may be part of a user's text
        return [line]
    indent = " " * (len(line) - len(line.lstrip()) + 2)
    return textwrap.wrap(
        line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
