"""Formats SQL for a person to read, and checks it against its dialect's limits."""

from typing import Any

import sqlglot
from sqlglot import ErrorLevel, exp

from sqltree.dialects import Dialect
from sqltree.errors import LimitError
from sqltree.sql.build import Expr
from sqltree.sql.rendering import LINE_BREAK, render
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


def one_line(node: Expr, dialect: Dialect) -> str:
    return render(_CaseWriter(dialect, "", " ").copy(node, ""), dialect.name)


def laid_out(node: Expr, dialect: Dialect, step: str = "  ") -> Any:
    """Copy a syntax tree for `render`, with each CASE already written as text, one WHEN per line."""
    return _CaseWriter(dialect, step, "\n").copy(node, "")


def _remedy() -> str:
    limits = f"{parameter('max_depth')} or {parameter('max_leaf_nodes')}"
    return f"Train a smaller tree: lower {limits}, or prune it."


def _check_comparisons(node: Expr, dialect: Dialect) -> None:
    if not dialect.max_comparisons:
        return
    parts = [*node.expressions, *node.args.get("joins", ())] if isinstance(node, exp.Select) else [node]
    count = max(len(list(part.find_all(exp.Predicate))) for part in parts)
    if count > dialect.max_comparisons:
        raise LimitError(
            f"This tree takes {count:,} comparisons, and {dialect.name} can compile "
            f"{dialect.max_comparisons:,} in one expression. {_remedy()}"
        )


class _CaseWriter:
    def __init__(self, dialect: Dialect, step: str, line_break: str) -> None:
        spelling = sqlglot.Dialect.get_or_raise(dialect.name)
        self.generator = spelling.generator(unsupported_level=ErrorLevel.RAISE)
        self.step, self.line_break = step, line_break
        self.reads_unions = dialect.name == "tsql"  # its generator looks inside each SELECT of a UNION

    def copy(self, node: Any, margin: str) -> Any:
        match node:
            case list():
                return [self.copy(item, margin) for item in node]
            case exp.Case():
                return exp.Var(this=self._case(node, margin))
            case exp.Not(this=exp.In(expressions=[_, *_]) | exp.Is()):
                return exp.Var(this=self._negation(node.this))
            case exp.Tuple() | exp.Select() if self._is_row(node):
                row = self._with_parts_copied(node, margin)
                return exp.Var(this=self.generator.generate(row, copy=False))
            case exp.Identifier() | exp.Var():  # a line break in a name must not be indented
                return type(node)(**{**node.args, "this": node.name.replace("\n", LINE_BREAK)})
            case exp.Expr():
                return self._with_parts_copied(node, margin)
        return node

    def _with_parts_copied(self, node: Expr, margin: str) -> Expr:
        return type(node)(**{key: self.copy(part, margin) for key, part in node.args.items()})

    def _is_row(self, node: Expr) -> bool:
        """Whether this is a row of constants, which is kept on one line."""
        in_union = isinstance(node.parent, exp.Union) and not self.reads_unions
        return isinstance(node, exp.Tuple) or (in_union and not node.find(exp.Column, exp.Star))

    def _text(self, node: Expr, margin: str = "") -> str:
        return self.generator.generate(self.copy(node, margin), copy=False)

    def _case(self, node: exp.Case, margin: str) -> str:
        inner = margin + self.step
        lines = [f"CASE {self._text(node.this, inner)}" if node.this else "CASE"]
        for when in node.args["ifs"]:
            test, answer = self._text(when.this, inner), self._text(when.args["true"], inner)
            lines.append(f"{inner}WHEN {test} THEN {answer}")
        if default := node.args.get("default"):
            lines.append(f"{inner}ELSE {self._text(default, inner)}")
        return self.line_break.join([*lines, f"{margin}END"])

    def _negation(self, test: Expr) -> str:
        """Write `x NOT IN` and `x IS NOT`, where sqlglot would put the NOT first."""
        if isinstance(test, exp.Is):
            return f"{self._text(test.this)} IS NOT {self._text(test.expression)}"
        return f"{self._text(test.this)} NOT IN ({', '.join(map(self._text, test.expressions))})"
