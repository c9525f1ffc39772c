"""The peers' trees, read in place from a folder beside the checkout."""

import json
import os
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(os.environ.get("SQLTREE_ORACLES", Path(__file__).parents[3] / "shared" / "oracles"))

# The tables that a plain `pytest` uses.
QUICK = ("iris", "kyphosis", "labor", "cu_summary", "weather_nominal", "watermelon2")


def cases(*patterns):
    """A test parameter for each tree file of these kinds."""
    paths = sorted(path for pattern in patterns for path in FOLDER.glob(f"expected/*/{pattern}.json"))
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"the peers' trees are not in {FOLDER}"))
    return [
        pytest.param(
            path,
            id=f"{path.parent.name}-{path.stem}",
            marks=[pytest.mark.slow] * (path.parent.name not in QUICK),
        )
        for path in paths
    ] or [absent]


def load(path):
    """The peer's result, and the table that it was given."""
    return json.loads(path.read_text(encoding="utf-8")), table(path.parent.name)


@cache
def table(name):
    about = json.loads((FOLDER / "datasets.json").read_text(encoding="utf-8"))[name]
    path = FOLDER / about["file"]
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    types = {f["name"]: str if f["type"] == "categorical" else float for f in about["features"]}
    types[about["target"]] = str if about["task"] == "classification" else float
    return pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])


def folds(path):
    return pd.read_csv(FOLDER / "data" / "folds" / f"{path.parent.name}.csv").iloc[:, -1]


def arguments(peer):
    return {"target": peer["target"], "features": [feature["name"] for feature in peer["features"]]}
