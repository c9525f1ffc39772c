"""`sqltree export` and `sqltree show`, which read a model and no data."""

from pathlib import Path
from typing import Any

import click

from sqltree.api.storage import load_model
from sqltree.cli import results
from sqltree.display import plotting, tables, text
from sqltree.display.page import html
from sqltree.display.pictures import dot, svg
from sqltree.errors import ParameterError
from sqltree.export import compiling, rules
from sqltree.export.dbt.exporting import to_dbt
from sqltree.terms import flag

_TEXTS = {"text": text.to_text, "dot": dot.to_dot, "svg": svg.to_svg, "html": html.to_html}
_PICTURES = ("dot", "svg", "png", "html")
_TABLES = {"importances": tables.importance_table, "pruning": tables.pruning_table}

# Beside an expression, export has two forms. The flags that each needs, and those that it allows.
_FORMS = {
    "--dbt": ({"--dbt", "--name"}, {"--ref", "--source"}),
    "--table": ({"--table"}, {"--probabilities", "--reasons"}),
}


def export(
    *,
    model_path: str,
    dialect: str | None,
    path: str | None,
    replace: bool,
    fold_names: bool | None,
    **form: Any,
) -> None:
    _check_form({flag(name) for name, value in form.items() if value not in (None, False)})
    model = load_model(model_path)
    if form["dbt"] is not None:
        if path is not None:
            raise click.UsageError("--output does not go with --dbt. Leave it out.")
        ref, source = form["ref"], form["source"]
        if ref is None and source is None:
            raise click.UsageError("--dbt needs --ref or --source.")
        written = to_dbt(model, form["dbt"], form["name"], ref, dialect, source=source, fold_names=fold_names)
        results.send_text("\n".join(map(str, written)))
        return
    dialect = dialect or "duckdb"
    if form["table"] is not None:
        compiled = compiling.to_select(
            model, form["table"], dialect, form["probabilities"], form["reasons"], fold_names=fold_names
        )
    else:
        value = form["value"] or ("prediction" if form["label"] is None else "probability")
        compiled = compiling.to_sql(model, dialect, value, form["label"], fold_names=fold_names)
    results.send_text(compiled, path, replace)


def show(*, model_path: str, view: str | None, path: str | None, replace: bool) -> None:
    view = _chosen_view(view, path)
    tree = load_model(model_path).named_tree
    if view == "pruning" and not tree.pruning:
        raise ParameterError("This model has no pruning table. Fit it with --prune cv, or with --cp.")
    if view in _TEXTS:
        results.send_text(_TEXTS[view](tree), path, replace)
    elif view in _TABLES:
        results.send_table(_TABLES[view](tree), path, replace)
    elif view == "rules":
        table = rules.to_rules(tree)
        if results.is_for_people(path):  # a line has room for one long column, at its end
            table = table[[*table.columns.drop(["rule", "reason"]), "rule"]]
        results.send_table(table, path, replace)
    else:
        plotting.plot(tree, str(path), replace)


def _chosen_view(view: str | None, path: str | None) -> str:
    suffix = Path(path or "").suffix.lower().removeprefix(".")
    if suffix in _PICTURES:
        if view not in (None, suffix):
            raise click.UsageError(f"{path!r} is no name for --format {view}. Change one of them.")
        return suffix
    if view == "png":
        raise click.UsageError("A PNG goes to a file. Add --output with a name that ends in .png.")
    if view is None and not results.is_for_people(path):
        raise click.UsageError(
            f"Cannot tell what to show in {path!r}. Give --format, or end it in .dot, .svg, .png or .html."
        )
    return view or "text"


def _check_form(given: set[str]) -> None:
    """Refuse a flag that lacks another that it needs, or that would have no effect."""
    for form, (needed, allowed) in _FORMS.items():
        if own := given & (needed | allowed):
            if absent := needed - given:
                raise click.UsageError(f"{min(own)} needs {' and '.join(sorted(absent))}.")
            if unheeded := given - own:
                raise click.UsageError(f"{min(unheeded)} does not go with {form}. Leave it out.")
