"""The flags that several commands share, and those of the algorithms."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import click

from sqltree.sources.reading import FLAGS as READING
from sqltree.terms import flag

Command = TypeVar("Command", bound=Callable[..., Any])

# A placeholder for the value, and the help. `algorithms.configure` checks the values.
PARAMETERS: Mapping[str, tuple[str, str]] = {
    "max_depth": ("N|none", "The most splits on a path. Default: 8 in cart, else none."),
    "min_impurity_decrease": ("X", "The least that a split must gain, weighted by its share of the rows."),
    "categorical_features": ("COLS|all", "Columns of numbers or dates to treat as categories."),
    "max_bins": ("N|auto|none", "Thresholds tried for a column; none tries all. Default: auto. Not in id3."),
    "prune": (
        "KIND",
        "none, reduced_error or early_stopping; cart: cv or cv_1se; c45: pessimistic, its default.",
    ),
    "validation_fraction": ("X", "The share of rows held out when there is no --validation. Default: 0.25."),
    "ccp_alpha": ("X", "The cost of a leaf in cost-complexity pruning, as in scikit-learn."),
    "max_samples": ("N", "Grow the tree on about so many rows, or this share. Its figures are of all rows."),
    "random_state": ("N", "The seed of that sample. Default: 0."),
    "criterion": ("NAME", "cart: gini (the default) or entropy; squared_error for regression."),
    "min_samples_split": ("N", "cart: the fewest rows, or share of rows, to split. Default: 2."),
    "min_samples_leaf": ("N", "cart: the fewest rows, or share of rows, in a leaf. Default: 1."),
    "max_leaf_nodes": ("N", "cart: the most leaves; the best splits are kept."),
    "class_weight": ("WEIGHTS", "cart: balanced, or a list such as yes=5,no=1."),
    "missing": ("learn|surrogate", "cart: how a missing value finds its branch. Default: learn."),
    "categorical_split": ("subset|one_vs_rest", "cart: how levels are divided. Default: subset."),
    "cp": ("X", "cart: the cost of a leaf relative to the root's error, as in rpart."),
    "cv": ("N|COL", "cart: the number of folds, or a column that gives each row's fold. Default: 10."),
    "min_cases": ("N", "c45: the weight that at least two branches must have. Default: 2."),
    "confidence": ("X", "c45: lower prunes more. Default: 0.25."),
    "subtree_raising": ("", "c45: whether pruning may put a branch in its parent's place. Default: yes."),
}


def split_names(lists: Sequence[str]) -> list[str] | None:
    """Parse lists of names such as `a,b`, from one flag or several. Quotes protect a comma."""
    lines = csv.reader(io.StringIO("\n".join(lists), newline=""), skipinitialspace=True)
    return [name for names in lines for name in names if name] if lists else None


def literal(text: str) -> int | float | str | None:
    """Parse a flag's value as a number or None, or else leave it as text."""
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return None if text.lower() == "none" else text


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Combine several flags into one decorator."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _names(name: str, meaning: str, metavar: str = "COLS") -> Callable[[Command], Command]:
    return click.option(
        flag(name),
        metavar=metavar,
        multiple=True,
        callback=lambda _context, _flag, lists: split_names(lists),
        help=meaning,
    )


def parameter(name: str) -> Callable[[Command], Command]:
    """Make a parameter's flag. It is None unless given, so that each algorithm keeps its own default."""
    metavar, meaning = PARAMETERS[name]
    if name == "categorical_features":
        return _names(name, meaning, metavar)
    if not metavar:
        return click.option(f"{flag(name)}/{flag('no_' + name)}", default=None, help=meaning)
    return click.option(flag(name), metavar=metavar, help=meaning)


def _reading(name: str) -> Callable[[Command], Command]:
    meaning = READING[name]
    if name == "text_columns":
        return _names(name, meaning)
    if name == "header":
        return click.option("--header/--no-header", default=None, help=meaning)
    type_ = int if name.startswith("skip_") else str
    return click.option(flag(name), type=type_, multiple=name == "na_value", help=meaning)


def output(meaning: str) -> Callable[[Command], Command]:
    return together(
        click.option("-o", "--output", "path", metavar="FILE", help=meaning),
        click.option("--replace", is_flag=True, help="Overwrite an output that exists."),
    )


model = click.argument("model_path", metavar="MODEL")

parameters = together(*map(parameter, PARAMETERS))

columns = together(
    click.option("--target", metavar="COL", required=True, help="The column to predict."),
    _names("features", "Use only these columns, as a,b,c."),
    _names("exclude", "Use every column but these."),
)

extra_columns = together(
    click.option("--probabilities", is_flag=True, help="Add a column for each class's probability."),
    click.option("--reasons", is_flag=True, help="Add a column with each row's rule, in words."),
)

as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print the figures as JSON, at full precision."
)

sample_weight = click.option(
    "--sample-weight", metavar="COL", help="The column that holds each row's weight."
)

_source_flags = together(
    click.option("--where", metavar="SQL", help='Use only the rows that meet this, such as "year < 2020".'),
    click.option("--db", metavar="URL", help="A database file, or a URL such as postgresql:// or trino://."),
    *map(_reading, READING),
    click.option("--threads", type=int, metavar="N", help="DuckDB's threads. Default: one for each core."),
    click.option("--memory-limit", metavar="SIZE", help="DuckDB's memory, such as 2GB. It spills past that."),
    click.option("--show-sql", is_flag=True, help="Print each statement on stderr as it is sent."),
)

source = together(click.argument("source", nargs=-1, required=True, metavar="SOURCE"), _source_flags)

optional_source = together(click.argument("source", nargs=-1, metavar="[SOURCE]"), _source_flags)
