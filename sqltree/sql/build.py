"""Small builders for sqlglot trees.

They never copy their parts, so one node may stand in many places, and no tree may be changed in place.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, cast

import sqlglot
from sqlglot import exp

Expr = exp.Expr
Relation = exp.Table | exp.Query
Filler = Expr | str | int | float | Sequence[Expr]

_FAN_OUT = 8

# Longer chains of one operator are put in brackets.
RUN_LENGTH = 32


def sql(template: str, dialect: str = "", /, **parts: Filler) -> Expr:
    """Fill a template, putting a part in place of each `:name`.

    A number or a text becomes a literal, a list is spliced into the list that its placeholder stands in,
    and an operation gets parentheses. Name a `dialect` if the template is not standard SQL.
    """
    return cast(Expr, _fill(_parse(template, dialect), parts))


def query(template: str, dialect: str = "", /, **parts: Filler) -> exp.Query:
    """Fill a template that is a whole query."""
    return cast(exp.Query, sql(template, dialect, **parts))


def duckdb_sql(template: str, /, **parts: Filler) -> Expr:
    """Fill a template that only DuckDB will run."""
    return sql(template, "duckdb", **parts)


def duckdb_query(template: str, /, **parts: Filler) -> exp.Query:
    """Fill a template of a whole query that only DuckDB will run."""
    return query(template, "duckdb", **parts)


def column(name: str, table: str | None = None) -> exp.Column:
    """Refer to a column that sqltree named itself."""
    return exp.Column(this=exp.Identifier(this=name), table=exp.Identifier(this=table) if table else None)


def user_column(name: str, table: str | None = None) -> exp.Column:
    """Refer to a column that a user named, and that may therefore hold any character."""
    return exp.Column(
        this=exp.Identifier(this=name, quoted=True), table=exp.Identifier(this=table) if table else None
    )


def named(value: Expr, name: str) -> Expr:
    if isinstance(value, exp.Column) and value.name == name and not value.table and not value.this.quoted:
        return value
    return exp.Alias(this=value, alias=exp.Identifier(this=name))


def user_named(value: Expr, name: str) -> Expr:
    """Give a value a name that a user chose."""
    return exp.Alias(this=value, alias=exp.Identifier(this=name, quoted=True))


def table(name: str) -> exp.Table:
    return exp.Table(this=exp.Identifier(this=name))


def select(relation: Relation, *values: Expr) -> exp.Select:
    """Make `SELECT values FROM relation AS s`, or `SELECT *` if there are none."""
    alias = exp.TableAlias(this=exp.to_identifier("s"))
    source: Expr
    if isinstance(relation, exp.Table):
        source = exp.Table(**{**relation.args, "alias": alias})
    else:
        source = exp.Subquery(this=relation.unnest(), alias=alias)
    return exp.Select(expressions=list(values) or [exp.Star()], from_=exp.From(this=source))


def columns(*names: str) -> list[Expr]:
    return [column(name) for name in names]


def as_query(relation: Relation) -> exp.Query:
    return select(relation) if isinstance(relation, exp.Table | exp.Subquery) else relation


def table_function(name: str, argument: Any, /, **options: Any) -> exp.Table:
    """Call one of DuckDB's readers."""
    settings = [exp.EQ(this=exp.var(key), expression=constant(value)) for key, value in options.items()]
    return exp.Table(this=exp.Anonymous(this=name, expressions=[constant(argument), *settings]))


def constant(value: Any) -> Expr:
    """Turn a Python value into a literal. A list becomes an array, and a mapping a struct."""
    if isinstance(value, Mapping):
        fields = [exp.PropertyEQ(this=exp.convert(k), expression=exp.convert(v)) for k, v in value.items()]
        return exp.Struct(expressions=fields)
    return exp.convert(value, copy=False)


def left_join(relation: exp.Table | exp.Query, alias: str, on: Expr) -> exp.Join:
    return exp.Join(
        this=_aliased(relation, exp.TableAlias(this=exp.Identifier(this=alias))), side="LEFT", on=on
    )


def integer(value: int) -> Expr:
    digits = exp.Literal(this=str(abs(value)), is_string=False)
    return exp.Neg(this=digits) if value < 0 else digits


def double(value: float) -> Expr:
    """Spell a finite double for a training query, with the exponent that makes it one in DuckDB."""
    digits = repr(abs(float(value)))
    number = exp.Literal(this=digits if "e" in digits else f"{digits.removesuffix('.0')}e0", is_string=False)
    return exp.Neg(this=number) if value < 0 else number


def with_spelled_doubles(statement: Expr, template: str, *, all_digits: bool) -> Expr:
    """Copy a statement with each `double` put into a dialect's template."""

    def spell(node: Expr) -> Expr:
        if isinstance(node, exp.Literal) and not node.is_string and "e" in node.name:
            return exp.Var(this=template.format(f"{float(node.name):.17e}" if all_digits else node.name))
        return node

    return statement.transform(spell)


def total(terms: Iterable[Expr]) -> Expr:
    return _fold(list(terms), lambda a, b: exp.Add(this=a, expression=_grouped(b)))


def joined_texts(texts: Iterable[Expr]) -> Expr:
    return _fold(list(texts), lambda a, b: exp.DPipe(this=a, expression=b))


def all_of(conditions: Iterable[Expr]) -> Expr:
    terms = [exp.Paren(this=term) if isinstance(term, exp.Or) else term for term in conditions]
    return _fold(terms or [sql("1 = 1")], lambda a, b: exp.And(this=a, expression=b))


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _fold(list(conditions) or [sql("1 = 0")], lambda a, b: exp.Or(this=a, expression=b))


def case(whens: Iterable[tuple[Expr, Expr]], default: Expr | None = None, of: Expr | None = None) -> Expr:
    ifs = [exp.If(this=condition, true=result) for condition, result in whens]
    return exp.Case(this=of, ifs=ifs, default=default) if ifs else default or exp.Null()


def search_case(whens: Sequence[tuple[Expr, Expr]], default: Expr | None = None) -> Expr:
    """Make a CASE in which each condition implies all later ones. Many are nested, so that few are tried."""
    if len(whens) <= _FAN_OUT:
        return case(whens, default)
    size = -(-len(whens) // _FAN_OUT)
    runs = [whens[start : start + size] for start in range(0, len(whens), size)]
    return case([(run[-1][0], search_case(run[:-1], run[-1][1])) for run in runs], default)


def pick(selector: Expr, options: Mapping[int, Expr]) -> Expr:
    """Make a CASE that gives the option with the selector's number, which must be among them."""
    *others, (_, last) = sorted(options.items())
    if len(others) < 4 * _FAN_OUT:
        return case([(integer(number), option) for number, option in others], last, of=selector)
    return search_case([(sql(":x <= :n", x=selector, n=number), option) for number, option in others], last)


def union_all(queries: Iterable[exp.Query]) -> exp.Query:
    parts: list[Expr] = list(queries)
    # SQLite takes 500 terms in one compound query, and every parser has a limit on depth.
    while len(parts) > 100:
        chunks = [parts[start : start + 100] for start in range(0, len(parts), 100)]
        parts = [sql("SELECT * FROM :chunk AS chunk", chunk=_union(chunk)) for chunk in chunks]
    return cast(exp.Query, _union(parts))


def with_steps(result: exp.Query, materialized: Sequence[str] = (), /, **steps: exp.Query) -> exp.Query:
    """Make `WITH name AS (step), ... result`, in the order given. `materialized` steps run once."""
    ctes = [
        exp.CTE(
            this=step,
            alias=exp.TableAlias(this=exp.Identifier(this=name)),
            materialized=True if name in materialized else None,
        )
        for name, step in steps.items()
    ]
    own = result.args.get("with_")
    return type(result)(
        **{**result.args, "with_": exp.With(expressions=ctes + (own.expressions if own else []))}
    )


def reading(reader: exp.Query, **steps: Relation) -> exp.Query:
    """Put relations before a query, as steps with the names that it uses. A query is worked out once."""
    result = with_steps(reader, **{name: as_query(rows) for name, rows in steps.items()})
    for step, rows in zip(result.ctes, steps.values(), strict=False):
        step.set("materialized", not isinstance(rows, exp.Table))
    return result


def _union(parts: Sequence[Expr]) -> Expr:
    result = parts[0]
    for part in parts[1:]:
        result = exp.Union(this=result, expression=part, distinct=False)
    return result


def _fold(terms: list[Expr], join: Callable[[Expr, Expr], Expr]) -> Expr:
    """Join terms from the left, in bracketed runs when they are many, so that no tree grows deep."""
    if len(terms) > RUN_LENGTH:
        runs = (terms[i : i + RUN_LENGTH] for i in range(0, len(terms), RUN_LENGTH))
        return _fold([exp.Paren(this=_fold(run, join)) for run in runs], join)
    result = terms[0]
    for term in terms[1:]:
        result = join(result, term)
    return result


def _grouped(node: Expr) -> Expr:
    is_operation = isinstance(node, exp.Binary | exp.Not | exp.Neg | exp.In | exp.Between)
    return exp.Paren(this=node) if is_operation else node


@cache
def _parse(template: str, dialect: str) -> Expr:
    return sqlglot.parse_one(template, read=dialect)


def _fill(node: Any, parts: dict[str, Filler]) -> Any:
    if isinstance(node, list):
        filled = [_fill(item, parts) for item in node]
        return [leaf for item in filled for leaf in (item if isinstance(item, list) else [item])]
    if not isinstance(node, exp.Expr):
        return node
    if isinstance(node, exp.Placeholder):
        return _part(parts[node.name], node.parent)
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Placeholder):
        return _aliased(cast(Expr, parts[node.this.name]), _fill(node.args.get("alias"), parts))
    return type(node)(**{key: _fill(value, parts) for key, value in node.args.items()})


def _aliased(relation: Expr, alias: Expr | None) -> Expr:
    if isinstance(relation, exp.Table):
        return exp.Table(**{**relation.args, "alias": alias})
    return exp.Subquery(this=relation.this if isinstance(relation, exp.Subquery) else relation, alias=alias)


def _part(part: Filler, parent: Expr | None) -> Expr | list[Expr]:
    if isinstance(part, str):
        return exp.Literal.string(part)
    if isinstance(part, int | float):
        part = integer(part) if isinstance(part, int) else double(part)
    if not isinstance(part, exp.Expr):
        return list(part)
    if isinstance(parent, exp.Connector):
        return exp.Paren(this=part) if isinstance(part, exp.Connector) else part
    return (
        _grouped(part) if isinstance(parent, exp.Binary | exp.Not | exp.Neg | exp.In | exp.Between) else part
    )
