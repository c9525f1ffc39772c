"""Writes and reads the model file: JSON with one node per line. Equal models give equal bytes."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sqltree.errors import ModelFileError
from sqltree.model.columns import Feature, Value
from sqltree.model.tree import Groups, Model, Node, Test, Threshold, Tree

FORMAT = "sqltree"
FORMAT_VERSION = 2

_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def dumps(model: Model) -> str:
    parameters = {name: _parameter(value) for name, value in sorted(model.parameters.items())}
    members = {
        "format": _json(FORMAT),
        "format_version": _json(FORMAT_VERSION),
        "algorithm": _json(model.algorithm),
        "parameters": _json(parameters),
        "target": _json(asdict(model.target)),
        "classes": _json([_value(label) for label in model.classes]),
        "features": _lines(_json(asdict(feature)) for feature in model.features),
        **({"columns": _json(model.columns)} if model.columns else {}),
        **_optional_members(model),
        "pruning": _lines(_json(asdict(step)) for step in model.pruning),
        "trees": _lines(_tree(tree, model.features) for tree in model.trees),
    }
    return "{\n" + ",\n".join(f'  "{name}": {text}' for name, text in members.items()) + "\n}\n"


def loads(text: str | bytes, name: str = "The text") -> Model:
    """Parse and check a model file's text. `name` is what an error calls the text."""
    from sqltree.model.schema import read_model  # pydantic is slow to import, and most runs read no file

    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelFileError(
            f"{name} is damaged, or is no model file: it is not JSON ({error}). "
            "Give a file that sqltree saved, or fit the model again."
        ) from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if type(version) is not int:
        raise ModelFileError(
            f"{name} is no model file: it has no whole format_version. Give a file that sqltree saved."
        )
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} is from a newer sqltree: its format_version is {version}, "
            f"and this release reads up to {FORMAT_VERSION}. Upgrade sqltree."
        )
    try:
        model = read_model(document)
    except ValueError as error:
        raise ModelFileError(
            f"{name} is damaged: {error}. Restore it from a copy, or fit the model again."
        ) from None
    return model


def _optional_members(model: Model) -> dict[str, str]:
    """Write what format 2 added. A member that would hold its default is left out."""
    members = {}
    for name in ("combination", "link", "base_scores", "event", "decision_threshold", "na_values"):
        if getattr(model, name) != getattr(Model, name):
            members[name] = _json(getattr(model, name))
    for name in ("choices", "learning_curve"):
        if records := getattr(model, name):
            members[name] = _lines(_json(asdict(record)) for record in records)
    if model.base_loss:
        members["base_loss"] = _json(asdict(model.base_loss))
    if summary := model.summary:
        features = [{"missing": x.missing, "levels": list(map(_value, x.levels))} for x in summary.features]
        members["summary"] = _json(asdict(replace(summary, features=())) | {"features": features})
    if score := model.adds_to:
        label = None if score.label is None else _value(score.label)
        members["adds_to"] = _json({"link": score.link, "label": label})
    return members


def _lines(items: Iterable[str], indent: str = "  ") -> str:
    body = ",\n".join(f"{indent}  {item}" for item in items)
    return f"[\n{body}\n{indent}]" if body else "[]"


def _tree(tree: Tree, features: Sequence[Feature]) -> str:
    nodes = _lines((_json(_node(node, features)) for node in tree.nodes), indent="    ")
    return f'{{"nodes": {nodes}}}'


def _node(node: Node, features: Sequence[Feature]) -> dict[str, Any]:
    record: dict[str, Any] = {
        "rows": _count(node.rows),
        "weight": _count(node.weight),
        "value": [_count(part) for part in node.value],
        "impurity": _count(node.impurity),
    }
    if node.estimate:
        record["estimate"] = [_count(part) for part in node.estimate]
    if node.split:
        record["split"] = {"test": _test(node.split.test, features), "missing": node.split.missing}
        if node.split.surrogates:
            record["split"]["surrogates"] = [_test(test, features) for test in node.split.surrogates]
        record["children"] = node.children
    return record


def _test(test: Test, features: Sequence[Feature]) -> dict[str, Any]:
    feature = features[test.feature].name
    if isinstance(test, Groups):
        groups = [[_value(level) for level in group] for group in test.groups]
        return {"type": "groups", "feature": feature, "groups": groups}
    if isinstance(test, Threshold):
        record = {"type": "threshold", "feature": feature, "value": _value(test.value)}
        if not test.inclusive:
            record["inclusive"] = False
        if test.reverse:
            record["reverse"] = True
        return record
    return {"type": "is_missing", "feature": feature}


def _count(number: float) -> float:
    return int(number) if abs(number) < 2**53 and number == int(number) else float(number)


def _value(value: Value) -> Any:
    """Encode a value for JSON. A type that JSON lacks becomes `{type's name: text}`."""
    if isinstance(value, datetime):
        return {"timestamp": value.isoformat()}
    if isinstance(value, date):
        return {"date": value.isoformat()}
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    if isinstance(value, float) and math.isinf(value):
        return {"float": str(value)}
    return value


def _parameter(value: Any) -> Any:
    if isinstance(value, Mapping):  # JSON's keys are text, and a class need not be
        return {"pairs": sorted(([_value(key), _parameter(item)] for key, item in value.items()), key=_json)}
    return list(map(_parameter, value)) if isinstance(value, list | tuple) else _value(value)
