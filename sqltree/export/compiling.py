"""Compiles a model to SQL text: one expression, or a whole SELECT."""

from sqlglot import exp

from sqltree.dialects import Dialect, dialect_named
from sqltree.errors import ParameterError, suggest
from sqltree.export import select
from sqltree.export.folding import with_folding
from sqltree.export.formatting import formatted
from sqltree.model import Model, NamedTree, Value
from sqltree.queries import expressions
from sqltree.sql.identifiers import table_named
from sqltree.terms import either, parameter, with_flag
from sqltree.wording.phrases import describe_value

OUTPUTS = ("prediction", "leaf", "probability", "reason")


def to_sql(
    model: Model,
    dialect: str = "duckdb",
    output: str = "prediction",
    label: Value | None = None,
    *,
    fold_names: bool | None = None,
) -> str:
    """Compile one expression for each row's prediction, leaf, reason, or probability of `label`."""
    spelling = dialect_named(dialect)
    tree = with_folding(model.named_tree, spelling, fold_names)
    if output not in OUTPUTS:
        raise ParameterError(f"There is no output {output!r}. {suggest(output, OUTPUTS)}")
    if output == "probability":
        return formatted(expressions.probability(tree, _class_index(tree, label), spelling), spelling)
    if label is not None:
        wanted = either('output="probability"', "--value probability")
        raise ParameterError(
            f"{parameter('label')} picks the class of a probability. Leave it out, or pass {wanted}."
        )
    build = {"prediction": expressions.prediction, "leaf": expressions.leaf, "reason": select.reason}[output]
    return formatted(build(tree, spelling), spelling)


def to_select(
    model: Model,
    table: str,
    dialect: str = "duckdb",
    probabilities: bool = False,
    reasons: bool = False,
    *,
    fold_names: bool | None = None,
) -> str:
    """Compile a SELECT that gives the columns of `table`, and the predictions for each row."""
    spelling = dialect_named(dialect)
    tree = with_folding(model.named_tree, spelling, fold_names)
    taken = select.trained_names(tree)
    query = select.scored(
        tree, _table(table, spelling), spelling, taken=taken, probabilities=probabilities, reasons=reasons
    )
    return formatted(query, spelling)


def _class_index(tree: NamedTree, label: Value | None) -> int:
    """Find a class by its value or by its text. Of two classes, the last is the default."""
    select.check_has_probabilities(tree)
    classes = tree.classes
    if label is None and len(classes) <= 2:
        return len(classes) - 1
    texts = [str(known) for known in classes]
    for spellings in (classes, texts, [describe_value(known, tree.target.kind) for known in classes]):
        if label in spellings:
            return spellings.index(label)  # type: ignore[arg-type]
    if label is None:
        raise ParameterError(
            f"Say which class's probability to give, with {with_flag('label')}. {suggest('', texts)}"
        )
    raise ParameterError(f"There is no class {label!r}. {suggest(label, texts)}")


def _table(name: str, dialect: Dialect) -> exp.Table:
    if not isinstance(name, str):
        raise ParameterError(
            "table must be a name, such as 'mart.customers'. To score data, use predict_table."
        )
    return table_named(name, dialect)
