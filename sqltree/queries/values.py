"""Users' columns and values as each dialect must spell them. Training and scoring both come here."""

from sqlglot import exp

from sqltree.dialects import Dialect
from sqltree.model import Kind, Value
from sqltree.queries.build import Expr, double, sql


def literal(value: Value, kind: Kind, dialect: Dialect) -> Expr:
    """A threshold, level or class, spelled so that the engine reads exactly this value."""
    return double(value) if isinstance(value, float) else exp.convert(value)


def comparable(column: Expr, kind: Kind, dialect: Dialect) -> Expr:
    """The column in the form to compare with literals, and to group by: text is equal only if it is the same."""
    return column


def is_missing(column: Expr, kind: Kind, dialect: Dialect) -> Expr:
    """True for NULL and NaN, and never NULL itself."""
    return sql(":x IS NULL OR IS_NAN(:x)", x=column) if kind == "float" else sql(":x IS NULL", x=column)
