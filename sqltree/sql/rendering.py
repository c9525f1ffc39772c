"""From a sqlglot tree to the text of a statement."""

import sqlglot.dialects.duckdb  # noqa: F401 (loaded now, rather than in the middle of the first fit)
from sqlglot import ErrorLevel, Generator, exp

# Stands for a line break in a user's query while sqlglot indents, since the break may be inside a literal.
LINE_BREAK = Generator.SENTINEL_LINE_BREAK


def render(node: exp.Expr, dialect: str, *, pretty: bool = False) -> str:
    # Copying takes longer than rendering. Only DuckDB's generator leaves our trees as it found them.
    text = node.sql(dialect, copy=dialect != "duckdb", pretty=pretty, unsupported_level=ErrorLevel.RAISE)
    return text.replace(LINE_BREAK, "\n")


def verbatim(query: str) -> exp.Subquery:
    """A user's query, which reaches the engine as it was typed."""
    # The closing line break ends a comment on the last line.
    text = query.strip().rstrip("; \t\r\n") + "\n"
    return exp.Subquery(this=exp.Var(this=text.replace("\n", LINE_BREAK)))
