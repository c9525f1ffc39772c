"""The scratch table that training reads: each row's `slot`, target `y`, weight, fold and bins."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.sql.build import Expr, column, named, query, sql, total

WORD_BITS = 63

# The fractional parts of its multiples spread more evenly than those of any other number.
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Field:
    """Where a feature is kept: in a column of its own, or in some `bits` of a word, with 0 for missing."""

    column: str
    has_gaps: bool
    shift: int = 0
    bits: int = 0

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    def stored(self) -> Expr:
        """The field as it is kept, which is the quickest form to group by."""
        if not self.bits:
            return column(self.column)
        word = column(self.column)
        shifted = sql(":word >> :shift", word=word, shift=self.shift) if self.shift else word
        return narrowed(sql(":shifted & :mask", shifted=shifted, mask=self.mask), self.mask)

    def value(self) -> Expr:
        has_zeros = self.bits and self.has_gaps
        return sql("NULLIF(:stored, 0)", stored=self.stored()) if has_zeros else self.stored()


@dataclass(frozen=True)
class Layout:
    """The columns of staged rows. Tests compare `keys`, and the search counts `bins`; mostly they are one.

    Weights are whole numbers of a small unit, so that their sums are exact, whatever the order of the rows.
    """

    keys: tuple[Field, ...]
    bins: tuple[Field, ...]
    has_weight: bool  # in column w; without it each row weighs 1
    has_count: bool  # in column n, for rows that are fractions or several; else w or 1 says how many

    @property
    def is_packed(self) -> bool:
        return any(field.bits for field in self.bins)

    @property
    def weight(self) -> Expr:
        return column("w") if self.has_weight else sql("1")

    @property
    def amounts(self) -> list[str]:
        return ["w"] * self.has_weight + ["n"] * self.has_count

    @property
    def features(self) -> list[Expr]:
        return [column(name) for name in dict.fromkeys(field.column for field in self.keys + self.bins)]

    @property
    def bin_columns(self) -> list[Expr]:
        return [column(name) for name in dict.fromkeys(field.column for field in self.bins)]

    @property
    def carried(self) -> list[Expr]:
        """What a row keeps on its way down the tree: all but its slot and its fold."""
        return [column("y"), *map(column, self.amounts), *self.features]


def narrowed(value: Expr, most: int) -> Expr:
    """A whole number from 0, in DuckDB's smallest type for it. A wider key makes a GROUP BY far slower."""
    name = "UTINYINT" if most < 2**8 else "USMALLINT" if most < 2**16 else "BIGINT"
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type[name]))


def packed(loose: Sequence[Field], sizes: Mapping[int, int]) -> tuple[Field, ...]:
    """The fields that have so many bins, side by side in few words. Few columns are quick to rewrite."""
    fields, word, shift = list(loose), 0, 0
    for index, size in sorted(sizes.items()):
        bits = max(size, 1).bit_length()
        if shift + bits > WORD_BITS:
            word, shift = word + 1, 0
        fields[index] = Field(f"p{word}", loose[index].has_gaps, shift, bits)
        shift += bits
    return tuple(fields)


def field_columns(values: Mapping[Field, Expr]) -> list[Expr]:
    """The columns that hold these fields."""
    columns, halves = [], dict[str, dict[int, list[Expr]]]()
    for field, value in values.items():
        if not field.bits:
            columns.append(named(value, field.column))
            continue
        # Doubles are the quickest to add, but hold only half a word exactly.
        half, shift = divmod(field.shift, 32)
        known = sql("COALESCE(:value, 0)", value=value) if field.has_gaps else value
        shifted = sql(":known * :place", known=known, place=2.0**shift) if shift else known
        halves.setdefault(field.column, {}).setdefault(half, []).append(shifted)
    shapes = ("CAST(:terms AS BIGINT)", "CAST(:terms AS BIGINT) << 32")
    return columns + [
        named(
            total(sql("(:half)", half=sql(shapes[half], terms=total(terms))) for half, terms in word.items()),
            name,
        )
        for name, word in halves.items()
    ]


def dealt(order: Sequence[Expr]) -> Expr:
    """A number from 0 to 1 for each row, spread evenly along this order and with no period."""
    place = sql("ROW_NUMBER() OVER (ORDER BY :first)", first=order[0])
    place.args["order"].set("expressions", [exp.Ordered(this=key, nulls_first=True) for key in order])
    return sql(":place * :golden - FLOOR(:place * :golden)", place=place, golden=GOLDEN_RATIO)


def merged(rows: Relation, layout: Layout, others: Sequence[Expr]) -> exp.Query:
    """Equal rows as one, with their weights added up."""
    return query(
        "SELECT 0 AS slot, :alike, :amounts FROM :rows AS r GROUP BY :alike",
        alike=[column("y"), *others, *layout.features],
        amounts=[named(sql("SUM(:amount)", amount=column(name)), name) for name in layout.amounts],
        rows=rows,
    )
