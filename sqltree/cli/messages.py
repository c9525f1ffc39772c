"""Prints messages, warnings and SQL on stderr, with any password hidden."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

from sqltree.errors import SqltreeWarning

_PASSWORD = re.compile(
    r"(://[^\s:/@]*:)\S*(?=@)|((?:password|token)\s*=\s*)(?:'[^']*'|[^\s&]+)", re.IGNORECASE
)


def say(message: str) -> None:
    click.echo(_PASSWORD.sub(r"\1\2***", message), err=True)


@contextmanager
def showing_warnings() -> Iterator[None]:
    """Print each warning as one line, without Python's file name and source."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", SqltreeWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        yield


@contextmanager
def showing_sql() -> Iterator[None]:
    log, handler = logging.getLogger("sqltree.sql"), _SqlHandler()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeHandler(handler)


class _SqlHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.getMessage()};\n")
