"""The flags that settle how a text file is read."""

import codecs
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from sqltree.errors import ParameterError
from sqltree.names import as_list
from sqltree.terms import parameter

# From Python's name to DuckDB's, for those that it reads without an extension.
ENCODINGS = {"utf-8": "utf-8", "utf-8-sig": "utf-8", "utf-16": "utf-16", "iso8859-1": "latin-1"}


def _flag(meaning: str) -> Any:
    return field(default=None, metadata={"help": meaning})


@dataclass(frozen=True)
class Reading:
    """How to read a CSV or TSV file. What is None is worked out from the file."""

    delimiter: str | None = _flag(r"What stands between a text file's cells, such as ';' or '\t'.")
    decimal: str | None = _flag("The decimal mark in a text file: '.' or ','.")
    date_format: str | None = _flag("How a text file writes dates, such as '%d/%m/%Y'.")
    skip_rows: int | None = _flag("The number of lines above a text file's header.")
    na_value: str | None = _flag("What marks a gap in a text file, besides an empty cell, such as -999.")
    encoding: str | None = _flag("A text file's encoding: utf-8 (the default), utf-16 or latin-1.")
    text_columns: Sequence[str] | None = _flag("Columns of a text file to keep as written, such as codes.")

    # A column that the job at hand does not read needs no type, so it can neither be altered nor be at fault.
    is_unused: Callable[[str], bool] = field(default=lambda name: False, compare=False)

    def keeps_as_written(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.text_columns or ()) or self.is_unused(name)

    def leaving_out(self, is_unused: Callable[[str], bool], where: str | None) -> "Reading":
        """Mark the columns that need no type, except any that the condition `where` may name."""
        condition = (where or "").lower()
        return replace(self, is_unused=lambda name: is_unused(name) and name.lower() not in condition)

    def __post_init__(self) -> None:
        if self.delimiter in (r"\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise self._refusal("delimiter", "Give one character, such as ';'.")
        if self.decimal not in (None, ".", ","):
            raise self._refusal("decimal", "Give '.' or ','.")
        if self.date_format is not None and "%" not in self.date_format:
            raise self._refusal("date_format", "Give one such as '%d/%m/%Y'.")
        object.__setattr__(self, "text_columns", as_list(self.text_columns))
        if self.na_value is not None:
            object.__setattr__(self, "na_value", str(self.na_value))
        if self.encoding is not None:
            try:
                object.__setattr__(self, "encoding", ENCODINGS[codecs.lookup(self.encoding).name])
            except LookupError:
                raise self._refusal("encoding", "Give utf-8, utf-16 or latin-1.") from None
        if self.skip_rows is not None and (not isinstance(self.skip_rows, int) or self.skip_rows < 0):
            raise self._refusal("skip_rows", "Give a whole number, 0 or more.")

    def _refusal(self, name: str, remedy: str) -> ParameterError:
        return ParameterError(f"{parameter(name)} cannot be {getattr(self, name)!r}. {remedy}")


FLAGS = {each.name: each.metadata["help"] for each in fields(Reading) if each.metadata}
