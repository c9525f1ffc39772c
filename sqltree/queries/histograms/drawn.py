"""Counting, in DuckDB, only the features that each node has drawn."""

from sqlglot import exp

from sqltree.queries.histograms.counts import bin_or_null, count_sums, counted_rows, row_values
from sqltree.queries.histograms.histogram import HistogramFormat
from sqltree.queries.prepare.layout import Layout, chosen_field, columns_of, with_known_range
from sqltree.sql.build import (
    Relation,
    column,
    columns,
    duckdb_query,
    duckdb_sql,
    integer,
    named,
    pick,
    query,
    sql,
)


def drawn_values(
    rows: Relation, layout: Layout, form: HistogramFormat, scales: Relation | None, drawn: Relation
) -> exp.Query:
    """Give a count for each row, and each feature that its node has `drawn`.

    `drawn` has `node`, `feature`, the `place` of its column among those of the bins, its `shift` and `mask`.
    """
    names = [each.name for each in columns_of(layout.bins)]
    amounts = [column(name) if x else named(integer(1), name) for name, x in form.row_amounts.items()]
    return query(
        "SELECT wide_rows.node, :labels, :amounts, feature, :bin AS bin "
        "FROM :rows AS wide_rows JOIN :drawn AS drawn ON wide_rows.node = drawn.node",
        labels=columns(*form.objective.group_keys[1:]),
        amounts=amounts,
        bin=chosen_field(names, layout.bins, *columns("place", "shift", "mask")),
        rows=counted_rows(rows, scales, row_values(form, layout.bins)),
        drawn=drawn,
    )


def drawn_counts(
    rows: Relation,
    layout: Layout,
    form: HistogramFormat,
    scales: Relation | None,
    drawn: Relation,
    pairs: int,
) -> exp.Query:
    """Sum the `drawn_values` of packed rows by one small key. `drawn` also numbers each `pair`, from 0."""
    labels, radix = form.objective.labels or 1, layout.bin_radix
    word = pick(column("place"), dict(enumerate(columns_of(layout.bins))))
    key = duckdb_sql(
        ":group * :radix | ((:word >> shift) & mask)",
        group=sql("pair * :labels + target", labels=labels) if form.objective.labels else column("pair"),
        radix=radix,
        word=word,
    )
    label = duckdb_sql("cell // :radix % :labels AS target", radix=radix, labels=labels)
    return duckdb_query(
        """
        SELECT node, feature, :label, :bin AS bin, :amounts
        FROM (SELECT :key AS cell, :sums
              FROM :rows AS wide_rows JOIN :drawn AS drawn USING (node) GROUP BY 1) AS cells
        JOIN :drawn AS drawn ON cell // :cells = pair
        """,
        label=[label] if form.objective.labels else [],
        bin=bin_or_null(sql("cell % :radix", radix=radix), layout),
        amounts=columns(*form.row_amounts),
        key=with_known_range(key, pairs * labels * radix),
        sums=count_sums(form),
        rows=counted_rows(rows, scales, row_values(form, layout.bins)),
        drawn=drawn,
        cells=labels * radix,
    )
