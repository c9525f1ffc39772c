"""Writes files atomically, so that a failure leaves the old file whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqltree.errors import OutputError
from sqltree.terms import either

PathLike = str | os.PathLike[str]


def exists_error(name: str) -> OutputError:
    remedy = either("replace=True (--replace)", "--replace")
    return OutputError(f"{name!r} exists. Choose another name, or pass {remedy}.")


def expanded(path: PathLike) -> Path:
    """Expand `~` and `~user`. As in a shell, `~data` is a plain name if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for it)


def check_writable(path: PathLike, *, replace: bool) -> Path:
    """Refuse a path that cannot take a new file, before any work is spent on its content."""
    target = expanded(path)
    try:
        is_folder = target.is_dir()
    except OSError as error:  # as for a name that is too long
        raise _unwritable(path, error) from error
    if is_folder:
        raise OutputError(f"{str(path)!r} is a folder. Give the name of a file.")
    if target.exists() and not replace:
        raise exists_error(str(path))
    if not target.parent.is_dir():
        raise OutputError(f"The folder {str(target.parent)!r} does not exist. Create it first.")
    return target


@contextmanager
def writing(path: PathLike, *, replace: bool) -> Iterator[Path]:
    """Yield a temporary path to write to, and move it to `path` only if the block succeeds."""
    target = check_writable(path, replace=replace).resolve()
    if target.exists() and not target.is_file():
        raise OutputError(f"{str(path)!r} is not a regular file. Give the name of a file.")
    # The end of the name tells DuckDB the compression, and the whole of it might leave no room.
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name[-40:]}")
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str, *, replace: bool) -> None:
    with writing(path, replace=replace) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def _unwritable(path: PathLike, error: OSError) -> OutputError:
    return OutputError(f"Cannot write {str(path)!r}: {error.strerror}. Choose another place.")
