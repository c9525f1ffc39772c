"""The pieces of SQL that engines need for themselves: names, users' queries, table functions."""

import re
import uuid
from collections.abc import Mapping
from functools import cache
from typing import Any

import sqlglot
import sqlglot.dialects.duckdb  # loaded now, rather than in the middle of the first fit
from sqlglot import ErrorLevel, Generator, exp

from sqltree.dialects import Dialect
from sqltree.errors import ParameterError

Relation = exp.Table | exp.Query

SCRATCH_NAME = re.compile(r"sqltree_[0-9a-f]{12}")

# Stands for a line break in a user's query while sqlglot indents, since the break may be inside a literal.
LINE_BREAK = Generator.SENTINEL_LINE_BREAK

_NAME_PART = re.compile(r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[^."`]+')


def scratch_name() -> str:
    """A name that no user and no other job has."""
    return f"sqltree_{uuid.uuid4().hex[:12]}"


def render(node: exp.Expr, dialect: str, *, pretty: bool = False) -> str:
    # Copying takes longer than rendering. Only DuckDB's generator leaves our trees as it found them.
    text = node.sql(dialect, copy=dialect != "duckdb", pretty=pretty, unsupported_level=ErrorLevel.RAISE)
    return text.replace(LINE_BREAK, "\n")


def verbatim(query: str) -> exp.Subquery:
    """A user's query, which reaches the engine as it was typed."""
    # The closing line break ends a comment on the last line.
    text = query.strip().rstrip("; \t\r\n") + "\n"
    return exp.Subquery(this=exp.Var(this=text.replace("\n", LINE_BREAK)))


def table_named(name: str, dialect: Dialect) -> exp.Table:
    """The table that `schema.table` means in a dialect, quoted so that a keyword can be a name too."""
    parts = []
    for part, quoted in _name_parts(name):
        if dialect.folds_to and not quoted and re.fullmatch(r"[\w$]+", part):
            part = getattr(part.encode(), dialect.folds_to)().decode()  # only ASCII letters are folded
        parts.append(exp.to_identifier(part, quoted=True))
    return exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))


def _name_parts(name: str) -> list[tuple[str, bool]]:
    """The parts of `schema.table`, each with whether it was in quotes."""
    parts = _NAME_PART.findall(name)
    if not 1 <= len(parts) <= 3 or ".".join(parts) != name:
        raise ParameterError(
            f"{name!r} is not the name of a table. Write table or schema.table, "
            "with double quotes around a part that holds a dot or a quote."
        )
    return [
        (part[1:-1].replace(part[0] * 2, part[0]), True) if part[0] in '"`' else (part, False)
        for part in parts
    ]


def column(name: str) -> exp.Column:
    """Quoted, since the name may be a user's."""
    return exp.column(name, quoted=True)


def named(value: exp.Expr, name: str) -> exp.Expr:
    """Quoted, since the name may be a user's."""
    return exp.Alias(this=value, alias=exp.to_identifier(name, quoted=True))


def select(relation: Relation, *columns: exp.Expr) -> exp.Select:
    """`SELECT columns FROM relation AS s`; every column if none is given."""
    alias = exp.TableAlias(this=exp.to_identifier("s"))
    source: exp.Expr
    if isinstance(relation, exp.Table):
        source = exp.Table(**{**relation.args, "alias": alias})
    else:
        source = exp.Subquery(this=relation.unnest(), alias=alias)
    return exp.Select(expressions=list(columns) or [exp.Star()], from_=exp.From(this=source))


def as_query(relation: Relation) -> exp.Query:
    return select(relation) if isinstance(relation, exp.Table | exp.Subquery) else relation


def fill(template: str, dialect: str = "duckdb", /, **parts: Any) -> exp.Expr:
    """A fixed shape with a node or a constant in place of each `:name`."""
    return _parsed(template, dialect).transform(
        lambda node: _constant(parts[node.name]) if isinstance(node, exp.Placeholder) else node
    )


def table_function(name: str, argument: Any, /, **options: Any) -> exp.Table:
    """A call of one of DuckDB's readers."""
    settings = [exp.EQ(this=exp.var(key), expression=_constant(value)) for key, value in options.items()]
    return exp.Table(this=exp.Anonymous(this=name, expressions=[_constant(argument), *settings]))


def _constant(value: Any) -> exp.Expr:
    if isinstance(value, Mapping):
        fields = [exp.PropertyEQ(this=exp.convert(k), expression=exp.convert(v)) for k, v in value.items()]
        return exp.Struct(expressions=fields)
    return exp.convert(value, copy=False)


@cache
def _parsed(template: str, dialect: str) -> exp.Expr:
    return sqlglot.parse_one(template, read=dialect)
