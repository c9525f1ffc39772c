"""The names of tables: those that users type, and those that sqltree makes up."""

import re
import uuid

from sqlglot import exp

from sqltree.dialects import Dialect
from sqltree.errors import ParameterError

SCRATCH_NAME = re.compile(r"sqltree_[0-9a-f]{12}")

_NAME_PART = re.compile(r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[^."`]+')


def scratch_name() -> str:
    """A name that no user and no other job has."""
    return f"sqltree_{uuid.uuid4().hex[:12]}"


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
