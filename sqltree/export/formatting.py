"""Formats SQL for a person to read, and checks it against its dialect's limits."""

from sqlglot import exp

from sqltree.dialects import Dialect
from sqltree.errors import LimitError
from sqltree.queries.cases import comparisons
from sqltree.sql.build import Expr
from sqltree.sql.layout import laid_out
from sqltree.sql.rendering import render
from sqltree.terms import parameter


def formatted(node: Expr, dialect: Dialect, bytes_beside: int = 0) -> str:
    """Render an expression or a query. If the text is too long for the dialect, drop its indentation."""
    _check_comparisons(node, dialect)
    for step in ("  ", ""):
        text = render(laid_out(node, dialect, step), dialect.name, pretty=isinstance(node, exp.Query))
        size = len(text.encode()) + bytes_beside
        if not dialect.max_query_bytes or size <= dialect.max_query_bytes:
            return text
    raise LimitError(
        f"This tree takes {size:,} bytes of SQL, and {dialect.name} allows {dialect.max_query_bytes:,} "
        f"in a query. {_remedy()}"
    )


def _remedy() -> str:
    limits = f"{parameter('max_depth')} or {parameter('max_leaf_nodes')}"
    return f"Train a smaller tree: lower {limits}, or prune it."


def _check_comparisons(node: Expr, dialect: Dialect) -> None:
    if not dialect.max_comparisons:
        return
    parts = [*node.expressions, *node.args.get("joins", ())] if isinstance(node, exp.Select) else [node]
    count = max(comparisons(part) for part in parts)
    if count > dialect.max_comparisons:
        raise LimitError(
            f"This tree takes {count:,} comparisons, and {dialect.name} can compile "
            f"{dialect.max_comparisons:,} in one expression. {_remedy()}"
        )
