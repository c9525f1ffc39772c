"""Sending staged rows one level down, by a join to a small table of splits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.queries.prepare.staging import Field, Layout
from sqltree.sql.build import Expr, any_of, case, column, integer, left_join, named, query, sql


class Way(IntEnum):
    """How a test turns a key into a branch."""

    ABOVE = 0  # 1 above `cut`, else 0
    BELOW = 1  # the reverse
    EACH = 2  # a branch for each level
    LISTED = 3  # the branch of the entry `cut + key` in the table of levels


@dataclass(frozen=True)
class Stage:
    """What the n-th tests of a level's splits need between them. The first are the splits' own tests."""

    columns: Sequence[str]
    fields: Collection[Field]
    ways: Collection[Way]

    @property
    def has_gaps(self) -> bool:
        return any(field.has_gaps for field in self.fields)


def routed(
    rows: Relation, layout: Layout, moves: Relation, stages: Sequence[Stage], listed: Relation | None
) -> exp.Query:
    """The rows of the slots that split, each under its new slot.

    `moves` has a row a split: `slot`, `base` (its first child's slot), `otherwise` (the slot of a row that
    no test answers for), and for each stage n: `place<n>` (among its columns), `shift<n>`, `mask<n>`,
    `way<n>` and `cut<n>`. `listed` has `entry` and `branch`.
    """
    settings = [column(f"{name}{n}") for n in range(len(stages)) for name in ("way", "cut")]
    keys = [named(_key(stage, n), f"key{n}") for n, stage in enumerate(stages)]
    branches = [_branch(stage, n) for n, stage in enumerate(stages)]
    slot = sql("base + :branch", branch=sql("COALESCE(:all)", all=branches) if branches[1:] else branches[0])
    if stages[0].has_gaps or Way.LISTED in stages[0].ways:  # minding NULL doubles the cost of a level
        slot = sql("COALESCE(:slot, otherwise)", slot=slot)
    result = query(
        """
        SELECT CAST(:slot AS BIGINT) AS slot, :carried
        FROM (SELECT base, otherwise, :settings, :keys, :carried
              FROM :rows AS r JOIN :moves AS m ON r.slot = m.slot) AS t
        """,
        slot=slot,
        carried=layout.carried,
        settings=settings,
        keys=keys,
        rows=rows,
        moves=moves,
    )
    for n, stage in enumerate(stages):
        if listed and Way.LISTED in stage.ways:
            parts = {"entry": column("entry", f"l{n}"), "cut": column(f"cut{n}"), "key": column(f"key{n}")}
            result.append("joins", left_join(listed, f"l{n}", sql(":entry = :cut + :key", **parts)))
    return result


def _key(stage: Stage, n: int) -> Expr:
    held = _by(column(f"place{n}"), dict(enumerate(map(column, stage.columns))))
    words = {field.column for field in stage.fields if field.bits}
    if not words:
        return held
    places = {place: column(name) for place, name in enumerate(stage.columns) if name in words}
    parts = {"shift": column(f"shift{n}"), "mask": column(f"mask{n}")}
    unpacked = sql("(:word >> :shift) & :mask", word=_by(column(f"place{n}"), places), **parts)
    if stage.has_gaps:
        unpacked = sql("NULLIF(:bits, 0)", bits=unpacked)
    if len(words) == len(stage.columns):
        return unpacked
    return case([(sql(":mask > 0", **parts), unpacked)], held)


def _branch(stage: Stage, n: int) -> Expr:
    parts = {"key": column(f"key{n}"), "cut": column(f"cut{n}"), "listed": column("branch", f"l{n}")}
    shapes = {
        Way.ABOVE: "CAST(:key > :cut AS INT)",
        Way.BELOW: "CAST(:key <= :cut AS INT)",
        Way.EACH: ":key - 1",
        Way.LISTED: ":listed",
    }
    return _by(column(f"way{n}"), {int(way): sql(shapes[way], **parts) for way in sorted(stage.ways)})


def _by(selector: Expr, options: Mapping[int, Expr]) -> Expr:
    *others, (_, last) = options.items()
    return case([(integer(number), option) for number, option in others], last, of=selector)


def spread(rows: Relation, layout: Layout, shares: Relation) -> exp.Query:
    """Rows in a `waiting` slot of `shares` go to each `child`, with that `share` of their weight."""
    amount = "CASE WHEN share IS NULL THEN :amount ELSE FLOOR(:amount * share + :half) END"
    return query(
        """
        SELECT * FROM (
            SELECT COALESCE(child, slot) AS slot, y, :amounts, :features
            FROM :rows AS r LEFT JOIN :shares AS b ON r.slot = b.waiting
        ) AS fragments WHERE w > 0
        """,
        amounts=[named(sql(amount, amount=column(name), half=0.5), name) for name in layout.amounts],
        features=layout.features,
        rows=rows,
        shares=shares,
    )


def with_any_feature(rows: Relation, layout: Layout) -> exp.Query:
    known = any_of(sql(":key IS NOT NULL", key=field.value()) for field in layout.keys)
    return query("SELECT * FROM :rows AS r WHERE :known", rows=rows, known=known)


def by_fold(rows: Relation, layout: Layout, folds: Relation, *, held_out: bool) -> exp.Query:
    """For each `tree` of `folds`, under that slot: the rows of its `hidden` fold, or else all the others."""
    return query(
        "SELECT tree AS slot, :carried FROM :rows AS r JOIN :folds AS f ON :condition",
        carried=layout.carried,
        rows=rows,
        folds=folds,
        condition=sql("r.fold = f.hidden" if held_out else "r.fold <> f.hidden"),
    )
