"""Imports the libraries that only some formats need."""

from importlib import import_module
from typing import Any

from sqltree.errors import DataError


def library(module: str, extra: str, needed_by: str) -> Any:
    """Import a module, or else name the extra that installs it."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        raise DataError(
            f'{needed_by} needs {package}. Run pip install ".[{extra}]" in the sqltree checkout.'
        ) from None
