"""Writes a tree into a dbt project: a macro, a model that calls it, its YAML, and a test."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from pathlib import Path

import yaml
from sqlglot import exp

from sqltree.dialects import DIALECTS, Dialect, dialect_named
from sqltree.errors import LimitError, OutputError, ParameterError
from sqltree.export import select
from sqltree.export.dbt.probes import Probe, make_probes, wrong_answers
from sqltree.export.dbt.project import ADAPTERS, Project
from sqltree.export.formatting import formatted
from sqltree.files import PathLike, writing
from sqltree.model import Model, NamedTree
from sqltree.queries import expressions
from sqltree.terms import parameter, using_flags
from sqltree.wording.phrases import describe_levels, describe_name

MARK = "Written by sqltree. The next export replaces this file."

# Stands for the call of the macro while the SQL around it is made safe for Jinja.
_CALL = "\x00call\x00"


def to_dbt(
    model: Model, project_dir: PathLike, name: str, ref: str, dialect: str | None = None
) -> list[Path]:
    """Write the files for a model `name` that scores `ref(ref)`, and give their paths.

    The SQL is for `dialect`, or else for the targets in the project's profile, or else for every adapter.
    """
    _check_names(name, ref)
    tree, project = model.named_tree, Project(project_dir)
    dialects = [dialect_named(wanted) for wanted in ([dialect] if dialect else project.dialects())]
    models, macros, tests = (project.folders(resource)[0] for resource in ("model", "macro", "test"))
    macro, probes = f"{name}_prediction", make_probes(tree)
    [output] = select.free_names(["prediction"], select.trained_names(tree), DIALECTS["duckdb"])
    case = _by_adapter(partial(_case, tree), dialects, name)
    test = _by_adapter(partial(_test, tree, probes), dialects, name).replace(_CALL, f"{{{{ {macro}() }}}}")
    texts = {
        macros / f"{macro}.sql": _MACRO.format(mark=MARK, macro=macro, body=case),
        models / f"{name}.sql": _MODEL.format(mark=MARK, macro=macro, output=output.name, ref=ref),
        models / f"{name}.yml": f"# {MARK}\n{_properties(tree, name, ref, output.name)}",
        tests / f"{name}_probes.sql": _TEST.format(mark=MARK, name=name, body=test),
    }
    _check_name_is_free(project, name, models / f"{name}.sql")
    _write(texts)
    return list(texts)


_MACRO = """\
{{# {mark} #}}
{{% macro {macro}() -%}}
{body}
{{%- endmacro %}}
"""

_MODEL = """\
{{# {mark} #}}
SELECT
  s.*,
  {{{{ {macro}() }}}} AS {output}
FROM {{{{ ref('{ref}') }}}} s
"""

_TEST = """\
{{# {mark} #}}
{{# Rows made from the tree's thresholds and levels. It fails if one gets another answer than at export. #}}
-- depends_on: {{{{ ref('{name}') }}}}
{body}
"""


def _case(tree: NamedTree, dialect: Dialect) -> str:
    return formatted(expressions.prediction(tree, dialect), dialect)


def _test(tree: NamedTree, probes: list[Probe], dialect: Dialect) -> str:
    """Write the test's query on all probes, or on one for each leaf if that would be too long."""
    call = exp.Var(this=_CALL)
    beside = len(_case(tree, dialect).encode()) if dialect.max_query_bytes else 0
    with suppress(LimitError):
        return formatted(wrong_answers(tree, probes, call, dialect), dialect, beside)
    return formatted(wrong_answers(tree, probes[: len(tree.leaves)], call, dialect), dialect, beside)


def _by_adapter(write: Callable[[Dialect], str], dialects: Sequence[Dialect], name: str) -> str:
    """Write Jinja that picks each adapter's SQL. `adapter.dispatch` would hand Redshift PostgreSQL's."""
    types_by_text: dict[str, list[str]] = {}
    for dialect in dialects or DIALECTS.values():
        try:
            with nullcontext() if dialects else using_flags(False):  # the files are the same whoever asks
                text = _jinja_safe(write(dialect))
        except LimitError as error:
            if dialects:
                raise
            text = _failure(str(error))
        types_by_text.setdefault(text, []).extend(t for t, known in ADAPTERS.items() if known == dialect.name)
    lines: list[str] = []
    for text, types in types_by_text.items():
        lines += [f"{{%{'- elif' if lines else ' if'} target.type in {types} -%}}", text]
    other = _failure(f"{name} was not exported for this adapter. Export it again, with its dialect.")
    return "\n".join([*lines, "{%- else -%}", other, "{%- endif -%}"])


def _failure(message: str) -> str:
    escaped = re.sub(r"[^\w .,:]", lambda found: f"\\U{ord(found[0]):08x}", message)
    return f"{{{{ exceptions.raise_compiler_error('{escaped}') }}}}"


def _jinja_safe(text: str) -> str:
    """Escape text for Jinja, which reads inside literals too, and turns CR into LF."""
    return text.replace("{", "{{ '{' }}").replace("\r", r"{{ '\r' }}")


def _properties(tree: NamedTree, name: str, ref: str, output: str) -> str:
    target = describe_name(tree.target.name)
    meaning = f"The mean {target} of the training rows in this row's leaf."
    if tree.classes:
        classes = describe_levels(tree.classes, tree.target.kind, room=200)[1:-1]
        meaning = f"The most probable {target}, one of {classes}."
    columns: list[dict[str, object]] = [{"name": output, "description": _jinja_safe(meaning)}]
    for feature in tree.used_features:
        unseen = " A level that training did not see counts as missing." if feature.categorical else ""
        meaning = f"Read by the tree, which was trained on {feature.kind} values.{unseen}"
        columns.append({"name": _jinja_safe(feature.name), "description": meaning, "quote": True})
    about = _jinja_safe(f"The rows of {ref}, each with a decision tree's prediction of {target}.")
    properties = {"version": 2, "models": [{"name": name, "description": about, "columns": columns}]}
    return yaml.safe_dump(properties, sort_keys=False, allow_unicode=True, width=1_000)


def _check_names(name: str, ref: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ParameterError(
            f"{parameter('name')} cannot be {name!r}. "
            "Use letters, digits and underscores, as in 'churn_scores'."
        )
    if not isinstance(ref, str) or not re.fullmatch(r"[\w.-]+", ref):
        raise ParameterError(
            f"{parameter('ref')} cannot be {ref!r}. "
            "Give the name of a dbt model or seed, such as 'customers'."
        )
    if name.lower() == ref.lower():
        raise ParameterError(f"The model {name!r} cannot read itself. Choose another name.")


def _check_name_is_free(project: Project, name: str, own: Path) -> None:
    for folder in project.folders("model"):
        for file in (*folder.rglob(f"{name}.sql"), *folder.rglob(f"{name}.py")):
            if file != own:
                raise OutputError(f"The project has a model {name!r} in {str(file)!r}. Choose another name.")


def _write(texts: Mapping[Path, str]) -> None:
    """Write all the files or none, and refuse to replace one that sqltree did not write."""
    try:
        for path in texts:
            if path.is_file() and MARK.encode() not in path.read_bytes().partition(b"\n")[0]:
                raise OutputError(f"{str(path)!r} exists, and sqltree did not write it. Choose another name.")
        with ExitStack() as drafts:
            for path, text in texts.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                draft = drafts.enter_context(writing(path, replace=True))
                draft.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise OutputError(
            f"Cannot write to {error.filename!r}: {error.strerror}. Check the folder."
        ) from error
