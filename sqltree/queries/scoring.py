"""The two calls by which training routes validation rows through a model."""

from sqltree.dialects import Dialect
from sqltree.model import Model
from sqltree.queries import expressions
from sqltree.sql.build import Expr


def leaf(model: Model, dialect: Dialect, table: str) -> Expr:
    return expressions.leaf(model.named_tree, dialect, table)


def end_nodes(model: Model) -> list[int]:
    return expressions.end_nodes(model.tree)
