"""The table that every search reads: for each slot, feature and bin, the sums of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.queries.prepare.staging import Field, Layout, narrowed
from sqltree.sql.build import Expr, case, column, integer, named, query, sql, table, union_all

_PART = table("part")


@dataclass(frozen=True)
class Measures:
    """The sums that a bin holds: the weight `w`, then outcomes, then perhaps the number of rows `n`.

    The outcomes are a weight for each class, or the sum `s` of a scaled target if there are no classes.
    """

    classes: int
    counts_rows: bool = False
    magnifier: float = 1.0  # what a scaled target is multiplied by before it is rounded

    @property
    def outcomes(self) -> tuple[str, ...]:
        if not self.classes:
            return ("s",)
        # Of two classes, the first is the weight less the second.
        return ("c1",) if self.classes <= 2 else tuple(f"c{k}" for k in range(self.classes))

    @property
    def names(self) -> tuple[str, ...]:
        return ("w", *self.outcomes, *["n"] * self.counts_rows)

    @property
    def class_bits(self) -> int:
        return max(self.classes - 1, 0).bit_length()

    def columns(self) -> list[Expr]:
        return [column(name) for name in self.names]

    def each(self, template: str, prefix: str = "") -> list[Expr]:
        """A column for each measure. In the template, `:x` is the measure."""
        return [named(sql(template, x=column(name)), prefix + name) for name in self.names]


class Slots(NamedTuple):
    """A table of some of a level's slots, and for regression their scales."""

    table: Relation
    last: int


def summands(
    rows: Relation, layout: Layout, measures: Measures, slots: Slots | None, kept: Sequence[Expr] = ()
) -> exp.Query:
    """The rows of these slots, ready to be added up, with their bins or else the `kept` columns.

    Slot and class share the key `g`, since one key less makes a GROUP BY much quicker.
    """
    step = 1 << measures.class_bits
    key = sql("r.slot * :step + y", step=step) if measures.classes else sql("r.slot")
    if slots and layout.is_packed:
        key = narrowed(key, (slots.last + 1) * step - 1)
    columns = [named(key, "g"), *map(column, layout.amounts), *(kept or layout.bin_columns)]
    if not measures.classes:
        scaled = "FLOOR((y - origin) * inverse_span * :weight * :magnifier + :half)"
        columns.append(named(sql(scaled, weight=layout.weight, magnifier=measures.magnifier, half=0.5), "s"))
    if not slots:
        return query("SELECT :columns FROM :rows AS r", columns=columns, rows=rows)
    template = "SELECT :columns FROM :rows AS r JOIN :slots AS c ON r.slot = c.slot"
    return query(template, columns=columns, rows=rows, slots=slots.table)


def as_rows(part: Relation, layout: Layout, measures: Measures) -> exp.Query:
    """What totals are made from, out of summands. For regression those must have kept `y`."""
    return query(
        "SELECT g >> :bits AS slot, :y AS y, :amounts FROM :part AS p",
        bits=measures.class_bits,
        y=sql("g & :mask", mask=(1 << measures.class_bits) - 1) if measures.classes else column("y"),
        amounts=[column(name) for name in layout.amounts],
        part=part,
    )


def root_summands(rows: Relation) -> exp.Query:
    """While all rows are in slot 0, a class is all the key there is."""
    return query("SELECT *, y AS g FROM :rows AS r", rows=rows)


def counted(layout: Layout, measures: Measures) -> exp.Query:
    """A GROUP BY for each feature, each of which reads the summands in the step `part`."""
    counts = (grouped(_PART, layout, measures, index, field) for index, field in enumerate(layout.bins))
    return by_slot(union_all(counts), measures)


def counted_in_one_scan(layout: Layout, measures: Measures) -> exp.Query:
    """The same, by GROUPING SETS. Each bin must have a column of its own."""
    bins = [field.stored() for field in layout.bins]
    counts = query(
        """
        SELECT g, :feature AS feature, COALESCE(:bins) AS bin, :sums
        FROM :part AS p GROUP BY GROUPING SETS (:sets)
        """,
        feature=case((sql("GROUPING(:bin) = 0", bin=bin_), integer(i)) for i, bin_ in enumerate(bins)),
        bins=bins,
        sums=_sums(layout, measures),
        part=_PART,
        sets=[exp.Tuple(expressions=[column("g"), bin_]) for bin_ in bins],
    )
    return by_slot(counts, measures)


def unpivoted(layout: Layout, measures: Measures, features: Relation) -> exp.Query:
    """A row for each value, with no counting yet. On few rows, a short plan saves more than it costs."""
    values = [(integer(index), field.value()) for index, field in enumerate(layout.bins)]
    cells = query(
        "SELECT g, feature, :bin AS bin, :amounts FROM :part AS p CROSS JOIN :features AS f",
        bin=case(values, of=column("feature")),
        amounts=[named(column(held) if held else integer(1), name) for name, held in _held(layout, measures)],
        part=_PART,
        features=features,
    )
    return by_slot(cells, measures)


def grouped(part: Relation, layout: Layout, measures: Measures, index: int, field: Field) -> exp.Query:
    return query(
        "SELECT g, :index AS feature, :decoded AS bin, :sums FROM :part AS p GROUP BY g, :bin",
        index=index,
        decoded=field.value(),
        sums=_sums(layout, measures),
        part=part,
        bin=field.stored(),
    )


def _sums(layout: Layout, measures: Measures) -> list[Expr]:
    return [
        named(sql("SUM(:x)", x=column(held)) if held else sql("COUNT(*)"), name)
        for name, held in _held(layout, measures)
    ]


def _held(layout: Layout, measures: Measures) -> list[tuple[str, str | None]]:
    """What is added up, and the summands' column for it; None where each row counts 1."""
    names = [name for name in measures.names if name in ("w", "s", "n")]
    return [(name, name if name in (*layout.amounts, "s") else None) for name in names]


def by_slot(counts: exp.Query, measures: Measures) -> exp.Query:
    """Counts with a column for each measure. A bin still has a row for each class."""
    values: Mapping[str, Expr] = {
        name: sql(
            "CASE WHEN (g & :mask) = :k THEN w ELSE 0 END",
            mask=(1 << measures.class_bits) - 1,
            k=int(name[1:]),
        )
        for name in (measures.outcomes if measures.classes else ())
    }
    return query(
        "SELECT g >> :bits AS slot, feature, bin, :measures FROM :counts AS c",
        bits=measures.class_bits,
        measures=[
            named(sql("CAST(:x AS DOUBLE)", x=values.get(name, column(name))), name)
            for name in measures.names
        ],
        counts=counts,
    )


def of_slots(sums: Relation, slots: Relation) -> exp.Query:
    return query("SELECT s.* FROM :sums AS s JOIN :slots AS c ON s.slot = c.slot", sums=sums, slots=slots)


def subtracted(parents: Relation, siblings: Relation, families: Relation, measures: Measures) -> exp.Query:
    """For each `slot` of `families`, the sums of its `parent` less those of its `sibling`."""
    # Few engines can join quickly on NULL, so missing values meet under a number that no bin has.
    cell = "COALESCE(CAST(:bin AS DOUBLE), :none)"
    rest = [
        named(sql(":whole - COALESCE(:part, 0)", whole=column(name, "p"), part=column(name, "s")), name)
        for name in measures.names
    ]
    return query(
        """
        SELECT f.slot, p.feature, p.bin, :rest FROM :parents AS p
        JOIN :families AS f ON p.slot = f.parent
        LEFT JOIN (SELECT *, :own_cell AS cell FROM :siblings AS s) AS s
          ON s.slot = f.sibling AND s.feature = p.feature AND s.cell = :parents_cell
        WHERE p.w > COALESCE(s.w, 0)
        """,
        rest=rest,
        parents=parents,
        families=families,
        siblings=siblings,
        own_cell=sql(cell, bin=column("bin"), none=1e300),
        parents_cell=sql(cell, bin=column("bin", "p"), none=1e300),
    )


def added_up(parts: Relation, measures: Measures) -> exp.Query:
    """A weight far below the others can be stored as 0, and a bin with no weight has no mean to rank by."""
    return query(
        "SELECT slot, feature, bin, :sums FROM :parts AS u GROUP BY slot, feature, bin HAVING SUM(u.w) > 0",
        sums=measures.each("SUM(:x)"),
        parts=parts,
    )
