"""What goes to stderr: in the command line's own terms, and with no password."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

from sqltree.cli.flags import PARAMETERS, READING, flag_for
from sqltree.errors import SqltreeWarning

_PASSWORD = re.compile(r"(://[^\s:/@]*:)\S*(?=@)|(password\s*=\s*)(?:'[^']*'|[^\s&]+)", re.IGNORECASE)

_FIT_ARGUMENTS = ("target", "features", "exclude", "sample_weight", "validation", "where", "task")
_OTHER_ARGUMENTS = ("threads", "memory_limit", "replace", "label", "name", "ref")
_NAME = "|".join([*PARAMETERS, *READING, *_FIT_ARGUMENTS, *_OTHER_ARGUMENTS])
_PHRASES = {
    "C45Classifier": "--algorithm c45",
    "ID3Classifier": "--algorithm id3",
    "DecisionTreeClassifier": "--task classification",
    "DecisionTreeRegressor": "fit --algorithm cart --task regression",
    'output="probability"': "--value probability",
    "to_sql": "sqltree export",
    "sqltree.connect(...).table(name), or --db": "give the file to --db, and the table as SOURCE",
    "a dict from class to a weight from 0": "weights from 0 as in yes=5,no=1",
    "or None": "or none",
    ", None": ", none",
}
_PYTHON_TERMS = re.compile(
    rf"""
      \w+(?:=\S+)?\ \((?P<flag>--[a-z-]+[^()]*)\)
    | parameter\ '(?P<unknown>{_NAME})'
    | (?<![\w-])(?P<keyword>{_NAME})=(?:True|["']?(?P<value>[\w.]*\w)["']?)?
    | (?P<name>
        (?<![\w-])(?=[a-z]+_)(?:{_NAME})\b  # a name with an underscore is no English word
        | ^(?:{_NAME})\b  # and no sentence starts in lower case
      )
    | {"|".join(map(re.escape, _PHRASES))}
    | (?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")  # the user's own text, which stays as it is
    """,
    re.VERBOSE,
)


def say(message: str) -> None:
    click.echo(_PASSWORD.sub(r"\1\2***", message), err=True)


def in_flag_terms(message: str) -> str:
    """A message of the library, with a flag in place of each Python name."""
    return _PYTHON_TERMS.sub(_flag_term, message)


def _flag_term(match: re.Match[str]) -> str:
    if match["unknown"]:
        return f"flag {flag_for(match['unknown'])}"
    if match["value"] == "False":
        return flag_for(f"no_{match['keyword']}")
    if name := match["keyword"] or match["name"]:
        return " ".join(filter(None, [flag_for(name), match["value"]])).replace("None", "none")
    return match["flag"] or _PHRASES.get(match[0], match[0])


@contextmanager
def showing_warnings() -> Iterator[None]:
    """Each warning as one line, without Python's file name and source."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", SqltreeWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {in_flag_terms(str(message))}")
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
