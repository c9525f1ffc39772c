"""Exports to dbt, and real builds of them with dbt-duckdb and dbt-postgres."""

import difflib
import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlparse

import duckdb
import pytest
import yaml

import sqltree
from sqltree.dialects import DIALECTS
from sqltree.errors import LimitError, OutputError, ParameterError
from sqltree.export.dbt.exporting import to_dbt
from sqltree.export.dbt.probes import make_probes
from sqltree.model import Feature, Threshold, Tree
from tests.support import walk, warehouses
from tests.support.random_trees import FEATURES, chain_model, full_model, random_model, random_rows

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def no_profile_of_the_user(monkeypatch, tmp_path):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.delenv("DBT_PROFILES_DIR", raising=False)


@pytest.fixture
def dbt():
    """Runs `dbt build`, and gives each step's status by its name."""
    program = os.environ.get("SQLTREE_DBT") or shutil.which("dbt")
    if not program:
        pytest.skip("dbt is not installed: put it on PATH, or name it in SQLTREE_DBT")

    def build(folder):
        environment = {**os.environ, "DO_NOT_TRACK": "1"}
        command = [program, "build", "--profiles-dir", "."]
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False, timeout=900
        )
        results = folder / "target" / "run_results.json"
        assert results.exists(), done.stdout + done.stderr
        print(done.stdout)
        return {
            step["unique_id"].split(".")[2]: step["status"]
            for step in json.loads(results.read_text())["results"]
        }

    return build


def project(folder, *targets, **settings):
    """A dbt project whose profile has these targets, or which has no profile."""
    folder.mkdir(exist_ok=True)
    (folder / "dbt_project.yml").write_text(yaml.safe_dump({"name": "shop", "profile": "shop", **settings}))
    if targets:
        outputs = {f"target_{i}": target for i, target in enumerate(targets)}
        (folder / "profiles.yml").write_text(
            yaml.safe_dump({"shop": {"target": "target_0", "outputs": outputs}})
        )
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("adapter", ["duckdb", "postgres"])
@pytest.mark.engine
def test_dbt_builds_the_models_and_catches_an_edit(adapter, dbt, request, tmp_path):
    if adapter == "duckdb":
        target = {"type": "duckdb", "path": str(tmp_path / "shop.duckdb")}

        def connect():
            as_for_dbt = {"storage_compatibility_version": "v1.0.0"}  # its DuckDB may be an older one
            return warehouses.DuckDB(duckdb.connect(target["path"], config=as_for_dbt))
    else:
        url = request.getfixturevalue("postgres_url")
        target = {"type": "postgres", "host": "127.0.0.1", "port": urlparse(url).port, "user": "postgres"}
        target |= {"password": "", "dbname": "postgres", "schema": "dbt_scoring"}

        def connect():
            return warehouses.Postgres(pytest.importorskip("psycopg").connect(url, autocommit=True))

    schema, rows = target.get("schema", "main"), random_rows(300)
    warehouse = connect()
    with warehouse.connection as connection:
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        connection.execute(f"CREATE TABLE {schema}.raw AS SELECT * FROM {warehouse.load(FEATURES, rows)}")
        if adapter == "postgres":
            request.addfinalizer(
                lambda: connect().connection.execute(f"DROP SCHEMA {schema} CASCADE").connection.close()
            )

    models = {
        "plain": random_model(60, missing="surrogate"),
        "mixed": random_model(15, missing="spread", seed=1),
        "means": random_model(15, classes=(), seed=2),
        "single": random_model(1),
    }
    folder = project(tmp_path / "shop")  # with no profile yet, so the SQL is for every adapter
    to_dbt(models["plain"], folder, "plain", "prospects")
    project(folder, target)
    for name in list(models)[1:]:
        to_dbt(models[name], folder, name, "prospects")
    (folder / "models" / "prospects.sql").write_text(f"SELECT * FROM {schema}.raw")
    macro = to_dbt(chain_model(6, classes=tuple("abcdefgh")), folder, "edited", "numbers")[0]
    (folder / "models" / "numbers.sql").write_text("SELECT 1 AS x0")
    macro.write_text(macro.read_text().replace("<= 0 ", "< 0 ", 1))

    statuses = dbt(folder)

    assert statuses.pop("edited_probes") == "fail"
    assert statuses == dict.fromkeys([*models, "prospects", "edited", "numbers"], "success") | {
        f"{name}_probes": "pass" for name in models
    }
    warehouse = connect()
    with warehouse.connection:
        for name, model in models.items():
            found = warehouse.run(f"SELECT prediction FROM {schema}.{name} ORDER BY id")
            assert found == [(walk.prediction(model, row),) for row in rows]
    described = json.loads((folder / "target" / "manifest.json").read_text())["nodes"]["model.shop.plain"]
    assert list(described["columns"]) == ["prediction", *(f.name for f in models["plain"].used_features)]
    assert "{{ 雨 }}" in described["columns"]["prediction"]["description"]


@pytest.mark.engine
def test_the_example_project_scores_and_trains(dbt, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    folder = tmp_path / "examples" / "dbt"
    rules_model = (folder / "models" / "penguin_rules.py").read_text()
    scored_rows = 'tree.predict_table(dbt.ref("penguins")).to_pandas()'
    (folder / "models" / "rescored.py").write_text(rules_model.replace("tree.to_rules()", scored_rows))
    statuses = dbt(folder)  # its Python model needs sqltree in dbt's environment
    assert statuses == {
        "penguins": "success",
        "penguin_species": "success",
        "penguin_species_probes": "pass",
        "penguin_rules": "success",
        "rescored": "success",
    }
    with duckdb.connect(folder / "penguins.duckdb") as connection:
        scored, rules = (connection.table(name).df() for name in ("penguin_species", "penguin_rules"))
        assert connection.table("rescored").df().prediction.tolist() == scored.prediction.tolist()
        counts = [
            connection.sql(f"SELECT COUNT(*) FROM penguins WHERE {rule}").fetchall()[0][0]
            for rule in rules.rule
        ]
    assert (scored.prediction == scored.species).mean() > 0.95
    assert counts == rules.rows.tolist()


def test_the_example_holds_what_an_export_writes_today(tmp_path):
    folder = shutil.copytree(EXAMPLES / "dbt", tmp_path / "dbt")
    before = contents(folder)
    tree = sqltree.DecisionTreeClassifier(max_depth=3).fit(EXAMPLES / "penguins.csv", target="species")
    tree.to_dbt(folder, name="penguin_species", ref="penguins")
    assert contents(folder) == before


@pytest.mark.parametrize("missing", ["learn", "surrogate", "spread", "stop"])
@pytest.mark.parametrize("seed", range(3))
def test_probes_reach_every_leaf_and_hold_the_trees_answers(missing, seed):
    model = random_model(40, missing=missing, seed=seed)
    names = [feature.name for feature in model.used_features]
    probes = make_probes(model.named_tree)
    rows = [dict(zip(names, probe.values, strict=True)) for probe in probes]
    assert [probe.prediction for probe in probes] == [walk.prediction(model, row) for row in rows]
    assert {walk.walk(model, row) for row in rows} >= set(model.tree.leaves)


def test_where_all_probes_would_not_fit_each_leaf_keeps_one(tmp_path):
    model = replace(
        full_model(8), features=tuple(Feature(f"{'x' * 80}{i}", "integer", False) for i in range(8))
    )
    *_, test = to_dbt(model, project(tmp_path), "churn", "customers", "clickhouse")
    assert (
        test.read_text().count(" AS expected") == len(model.tree.leaves) < len(make_probes(model.named_tree))
    )


def test_exporting_again_changes_only_the_lines_that_differ(tmp_path):
    folder, model = project(tmp_path, {"type": "snowflake"}), full_model(4)
    macro, *_ = to_dbt(model, folder, "churn", "customers")
    first, old = contents(folder), macro.read_text().splitlines()
    to_dbt(model, folder, "churn", "customers")
    assert contents(folder) == first

    root, *rest = model.tree.nodes
    moved = replace(root, split=replace(root.split, test=Threshold(0, 5)))
    to_dbt(replace(model, trees=(Tree((moved, *rest)),)), folder, "churn", "customers")
    changed = [line for line in difflib.ndiff(old, macro.read_text().splitlines()) if line[0] in "+-"]
    assert changed == ['-   WHEN "x0" > 0 THEN CASE', '+   WHEN "x0" > 5 THEN CASE']


@pytest.mark.parametrize(
    "mine",
    [
        "models/churn.sql",
        "models/churn.yml",
        "macros/churn_prediction.sql",
        "models/mart/churn.sql",
        "models/churn.py",
    ],
)
def test_a_file_that_sqltree_did_not_write_stops_the_whole_export(tmp_path, mine):
    folder = project(tmp_path, {"type": "duckdb"})
    (folder / mine).parent.mkdir(parents=True)
    (folder / mine).write_text("-- mine")
    before = contents(folder)
    with pytest.raises(OutputError, match=f"{Path(mine).name}.*another name"):
        to_dbt(full_model(2), folder, "churn", "customers")
    assert contents(folder) == before


def test_a_failed_write_leaves_the_earlier_export_whole(tmp_path):
    folder = project(tmp_path, {"type": "duckdb"})
    *_, test = to_dbt(full_model(2), folder, "churn", "customers")
    test.unlink()
    test.mkdir()
    before = contents(folder)
    with pytest.raises(OutputError, match="is a folder"):
        to_dbt(full_model(3), folder, "churn", "customers")
    assert contents(folder) == before


def test_files_go_where_the_project_keeps_them(tmp_path):
    folder = project(
        tmp_path, **{"model-paths": ["sql/marts"], "macro-paths": ["lib"], "test-paths": ["checks"]}
    )
    written = to_dbt(full_model(1), folder, "churn", "customers")
    assert [path.relative_to(folder).as_posix() for path in written] == [
        "lib/churn_prediction.sql",
        "sql/marts/churn.sql",
        "sql/marts/churn.yml",
        "checks/churn_probes.sql",
    ]


@pytest.mark.parametrize(
    ("types", "dialect", "expected"),
    [
        (["redshift"], None, {"redshift"}),
        (["duckdb", "sqlserver"], None, {"duckdb", "sqlserver"}),
        (["duckdb"], "bigquery", {"bigquery"}),
        (["{{ env_var('TYPE') }}"], None, DIALECTS.keys() - {"tsql"} | {"sqlserver"}),
    ],
)
def test_the_sql_is_for_the_adapters_of_the_profile(tmp_path, types, dialect, expected):
    folder = project(tmp_path, *({"type": type_, "password": "hunter2"} for type_ in types))
    written = to_dbt(full_model(1), folder, "churn", "customers", dialect)
    macro = written[0].read_text()
    assert {name for name in (*DIALECTS, "sqlserver") if f"'{name}'" in macro} == expected
    assert not any("hunter2" in path.read_text() for path in written)


def test_a_tree_that_the_projects_adapter_cannot_take_is_refused(tmp_path):
    model = random_model(20, features=[Feature('a"b', "float", False), FEATURES[0]])
    with pytest.raises(LimitError, match="oracle allows no"):
        to_dbt(model, project(tmp_path, {"type": "oracle"}), "churn", "customers")
    assert not (tmp_path / "models").exists()


@pytest.mark.parametrize(
    ("name", "ref", "message"),
    [
        ("../churn", "c", "name cannot be"),
        ("churn", "c') }}", "ref cannot be"),
        ("churn", "Churn", "read itself"),
    ],
)
def test_bad_names_are_refused(tmp_path, name, ref, message):
    with pytest.raises(ParameterError, match=message):
        to_dbt(full_model(1), project(tmp_path), name, ref)


def test_a_folder_that_is_no_usable_project_is_refused(tmp_path):
    with pytest.raises(OutputError, match=r"holds no dbt_project\.yml"):
        to_dbt(full_model(1), tmp_path, "churn", "customers")
    with pytest.raises(OutputError, match="no SQL for the adapter 'teradata'"):
        to_dbt(full_model(1), project(tmp_path, {"type": "teradata"}), "churn", "customers")
    (tmp_path / "profiles.yml").write_text("shop: {password: hunter2")
    with pytest.raises(OutputError, match=r"Cannot read .*profiles\.yml") as caught:
        to_dbt(full_model(1), tmp_path, "churn", "customers")
    assert "hunter2" not in str(caught.value)
