"""Files, frames and relations going in, and files coming out."""

import csv
import gc
import io
import tempfile
from datetime import date

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqltree
from sqltree.api.database import open_source
from sqltree.model import Feature

ROWS = pa.table(
    {
        "n": [1, 2, None, 4],
        "x": [0.1, None, 1e300, -2.5],
        "t": ["a", "O'Neil", None, "雨"],
        "d": [date(2024, 2, 1), None, date(1999, 1, 13), date(2024, 2, 1)],
        "b": [True, False, None, True],
    }
)
EXPECTED = list(zip(*ROWS.to_pydict().values(), strict=True))


def fetched(table):
    return table.engine.fetch(table.where("TRUE").relation, "Fetch the rows.")


def written(folder, name):
    open_source(ROWS).write(folder / name)
    return folder / name


def in_two_files(folder):
    paths = [folder / "part 1 [a].parquet", folder / "part 2.parquet"]
    pq.write_table(ROWS[:2], paths[0])
    pq.write_table(ROWS[2:].select(ROWS.column_names[::-1]), paths[1])
    (folder / "_SUCCESS").touch()
    return paths


def in_database_file(folder):
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.register("given", ROWS)
        connection.execute('CREATE SCHEMA mart; CREATE TABLE mart."All Rows" AS FROM given')
    return folder / "shop.duckdb"


SOURCES = {
    **{
        name: lambda folder, name=name: written(folder, name)
        for name in ("a.parquet", "a.csv", "a.CSV", "a.tsv", "a.csv.gz", "a.jsonl")
    },
    "list": in_two_files,
    "glob": lambda folder: in_two_files(folder) and str(folder / "*.parquet"),
    "folder": lambda folder: in_two_files(folder) and folder,
    "pandas": lambda _: ROWS.to_pandas().convert_dtypes(),
    "pandas on Arrow": lambda _: ROWS.to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": lambda _: pl.from_arrow(ROWS),
    "lazy Polars": lambda _: pl.from_arrow(ROWS).lazy(),
    "Arrow": lambda _: ROWS,
    "Arrow batch": lambda _: ROWS.to_batches()[0],
    "Arrow stream": lambda _: ROWS.to_reader(),
    "relation": lambda _: duckdb.connect().from_arrow(ROWS),
    "database path": lambda folder: sqltree.connect(in_database_file(folder)).table('mart."All Rows"'),
    "database URL": lambda folder: sqltree.connect(f"duckdb:///{in_database_file(folder)}").table(
        "mart.All Rows"
    ),
    "read-only query": lambda folder: sqltree.connect(
        duckdb.connect(in_database_file(folder), read_only=True)
    ).query('FROM mart."All Rows" -- all of them\n;'),
}


@pytest.mark.parametrize("form", SOURCES)
def test_every_source_gives_the_same_rows(form, tmp_path):
    table = open_source(SOURCES[form](tmp_path))
    assert [column.kind for column in table.columns] == ["integer", "float", "text", "date", "boolean"]
    assert fetched(table) == EXPECTED
    with table.engine.workspace() as space:
        stored = space.store(table.where("n > 1").relation, "rows", "Store the rows.")
        assert len(fetched(sqltree.Table(table.engine, stored))) == 2


def test_hive_partitions_become_columns(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "year": [2023, 2024]}), tmp_path, partition_cols=["year"])
    assert (
        fetched(open_source(tmp_path))
        == fetched(open_source(f"{tmp_path}/**/*.parquet"))
        == [(1, 2023), (2, 2024)]
    )


def test_nan_in_parquet_survives_a_filter(tmp_path):
    pq.write_table(pa.table({"x": [1.0, float("nan")]}), tmp_path / "a.parquet")
    assert len(fetched(open_source(tmp_path / "a.parquet").where("x > 5"))) == 1


def test_json_is_typed_by_all_of_its_lines_or_by_the_model(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"x": 1, "zip": 12345, "gap": null}\n' * 30_000 + '{"x": 0.5}\n')
    assert fetched(open_source(tmp_path / "a.jsonl"))[-1] == (0.5, None, None)
    known = [Feature("zip", "text", True), Feature("gap", "float", False)]
    assert [c.kind for c in open_source(tmp_path / "a.jsonl", known=known).columns] == [
        "float",
        "text",
        "float",
    ]


@pytest.mark.parametrize(
    ("values", "kind", "last"),
    [
        (pd.Series([1] * 5000 + [0.5], dtype=object), "float", 0.5),
        (pd.Series([1, "a"], dtype=object), "text", "a"),
        (pd.Series(["a", np.nan], dtype=object), "text", None),
        (pd.Series(["a", "b"], dtype="category"), "text", "b"),
        (pd.cut([1, 5], [0, 2, 9]), "text", "(2, 9]"),
        (pd.Series([0.5], dtype="float16"), "float", 0.5),
        (pd.arrays.SparseArray([0, 3]), "integer", 3),
        (pd.period_range("2024-02", periods=1, freq="M"), "timestamp", pd.Timestamp("2024-02-01")),
        (pd.Series([[1], [2]]), None, [2]),
    ],
)
def test_pandas_columns_of_every_sort(values, kind, last):
    frame = pd.DataFrame({"x": values})
    before = frame.copy()
    table = open_source(frame)
    assert (table.columns[0].kind, fetched(table)[-1][0]) == (kind, last)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("row.parquet", "no file 'row.parquet'. Did you mean 'rows.parquet'"),
        ("none/*.parquet", "no file"),
        ("cut.parquet", "Cannot read 'cut.parquet'"),
        ("cut.jsonl", "Cannot read 'cut.jsonl'"),
        ("book.xlsx", "Save it as .parquet, .csv"),
        ("shop.duckdb", "is a database"),
        (["rows.parquet", "cut.jsonl"], "differ in format"),
        ([], "Cannot read this list"),
        ({"a": [1]}, "Cannot read this dict"),
        (pd.DataFrame({"a": [1], "A": [2]}), "'a', 'A' have the same name"),
        (pd.DataFrame(), "no columns"),
    ],
)
def test_a_bad_source_is_refused(source, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.parquet").write_bytes(written(tmp_path, "rows.parquet").read_bytes()[:-20])
    for name in ("cut.jsonl", "book.xlsx", "shop.duckdb"):
        (tmp_path / name).write_text('{"a": 1}\n{"a": ')
    with pytest.raises(sqltree.SqltreeError, match=message) as raised:
        open_source(source)
    assert isinstance(raised.value, ValueError)


def test_one_private_database_shows_nothing_of_another():
    first = open_source(ROWS)
    first.create_table("kept")
    del first
    for _ in range(2):
        assert sqltree.Database(open_source(ROWS).engine).query("FROM duckdb_tables()").to_pandas().empty
        gc.collect()


def test_a_file_is_overwritten_only_when_asked(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(sqltree.SqltreeError, match=r"exists.*replace=True"):
        open_source(ROWS).write(path)
    assert path.read_text() == "old"
    open_source(ROWS).write(path, replace=True)
    assert fetched(open_source(path)) == EXPECTED


def test_a_file_may_be_replaced_by_a_query_that_reads_it(tmp_path):
    path = written(tmp_path, "a.parquet")
    open_source(path).where("n = 4").write(path, replace=True)
    assert fetched(open_source(path)) == EXPECTED[-1:]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_write_leaves_the_old_file_whole(name, tmp_path):
    (tmp_path / name).write_text("old")
    failing = sqltree.connect().query("SELECT IF(i < 300000, i, error('late')) FROM range(300001) t (i)")
    with pytest.raises(sqltree.SqltreeError, match="late"):
        failing.write(tmp_path / name, replace=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


@pytest.mark.parametrize(("name", "message"), [("out.xlsx", "End it in"), ("none/out.csv", "does not exist")])
def test_a_bad_output_is_refused(name, message, tmp_path):
    with pytest.raises(sqltree.SqltreeError, match=message):
        open_source(ROWS).write(tmp_path / name)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    formulas = ["=1+1", "@SUM(A1)", '+HYPERLINK("x")', "-cmd|' /C x'!A0", "\t=A1"]
    harmless = ["-5", "+44 20 7946", "@home", "a=b", "-", 'a,"b"\nc']
    open_source(pd.DataFrame({"=name": formulas + harmless, "n": -1})).write(tmp_path / "out.csv")
    header, *rows = csv.reader(io.StringIO((tmp_path / "out.csv").read_bytes().decode()))
    assert header == ["'=name", "n"]
    assert rows == [[cell, "-1"] for cell in ["'" + formula for formula in formulas] + harmless]


@pytest.fixture
def temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("sqltree.engines.memory._spare", [])
    return tmp_path


def test_running_out_of_memory_names_the_setting(temporary_folder):
    with sqltree.connect(memory_limit="20MB", threads=1) as database:
        with pytest.raises(sqltree.SqltreeError, match=r"out of memory. Raise memory_limit"):
            database.query("SELECT list(i) FROM range(30000000) t (i)").to_pandas()
        assert len(database.query("SELECT 1").to_pandas()) == 1
    assert list(temporary_folder.iterdir()) == []


def test_running_out_of_disk_names_the_setting_and_leaves_no_spill_file(temporary_folder):
    with sqltree.connect(memory_limit="20MB", threads=1) as database:
        database.engine.run("SET max_temp_directory_size = '2MB'", "Leave little disk.")
        large = database.query("SELECT hash(i) FROM range(30000000) t (i)").where("TRUE")
        with (
            pytest.raises(sqltree.SqltreeError, match=r"out of disk space.*max_temp_directory_size"),
            database.engine.workspace() as space,
        ):
            space.store(large.relation, "rows", "Store the rows.")
        assert sum(path.stat().st_size for path in temporary_folder.glob("*/*")) == 0
    assert list(temporary_folder.iterdir()) == []


def test_a_tilde_that_names_no_user_is_part_of_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~data").mkdir()
    open_source(ROWS).write("~data/p.csv")
    sqltree.DecisionTreeRegressor().fit(pd.DataFrame({"n": [1, 2]}), [1, 2]).save("~data/tree.json")
    assert sqltree.load("~data/tree.json").predict("~data/p.csv")[:2].tolist() == [1, 2]
    for open_ in (open_source, sqltree.load, sqltree.connect):
        with pytest.raises(sqltree.SqltreeError, match="~none"):
            open_("~none/p.duckdb")


@pytest.mark.parametrize("stem", ["a" * 246, "雨" * 82])
def test_a_name_may_be_as_long_as_the_system_allows(stem, tmp_path):
    assert fetched(open_source(written(tmp_path, f"{stem}.csv.gz"))) == EXPECTED
    tree = sqltree.DecisionTreeRegressor().fit([[1], [2]], [1, 2])
    for use in (open_source(ROWS).write, tree.save, open_source, sqltree.load):
        with pytest.raises(sqltree.SqltreeError, match="too long"):
            use(tmp_path / f"{stem * 2}.csv")
