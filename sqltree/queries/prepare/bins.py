"""From keys to bins by arithmetic, and the sample that shows which arithmetic suits a column."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from sqlglot import exp

from sqltree.queries.prepare.keys import Input, key_column
from sqltree.queries.prepare.source import Relation
from sqltree.queries.prepare.staging import GOLDEN_RATIO
from sqltree.sql.build import Expr, case, query, sql, total, union_all


@dataclass(frozen=True)
class Piece:
    """The keys from `low` to `high`, as one bin, or with a bin ending at each multiple of `step`."""

    low: float
    high: float
    step: Fraction | None = None
    is_dense: bool = False  # keys lie all over its bins, so the edges themselves make good thresholds

    def place(self, key: float) -> int:
        """The very arithmetic of `_placed`, so that no key can fall outside its piece's bins."""
        if not self.step:
            return 0
        top, bottom = self.step.as_integer_ratio()
        return math.ceil(key * (bottom / top) if top < bottom else key / (top / bottom))

    @cached_property
    def bins(self) -> int:
        return self.place(self.high) - self.place(self.low) + 1


Binning = tuple[Piece, ...]


def bin_count(pieces: Sequence[Piece]) -> int:
    return sum(piece.bins for piece in pieces)


def bin_of(pieces: Sequence[Piece], key: float) -> int:
    """The bin that `binned` gives."""
    first = 1
    for piece in pieces[:-1]:
        if key <= piece.high:
            return first + piece.place(max(key, piece.low)) - piece.place(piece.low)
        first += piece.bins
    return first + pieces[-1].place(max(key, pieces[-1].low)) - pieces[-1].place(pieces[-1].low)


def upper_edge(pieces: Sequence[Piece], bin_: int) -> Fraction:
    for piece in pieces:
        if bin_ < piece.bins and piece.step:
            return (piece.place(piece.low) + bin_ - 1) * piece.step
        if bin_ == piece.bins:
            break
        bin_ -= piece.bins
    return Fraction(repr(piece.high))


def binned(key: Expr, pieces: Sequence[Piece], *, whole: bool, has_gaps: bool, first: int = 1) -> Expr:
    """The key's bin, counting from `first`. It never falls as the key rises, and is NULL for NULL."""
    if len(pieces) == 1:
        return _placed(key, pieces[0], first, whole=whole, has_gaps=has_gaps)
    left, right = pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]
    below = binned(key, left, whole=whole, has_gaps=False, first=first)
    above = binned(key, right, whole=whole, has_gaps=has_gaps, first=first + bin_count(left))
    return case([(sql(":key <= :edge", key=key, edge=left[-1].high), below)], above)


def _placed(key: Expr, piece: Piece, first: int, *, whole: bool, has_gaps: bool) -> Expr:
    if not piece.step:
        return sql("CASE WHEN :key IS NOT NULL THEN :bin END" if has_gaps else ":bin", key=key, bin=first)
    offset = float(piece.place(piece.low) - first)
    if whole and piece.step == 1:
        return sql(":key - :offset", key=key, offset=offset) if offset else key
    if piece.step < 1:
        return sql("CEIL(:key * :each) - :offset", key=key, each=float(1 / piece.step), offset=offset)
    return sql("CEIL(:key / :step) - :offset", key=key, step=float(piece.step), offset=offset)


def sample(keyed: Relation, inputs: Mapping[int, Input], share: float) -> exp.Query:
    """About a share of the rows, picked by their values alone: the same in any order, and on any engine."""
    terms = []
    for position, (index, input_) in enumerate(inputs.items(), start=1):
        key, factor = key_column(index), 2.0**30 * (1 + position * GOLDEN_RATIO % 1)
        term = sql(":key * :factor", key=key, factor=factor / max(abs(input_.low), abs(input_.high), 1e-200))
        if position == 1:  # beside one huge outlier, all other values would hash alike
            term = sql(":term + :key / (ABS(:key) + 1) * :factor", term=term, key=key, factor=factor / math.e)
        terms.append(sql("COALESCE(:term, 0)", term=term) if input_.has_gaps else term)
    # The constant keeps rows of zeros, which are often many, out of the sample.
    hashed = sql(":terms + :phase", terms=total(terms), phase=GOLDEN_RATIO)
    return query(
        "SELECT :keys FROM (SELECT k.*, :hashed AS hashed FROM :keyed AS k) AS h "
        "WHERE hashed - FLOOR(hashed) < :share",
        keys=[key_column(index) for index in inputs],
        hashed=hashed,
        keyed=keyed,
        share=share,
    )


def landmarks(
    keyed: Relation, features: Sequence[int], *, cells: int, fine_tails: bool, few: int, heavy: float
) -> exp.Query:
    """Each feature's least key, the keys that end its quantile cells, and those with a `heavy` share of rows.

    A feature with at most `few` distinct keys gives them all. Rows: feature, key, share, distinct keys.
    """
    # Unlike a sine, a square root is rounded alike by every engine.
    cell = "FLOOR(:cells * (SQRT(:u) - SQRT(1 - :u) + 1) / 2)" if fine_tails else "FLOOR(:cells * :u)"
    counts = union_all(
        query(
            "SELECT :index AS feature, :key AS k, COUNT(*) AS n FROM :keyed AS r "
            "WHERE :key IS NOT NULL GROUP BY :key",
            index=index,
            key=key_column(index),
            keyed=keyed,
        )
        for index in features
    )
    # A common value counts for one cell at most, which leaves the other cells to the other values.
    return query(
        """
        WITH counts AS MATERIALIZED (SELECT * FROM :counts AS u),
        sizes AS (SELECT feature, SUM(n) AS known, COUNT(*) AS kinds FROM counts GROUP BY feature),
        capped AS MATERIALIZED (
            SELECT c.feature, k, kinds, CAST(n AS DOUBLE) / known AS share,
                   CAST(CASE WHEN n * :cells > known THEN CEIL(known / :cells) ELSE n END AS DOUBLE) AS own
            FROM counts AS c JOIN sizes AS z ON c.feature = z.feature),
        running AS (
            SELECT c.*, whole,
                   SUM(own) OVER (PARTITION BY c.feature ORDER BY k ROWS UNBOUNDED PRECEDING) AS upto
            FROM capped AS c JOIN (SELECT feature, SUM(own) AS whole FROM capped GROUP BY feature) AS z
              ON c.feature = z.feature)
        SELECT feature, k, share, kinds FROM running
        WHERE kinds <= :few OR share >= :heavy OR upto = own OR :after > :before
        ORDER BY feature, k
        """,
        counts=counts,
        cells=float(cells),
        few=few,
        heavy=heavy,
        after=sql(cell, cells=cells, u=sql("upto / whole")),
        before=sql(cell, cells=cells, u=sql("(upto - own) / whole")),
    )
