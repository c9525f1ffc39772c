"""Reads CSV and TSV files."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import groupby, takewhile

from sqlglot import exp

from sqltree.engines.duckdb import DuckDB
from sqltree.errors import DataError, EngineError, warn
from sqltree.names import position_of
from sqltree.sources.csv_structure import TextLayout, layout_of
from sqltree.sources.paths import File
from sqltree.sources.plain_text import encoding_error
from sqltree.sources.reading import Reading
from sqltree.sources.scans import Known, Scan
from sqltree.sources.spellings import NOTHING
from sqltree.sources.steps import select_from
from sqltree.sources.types import MISFIT, Choice, Types
from sqltree.sql.build import Relation, duckdb_sql, user_column, user_named
from sqltree.terms import with_flag

_IRREGULAR = re.compile("Expected Number of Columns|invalid state")
_KEEP = "Read the file once, and keep its rows with their types."


def read_text(engine: DuckDB, files: list[File], reading: Reading, known: Known) -> Scan:
    """Read the files' rows with their types. For training, keep them in a table, to be read many times."""
    try:
        layouts = {file: layout for file in files if (layout := layout_of(engine, file, reading))}
        if not layouts:
            skipped = (
                " but for the lines that are skipped" if reading.skip_rows or reading.skip_footer else ""
            )
            raise DataError(f"{files[0].name!r} is empty{skipped}. Give a file with a header.")
        _check_alike(layouts)
        for name in reading.text_columns or ():
            position_of(name, next(iter(layouts.values())).names, "The text column", fold=str.lower)
        try:
            return _read(engine, layouts, known, reading, lenient=False)
        except EngineError as error:
            if not _IRREGULAR.search(str(error)):
                raise
        return _read(engine, layouts, known, reading, lenient=True)
    except EngineError as error:
        culprit = f"One of {files[0].name!r} and the files after it" if files[1:] else repr(files[0].name)
        if "unterminated quote" in str(error):
            raise DataError(
                f"{culprit} cannot be read. {error} Close the quote, "
                f"or if something else parts the cells, give {with_flag('delimiter')}, such as ' '."
            ) from error
        if not re.search("Invalid unicode|is not [-\\w]+ encoded", str(error)):
            raise
        raise encoding_error(culprit, reading) from error


def _check_alike(layouts: dict[File, TextLayout]) -> None:
    (first, expected), *others = [(file.name, set(layout.names)) for file, layout in layouts.items()]
    for file, names in others:
        if odd := sorted(names ^ expected):
            raise DataError(
                f"Only one of {first!r} and {file!r} has the column {odd[0]!r}. "
                "Give files with the same columns."
            )


def _read(
    engine: DuckDB,
    layouts: dict[File, TextLayout],
    known: Known,
    reading: Reading,
    *,
    lenient: bool,
) -> Scan:
    first = next(iter(layouts.values()))
    parts: list[exp.Query] = [
        layout.rows(engine, list(files), lenient=lenient)
        for layout, files in groupby(layouts, layouts.__getitem__)
    ]
    rows = reduce(lambda a, b: exp.Union(this=a, expression=b, distinct=False, by_name=True), parts)
    by_lower_case = {feature.name.lower(): feature.kind for feature in known.features}
    kinds = {
        name: by_lower_case[name.lower()] for name in rows.named_selects if name.lower() in by_lower_case
    }
    # A row with no value is a spacer, unless it can be a row to score whose features are all missing.
    is_all_features = len(kinds) == len(rows.named_selects)
    spaced = first.names if len(first.names) > 1 and not is_all_features else []
    markers = {
        name: [*reading.na_value, *(known.na_values if name in kinds else ())] for name in rows.named_selects
    }
    types = Types(engine, _cleaned(rows, spaced, markers), kinds, reading, first.delimiter)
    choice, relation = _typed(engine, types, keep=engine.private and not known)
    if not known:
        types.warn_of_doubts(choice)
        _warn_of_totals(engine, relation)
    # A delimiter at the end of each line makes a column with neither a name nor a value.
    nameless = [name for name, written in zip(first.names, first.header, strict=True) if not written]
    kept = [name for name in rows.named_selects if not (name in nameless and choice.get(name) is NOTHING)]
    if not first.has_header:  # its columns go by position, so an empty one stays
        return Scan(relation, na_values=types.na_values(choice))
    if nameless:
        relation = select_from(relation, "typed_rows", *map(user_column, kept))
    leading = takewhile(nameless.__contains__, kept)
    labels = [name for name in leading if not (spelling := choice.get(name)) or spelling.kind == "integer"]
    return Scan(relation, labels, types.na_values(choice))


def _typed(engine: DuckDB, types: Types, *, keep: bool) -> tuple[Choice, Relation]:
    # Most files go on as they start, and are read once. Elsewhere an error could end the user's transaction.
    if engine.private:
        try:
            rows = types.converted(choice := types.choose())
            if keep:
                return choice, engine.keep(rows, _KEEP)
            engine.fetch(select_from(rows, "typed_rows", duckdb_sql("COUNT(COLUMNS(*))")), "Check the types.")
            return choice, rows
        except (DataError, EngineError) as error:
            if isinstance(error, EngineError) and MISFIT not in str(error):
                raise
    types.survey_all()
    rows = types.converted(choice := types.choose())
    return choice, engine.keep(rows, _KEEP) if keep else rows


def _cleaned(rows: exp.Query, spaced: list[str], markers: Mapping[str, Sequence[str]]) -> exp.Select:
    """Replace each column's `markers` by NULL, and drop the rows in which all `spaced` columns are blank."""
    cells = [_without(markers[name], name) for name in rows.named_selects]
    cleaned = select_from(rows, "text_rows", *cells)
    if not spaced:
        return cleaned
    first, *others = [duckdb_sql("NULLIF(LTRIM(:x), '')", x=user_column(name)) for name in spaced]
    return cleaned.where(exp.Coalesce(this=first, expressions=others).is_(exp.null()).not_(), copy=False)


def _without(markers: Sequence[str], name: str) -> exp.Expr:
    if not markers:
        return user_column(name)
    gaps = [exp.Literal.string(marker.strip()) for marker in markers]
    cell = duckdb_sql("CASE WHEN TRIM(:x) NOT IN (:gaps) THEN :x END", x=user_column(name), gaps=gaps)
    return user_named(cell, name)


def _warn_of_totals(engine: DuckDB, rows: Relation) -> None:
    first = engine.columns(rows)[0]
    if first.kind != "text":
        return
    x = user_column(first.name)
    is_total = duckdb_sql("LOWER(:x) IN ('total', 'total:', 'totals', 'grand total', 'sum')", x=x)
    totals = select_from(rows, "typed_rows", x).where(is_total, copy=False).limit(2, copy=False)
    found = engine.fetch(totals, "Look for a row of totals.")
    if len(found) == 1:
        warn(
            f"One row starts with {found[0][0]!r}, and is read as data. If it holds totals, remove it, "
            f"or give {with_flag('skip_footer')}."
        )
