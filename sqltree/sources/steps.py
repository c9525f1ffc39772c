"""Names the steps of the queries that read and write files, so that `--show-sql` can be followed."""

from typing import cast

from sqlglot import exp

from sqltree.sql.build import Relation, query


def select_from(relation: Relation, name: str, *columns: exp.Expr) -> exp.Select:
    """Build `SELECT columns FROM relation AS name`, with every column if none is given."""
    template = f"SELECT :columns FROM :rows AS {name}"
    return cast(exp.Select, query(template, columns=columns or [exp.Star()], rows=relation))
