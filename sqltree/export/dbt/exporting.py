"""Writes a tree into a dbt project: a macro, a model that calls it, its YAML, and a test."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import yaml
from sqlglot import exp

from sqltree.dialects import DIALECTS, Dialect
from sqltree.errors import LimitError, OutputError, ParameterError, suggest, warn
from sqltree.export.dbt.probes import Probe, make_probes, wrong_answers
from sqltree.export.dbt.project import ADAPTERS, DBT_DIALECTS, Project
from sqltree.export.folding import check_fold_names, doubtful_names, renamed, with_folding
from sqltree.export.formatting import formatted
from sqltree.export.outputs import trained_names, unused_names, warn_of_taken_names
from sqltree.files import PathLike, writing
from sqltree.model import Model, NamedTree
from sqltree.queries import expressions
from sqltree.sql.identifiers import scratch_name
from sqltree.terms import keyword, parameter, setting, using_flags
from sqltree.wording.phrases import describe_levels, describe_name

MARK = "Written by sqltree. The next export replaces this file."

# Stands for the call of the macro while the SQL around it is made safe for Jinja.
_CALL = "\x00call\x00"


def to_dbt(
    model: Model,
    project_dir: PathLike,
    name: str,
    ref: str | None = None,
    dialect: str | None = None,
    *,
    source: str | None = None,
    fold_names: bool | None = None,
) -> list[Path]:
    """Write the files for a model `name` that scores a `ref` or a `source`, and give their paths.

    The SQL is for `dialect`, or else for the targets in the project's profile, or else for every adapter.
    """
    _check_names(name, ref, source)
    check_fold_names(fold_names)
    tree, project = model.named_tree, Project(project_dir)
    relation = _relation(project, ref, source)
    if dialect and dialect not in list(DBT_DIALECTS):
        raise ParameterError(f"There is no dialect {dialect!r}. {suggest(dialect, DBT_DIALECTS)}")
    wanted = [dialect] if dialect else project.dialects()
    dialects = {key: DBT_DIALECTS[key] for key in wanted or DBT_DIALECTS}
    models, macros, tests = (project.folders(resource)[0] for resource in ("model", "macro", "test"))
    macro, writer = f"{name}_prediction", _Writer(tree, make_probes(tree), fold_names)
    warn_of_taken_names(["prediction"], trained_names(tree), DIALECTS["duckdb"])
    [output] = unused_names(["prediction"], trained_names(tree), DIALECTS["duckdb"])
    refused: set[str] = set()
    case = _by_adapter(writer.case, dialects, name, refused)
    test = _by_adapter(writer.test, dialects, name, refused).replace(_CALL, f"{{{{ {macro}() }}}}")
    if wanted:
        _check_targets(writer, dialects, refused)
    looks_up = any(map(writer.names_to_look_up, dialects.values()))
    signature, call = (f"{macro}({argument if looks_up else ''})" for argument in ("relation=none", relation))
    texts = {
        macros / f"{macro}.sql": _MACRO.format(mark=MARK, signature=signature, body=case),
        models / f"{name}.sql": _MODEL.format(mark=MARK, call=call, output=output.name, relation=relation),
        models / f"{name}.yml": f"# {MARK}\n{_properties(tree, name, str(ref or source), output.name)}",
        tests / f"{name}_probes.sql": _TEST.format(mark=MARK, name=name, body=test),
    }
    _check_name_is_free(project, name, models / f"{name}.sql")
    _write(texts)
    return list(texts)


_MACRO = """\
{{# {mark} #}}
{{% macro {signature} -%}}
{body}
{{%- endmacro %}}
"""

_MODEL = """\
{{# {mark} #}}
SELECT
  s.*,
  {{{{ {call} }}}} AS {output}
FROM {{{{ {relation} }}}} s
"""

_TEST = """\
{{# {mark} #}}
{{# Rows made from the tree's thresholds and levels. It fails if one gets another answer than at export. #}}
-- depends_on: {{{{ ref('{name}') }}}}
{body}
"""

# Finds out whether the table stores each name as it was trained, or in upper case.
_LOOK_UP = """\
{{%- set columns = adapter.get_columns_in_relation(relation) if relation and not relation.is_cte else [] -%}}
{{%- set stored = columns | map(attribute='name') | list -%}}
{{%- set names = {{}} -%}}
{{%- for name in {names} -%}}
  {{%- do names.update({{name: name.upper() if name.upper() in stored and name not in stored else name}}) -%}}
{{%- endfor -%}}
"""


@dataclass(frozen=True)
class _Writer:
    """Writes the macro's CASE and the test's query for one dialect at a time, as Jinja."""

    tree: NamedTree
    probes: list[Probe]
    fold_names: bool | None

    def names_to_look_up(self, dialect: Dialect) -> list[str]:
        return list(doubtful_names(self.tree, dialect)) if self.fold_names is None else []

    def case(self, dialect: Dialect) -> str:
        names = self.names_to_look_up(dialect)
        if not names:
            return _jinja_safe(_case(self._folded(dialect), dialect))
        expressions.predicates_for(self.tree, dialect)  # checks the real names
        stand_ins = {name: scratch_name() for name in names}
        text = _jinja_safe(_case(renamed(self.tree, stand_ins), dialect))
        for name, stand_in in stand_ins.items():
            text = text.replace(stand_in, f"{{{{ names['{name}'] }}}}")
        return _LOOK_UP.format(names=names) + text

    def test(self, dialect: Dialect) -> str:
        """Write the query on all probes, or on one for each leaf if that would be too long."""
        tree, call = self._folded(dialect), exp.Var(this=_CALL)
        beside = len(_case(tree, dialect).encode()) if dialect.max_query_bytes else 0

        def query(probes: list[Probe]) -> str:
            return _jinja_safe(formatted(wrong_answers(tree, probes, call, dialect), dialect, beside))

        with suppress(LimitError):
            return query(self.probes)
        return query(self.probes[: len(tree.leaves)])

    def _folded(self, dialect: Dialect) -> NamedTree:
        return with_folding(self.tree, dialect, bool(self.fold_names))


def _case(tree: NamedTree, dialect: Dialect) -> str:
    return formatted(expressions.prediction(tree, dialect), dialect)


def _by_adapter(
    write: Callable[[Dialect], str], dialects: Mapping[str, Dialect], name: str, refused: set[str]
) -> str:
    """Write Jinja that picks each adapter's SQL. `adapter.dispatch` would hand Redshift PostgreSQL's.

    A dialect that cannot take the tree gets a compiler error in place of SQL, and is added to `refused`.
    """
    types_by_text: dict[str, list[str]] = {}
    for key, dialect in dialects.items():
        try:
            with using_flags(False):  # the files are the same whoever asks
                text = write(dialect)
        except LimitError as error:
            text = _failure(str(error))
            refused.add(key)
        types_by_text.setdefault(text, []).extend(t for t, known in ADAPTERS.items() if known == key)
    lines: list[str] = []
    for text, types in types_by_text.items():
        lines += [f"{{%{'- elif' if lines else ' if'} target.type in {types} -%}}", text]
    other = _failure(f"{name} was not exported for this adapter. Export it again, with its dialect.")
    return "\n".join([*lines, "{%- else -%}", other, "{%- endif -%}"])


def _check_targets(writer: _Writer, dialects: Mapping[str, Dialect], refused: Collection[str]) -> None:
    """Warn of each chosen dialect on which the build may stop. Refuse a tree that none of them can take."""
    for key, dialect in dialects.items():
        if key in refused:
            try:  # once more, for the error in this user's words
                writer.case(dialect)
                writer.test(dialect)
            except LimitError as error:
                if len(refused) == len(dialects):
                    raise
                warn(f"dbt will stop on the {key} target: {error}")
        elif dialect.ascii_text and (
            odd := [f.name for f in writer.tree.used_features if not f.name.isascii()]
        ):
            warn(
                f"On {key}, dbt finds the column {odd[0]!r} only if the database's code page has its "
                "characters. If not, rename the column, and train again."
            )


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


def _check_names(name: str, ref: str | None, source: str | None) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ParameterError(
            f"{parameter('name')} cannot be {name!r}. "
            "Use letters, digits and underscores, as in 'churn_scores'."
        )
    if (ref is None) == (source is None):
        raise ParameterError(
            f"Give either {keyword('ref')}, a dbt model or seed to score, "
            f"or {keyword('source')}, such as 'raw.customers'."
        )
    if source is not None:
        if not isinstance(source, str) or not re.fullmatch(r"[\w-]+\.[\w$.-]+", source):
            raise ParameterError(
                f"{parameter('source')} cannot be {source!r}. "
                "Give a dbt source and one of its tables, such as 'raw.customers'."
            )
        return
    if not isinstance(ref, str) or not re.fullmatch(r"[\w.-]+", ref):
        raise ParameterError(
            f"{parameter('ref')} cannot be {ref!r}. "
            "Give the name of a dbt model or seed, such as 'customers'."
        )
    if name.lower() == ref.lower():
        raise ParameterError(f"The model {name!r} cannot read itself. Choose another name.")


def _relation(project: Project, ref: str | None, source: str | None) -> str:
    """Write the Jinja call that names the table to score. If dbt cannot resolve it, nothing will parse."""
    if source is None:
        if "." in str(ref) and not project.has_file_for(str(ref)):
            raise ParameterError(
                f"The project has no model or seed {ref!r}. Give a model's name alone, "
                f"or for a source's table pass {setting('source', ref)}."
            )
        return f"ref('{ref}')"
    if source not in project.sources():
        warn(
            f"Found no source {source!r} in the project's YAML. Unless a package declares it, "
            "add it under `sources:`, or dbt cannot parse the project."
        )
    return "source('{}', '{}')".format(*source.split(".", 1))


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
