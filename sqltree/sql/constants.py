"""Builds a table of constants, in any dialect."""

from collections.abc import Sequence

from sqlglot import exp

from sqltree.dialects import Dialect
from sqltree.sql.build import Expr, table, union_all


def constant_rows(
    rows: Sequence[Sequence[Expr]], columns: Sequence[exp.Identifier], name: str, dialect: Dialect
) -> Expr:
    """Build a VALUES list or a UNION of these rows, to follow FROM or JOIN under `name`."""
    alias = exp.Identifier(this=name)
    if dialect.has_values:
        tuples = [exp.Tuple(expressions=list(row)) for row in rows]
        return exp.Values(expressions=tuples, alias=exp.TableAlias(this=alias, columns=list(columns)))
    nowhere = exp.From(this=table(dialect.no_table)) if dialect.no_table else None
    selects = [
        exp.Select(
            expressions=[
                exp.Alias(this=cell, alias=column) for cell, column in zip(row, columns, strict=True)
            ],
            from_=nowhere,
        )
        for row in rows
    ]
    return exp.Subquery(this=union_all(selects), alias=exp.TableAlias(this=alias))
