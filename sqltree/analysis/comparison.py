"""Compares two models: their settings, their splits, and their answers for the same rows."""

import math
from collections import Counter
from typing import Any

import pandas as pd

from sqltree.analysis.alignment import Change, align
from sqltree.engines.base import Engine
from sqltree.errors import DataError, ParameterError
from sqltree.model import Model
from sqltree.queries import move_sums
from sqltree.queries.prepare.user_rows import UserRows
from sqltree.queries.scores import followed_class
from sqltree.wording.reasons import describe_rules


def compare_rules(old: Model, new: Model) -> dict[str, Any]:
    """Tabulate what differs in the models themselves. Splits and leaves are matched between single trees."""
    if old.task != new.task:
        raise ParameterError(
            f"The old model is for {old.task}, and the new one for {new.task}. Give two of a kind."
        )
    tables = {"settings": _settings(old, new), "features": _features(old, new)}
    if old.is_ensemble or new.is_ensemble:
        return tables
    changes, pairs = align(old.named_tree, new.named_tree)
    splits = pd.DataFrame(changes, columns=Change._fields, dtype=object)
    return {"splits": splits, "leaves": _leaves(old, new, pairs), **tables}


def compare_answers(old: Model, new: Model, engine: Engine, rows: UserRows) -> dict[str, Any]:
    """Count the rows that the models predict otherwise, and tabulate who moved where, the changed first."""
    events = shared_events(old, new)
    found = engine.fetch(move_sums.moves(old, new, rows, events), "Count the rows by both models' answers.")
    if not found:
        raise DataError("The table is empty, or no row meets its condition. Give at least one row.")
    has_scores, count = bool(events) or not new.classes, sum(int(row[4]) for row in found)
    rules = [None if model.is_ensemble else describe_rules(model.named_tree) for model in (old, new)]
    records = []
    for old_node, new_node, old_class, moved_to, size, *sums, _ in sorted(found):
        record: dict[str, Any] = {"rows": int(size), "share": int(size) / count}
        sides = zip(
            ("old", "new"), (old, new), (old_node, new_node), (old_class, moved_to), sums, rules, strict=True
        )
        for side, model, node, label, total, words in sides:
            mean = model.tree.means[node] if words and not model.classes else total / int(size)
            record[f"{side}_prediction"] = model.classes[label] if model.classes else mean
            record |= {f"{side}_score": mean} if events else {}
            record |= {f"{side}_leaf": node, f"{side}_reason": words[node]} if words else {}
        is_changed = record["old_prediction"] != record["new_prediction"] if new.classes else moved_to != 0
        records.append({"changed": is_changed, **record})
    moves = pd.DataFrame(records).sort_values(
        ["changed", "rows"], ascending=False, kind="stable", ignore_index=True
    )
    changed = int(moves["rows"][moves["changed"]].sum())
    means = {
        name: math.fsum(row[position] for row in found) / count
        for position, name in enumerate(("old_mean", "new_mean", "mean_shift"), 5)
        if has_scores
    }
    return {"rows": count, "changed": changed / count, "changed_rows": changed, **means, "moves": moves}


def shared_events(old: Model, new: Model) -> tuple[int, int] | None:
    """Find the new model's event in both models' classes, if it has one and both know it."""
    event = followed_class(new)
    if event is None or new.classes[event] not in old.classes:
        return None
    return old.classes.index(new.classes[event]), event


def _settings(old: Model, new: Model) -> pd.DataFrame:
    before, after = _setting_values(old), _setting_values(new)
    # Another algorithm has other parameters, and they are no news.
    names = before.keys() | after.keys() if old.algorithm == new.algorithm else before.keys() & after.keys()
    changed = [(x, before.get(x), after.get(x)) for x in sorted(names) if before.get(x) != after.get(x)]
    return pd.DataFrame(changed, columns=["setting", "old", "new"], dtype=object)


def _setting_values(model: Model) -> dict[str, Any]:
    return {name: _as_saved(value) for name, value in model.parameters.items()} | {
        "algorithm": model.algorithm,
        "target": model.target.name,
        "classes": list(model.classes),
        "positive_class": None if model.event is None else model.classes[model.event],
        "decision_threshold": model.decision_threshold,
    }


def _as_saved(value: Any) -> Any:
    """Give a parameter as a file gives it back, so that a model equals its saved copy."""
    if isinstance(value, dict):
        return {key: _as_saved(item) for key, item in value.items()}
    return list(map(_as_saved, value)) if isinstance(value, list | tuple) else value


def _features(old: Model, new: Model) -> pd.DataFrame:
    """Give each feature's number of splits and its importance, the greatest change of importance first."""
    columns: dict[str, Any] = {}
    for side, model in (("old", old), ("new", new)):
        names = [feature.name for feature in model.features]
        splits = Counter(node.split.test.feature for tree in model.trees for node in tree.nodes if node.split)
        columns[f"{side}_splits"] = pd.Series([splits[i] for i in range(len(names))], names)
        columns[f"{side}_importance"] = pd.Series(model.importances(), names)
    table = pd.DataFrame(columns).fillna(0).astype({"old_splits": "int64", "new_splits": "int64"})
    table = table[table["old_splits"] + table["new_splits"] > 0].rename_axis("feature").reset_index()
    order = (-(table["new_importance"] - table["old_importance"]).abs()).argsort(kind="stable")
    return table.iloc[order].reset_index(drop=True)


def _leaves(old: Model, new: Model, pairs: list[tuple[int, int]]) -> pd.DataFrame:
    """Tabulate the leaves that stand in the same place in both trees, and answer otherwise."""
    before, after = old.named_tree, new.named_tree
    events, rules = shared_events(old, new), describe_rules(after)
    scores = [list(before.means), list(after.means)]
    if new.classes:
        chosen = zip((before, after), events or (None, None), strict=True)
        scores = [
            [own[x.labels[i] if k is None else k] for i, own in enumerate(x.probabilities)] for x, k in chosen
        ]
    records = []
    for i, j in pairs:
        if before.nodes[i].split or after.nodes[j].split:
            continue
        is_relabelled = bool(new.classes) and before.prediction(i) != after.prediction(j)
        if is_relabelled or not math.isclose(scores[0][i], scores[1][j], rel_tol=move_sums.ROUNDING):
            records.append(
                (i, j, before.prediction(i), after.prediction(j), scores[0][i], scores[1][j], rules[j])
            )
    names = ["old_leaf", "new_leaf", "old_prediction", "new_prediction", "old_score", "new_score", "reason"]
    return pd.DataFrame(records, columns=names)
