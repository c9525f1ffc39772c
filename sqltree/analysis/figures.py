"""The base of the results of `evaluate`, `drift` and `diff`: figures by name, and a report to read."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from sqltree.display.blocks import Block, as_text
from sqltree.errors import suggest

# A prompt or a notebook shows this many lines of a long table; `print` shows them all.
MOST_LINES_SHOWN = 20


class Figures(Mapping[str, Any]):
    """Numbers and data frames. Each is an attribute and a key: `result.rows`, `result["rows"]`."""

    def __init__(self, **figures: Any) -> None:
        self._figures = figures

    def __getitem__(self, name: str) -> Any:
        if name not in self._figures:
            raise KeyError(self._unknown(name))
        return self._figures[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._figures:
            raise AttributeError(self._unknown(name))
        return self._figures[name]

    def __contains__(self, name: object) -> bool:
        return name in self._figures

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._figures]

    def __str__(self) -> str:
        return as_text(self._blocks(None))

    def __repr__(self) -> str:
        return as_text(self._blocks(MOST_LINES_SHOWN))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def to_dict(self) -> dict[str, Any]:
        """Give the figures in JSON's types. A table is a list of records, and an undefined number is None."""
        return {name: _plain(figure) for name, figure in self._figures.items()}

    @abstractmethod
    def _blocks(self, most_lines: int | None) -> list[Block]:
        """Write the report's parts, its title first, with long tables cut to `most_lines`."""

    @abstractmethod
    def _description(self) -> str:
        """Say what this result is, to open a sentence."""

    def _unknown(self, name: str) -> str:
        return f"{self._description()} has no {name!r}. {suggest(name, self._figures)}"


def _plain(figure: Any) -> Any:
    match figure:
        case pd.DataFrame() if figure.columns.name:  # a matrix, with the user's values on both sides
            return {"labels": _plain(list(figure.index)), "counts": _plain(figure.to_numpy().tolist())}
        case pd.DataFrame():
            name, records = figure.index.name, figure.to_dict("records")
            if name is not None:
                key = "label" if name in figure.columns else name
                records = [{key: label, **own} for label, own in zip(figure.index, records, strict=True)]
            return _plain(records)
        case dict():
            return {name: _plain(part) for name, part in figure.items()}
        case list() | tuple():
            return list(map(_plain, figure))
        case np.generic():
            return _plain(figure.item())
        case float() if not math.isfinite(figure):
            return None if math.isnan(figure) else str(figure)
        case date() | Decimal():
            return None if figure is pd.NaT else str(figure)
    return figure
