"""CSV and TSV files as people save them."""

import csv
import gzip
import io
from datetime import date, datetime
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import sqltree
from sqltree.api.database import Reading, open_source
from sqltree.model import Feature

pytestmark = pytest.mark.filterwarnings("error::sqltree.SqltreeWarning")

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
CLEAN = PENGUINS.read_text()
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    """Save some text, and give its columns as {name: (kind, values)}."""

    def read(content, known=(), **flags):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        features = [Feature(name, kind, kind == "text") for name, kind in dict(known).items()]
        return contents(open_source(path, known=features, reading=Reading(**flags)))

    return read


def contents(table):
    rows = table.engine.fetch(table.where("TRUE").relation, "Fetch the rows.")
    return {column.name: (column.kind, [row[i] for row in rows]) for i, column in enumerate(table.columns)}


def column_of(cells, delimiter=";"):
    return f"x{delimiter}id\n" + "".join(f"{cell}{delimiter}{i}\n" for i, cell in enumerate(cells))


def quoted(text):
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(csv.reader(io.StringIO(text)))
    return out.getvalue()


SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 100),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "title": "Penguins\n" + CLEAN,
    "title with commas": "Penguins, by island, 2007\n\n" + CLEAN,
    "title in a cell": "Penguins,,,,,,,\n,,,,,,,\n" + CLEAN,
    "title, semicolons, CRLF": "\ufeff"
    + ("Penguins, all\n\n" + CLEAN.replace(",", ";")).replace("\n", "\r\n"),
    "notes": "# Exported: today\n# Source: Palmer\n" + CLEAN,
    "sep line": "sep=,\n" + CLEAN,
    "group names": "Place,Sizes,,,,,,\n" + CLEAN,
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n", 5) + "\n\n",
    "line of spaces": f"{HEADER}\n  \n{BODY}",
    "empty rows": f"{HEADER}\n,,,,,,,\n{BODY},,,,,,,\n",
    "all quoted": quoted(CLEAN),
    "space after commas": CLEAN.replace(",", ", "),
    "space after names": HEADER.replace(",", " ,") + "\n" + BODY,
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter on rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing delimiter on header": HEADER + ",\n" + BODY,
    "NA among numbers": CLEAN.replace(",,,,,,", ",NA,N/A,#N/A,NULL,,"),
}


def test_a_clean_file_reads_as_duckdb_reads_it(read):
    found = read(CLEAN)
    assert (
        " ".join(kind for kind, _ in found.values()) == "text float float integer integer text integer text"
    )
    assert (
        list(zip(*[values for _, values in found.values()], strict=True))
        == duckdb.read_csv(PENGUINS).fetchall()
    )


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_rows(read, form):
    assert read(SAVED[form]) == read(CLEAN)


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "NA", "", " 3 ", "+4", "\u22125"], "integer", [1, None, None, 3, 4, -5]),
        (["9007199254740993", "1"], "integer", [2**53 + 1, 1]),
        (["1.5", "2", "1e3", "-inf", "?", ".5"], "float", [1.5, 2, 1000, float("-inf"), None, 0.5]),
        (["1,5", "1.234,5", "1\u00a0234,5"], "float", [1.5, 1234.5, 1234.5]),
        (["1,234.5", "12"], "float", [1234.5, 12]),
        (["1,234,567", "12"], "integer", [1234567, 12]),
        (["01234", "98765", "NA"], "text", ["01234", "98765", "NA"]),
        (["12345678901234567890123", "1"], "text", ["12345678901234567890123", "1"]),
        (["2024_01", "2024_02"], "text", ["2024_01", "2024_02"]),
        (["NA", "EU", "null", "a ", '""', ""], "text", ["NA", "EU", "null", "a ", "", None]),
        (["NA", "NA"], "text", ["NA", "NA"]),
        (["yes", "No"], "text", ["yes", "No"]),
        (["T", "F"], "text", ["T", "F"]),
        (["TRUE", "false", "NA"], "boolean", [True, False, None]),
        (["2024-02-01", "2024/3/4", "NA"], "date", [date(2024, 2, 1), date(2024, 3, 4), None]),
        (["01/02/2024", "13/02/24"], "date", [date(2024, 2, 1), date(2024, 2, 13)]),
        (["01/02/2024", "2/13/2024"], "date", [date(2024, 1, 2), date(2024, 2, 13)]),
        (["01.02.2024"], "date", [date(2024, 2, 1)]),
        (["1-Feb-24", "3 March 2024"], "date", [date(2024, 2, 1), date(2024, 3, 3)]),
        (
            ["2024-02-01T10:30:00", "2024-02-02"],
            "timestamp",
            [datetime(2024, 2, 1, 10, 30), datetime(2024, 2, 2)],
        ),
        (["13/02/2024 10:30"], "timestamp", [datetime(2024, 2, 13, 10, 30)]),
        (["2/13/2024 1:30:05 PM"], "timestamp", [datetime(2024, 2, 13, 13, 30, 5)]),
        (["1.2.10", "1.3.11"], "text", ["1.2.10", "1.3.11"]),
    ],
)
def test_a_column_gets_the_type_of_its_cells(read, cells, kind, values):
    assert read(column_of(cells))["x"] == (kind, values)


def test_times_with_a_zone_are_instants(tmp_path):
    (tmp_path / "t.csv").write_text("x\n2024-02-01T10:00:00Z\n2024-02-01 12:00:00+02:00\n")
    assert (
        open_source(tmp_path / "t.csv").to_pandas()["x"].tolist() == [pd.Timestamp("2024-02-01 10:00Z")] * 2
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("usual", "late", "kind", "value"),
    [
        ("7", "0.5", "float", 0.5),
        ("7", "007", "text", "007"),
        ("7", "NA", "integer", None),
        ("", "3", "integer", 3),
        ("01/02/2024", "13/02/2024", "date", date(2024, 2, 13)),
        ("2024-02-01", "2024-02-01 10:00", "timestamp", datetime(2024, 2, 1, 10)),
    ],
)
def test_a_type_may_change_after_100_000_rows(read, usual, late, kind, value):
    found, values = read(column_of([usual] * 100_001 + [late]))["x"]
    assert (found, values[-1], len(values)) == (kind, value, 100_002)


def test_text_among_numbers_is_named_and_can_be_declared_a_gap(read):
    text = column_of([*range(100_001), "unknown"])
    with pytest.warns(
        sqltree.SqltreeWarning, match="'x' is read as text.*'unknown' among numbers.*--na-value"
    ):
        assert read(text)["x"][0] == "text"
    assert read(text, na_value="unknown")["x"] == ("integer", [*range(100_001), None])


def test_units_and_totals_are_pointed_out(read):
    with pytest.warns(sqltree.SqltreeWarning, match=r"'x' is read as text.*'\$29.50'"):
        read(column_of([f"${i}.50" for i in range(30)]))
    with pytest.warns(sqltree.SqltreeWarning, match="starts with 'Total'"):
        read(CLEAN + "Total,15021.3,5865.7,68713,1437000,,,\n")


@pytest.mark.parametrize(
    ("cells", "flag", "setting", "values"),
    [
        (["01/02/2024"], "date_format", "%d/%m/%Y", [date(2024, 2, 1)]),
        (["01/02/2024"], "date_format", "%m/%d/%Y", [date(2024, 1, 2)]),
        (["01/02/2024 10:00"], "date_format", "%d/%m/%Y", [datetime(2024, 2, 1, 10)]),
        (["1,234", "5"], "decimal", ",", [1.234, 5]),
        (["1,234", "5"], "decimal", ".", [1234, 5]),
        (["1.234", "5"], "decimal", ",", [1234, 5]),
    ],
)
def test_an_ambiguous_column_names_the_flag_that_settles_it(read, cells, flag, setting, values):
    with pytest.raises(sqltree.SqltreeError, match=f"column 'x'.*{cells[0]}.*--{flag.replace('_', '-')}"):
        read(column_of(cells))
    assert read(column_of(cells), **{flag: setting})["x"][1] == values


def test_one_column_settles_another(read):
    assert read("a;b\n1.234;1,5\n")["a"] == ("integer", [1234])
    assert read('a,b\n"1,234",1.5\n')["a"] == ("integer", [1234])
    assert read("a,b\n1.234,1\n")["a"] == ("float", [1.234])
    assert read('a,b\n"1,2",1.5\n')["a"] == ("text", ["1,2"])
    assert read('a,b\n"1,2",1\n')["a"] == ("float", [1.2])
    assert read("a,b\n01/02/2024,13/02/2024\n")["a"] == ("date", [date(2024, 2, 1)])


def test_flags_settle_the_layout(read):
    assert read("a:b\n1:2\n", delimiter=":") == {"a": ("integer", [1]), "b": ("integer", [2])}
    assert read("from,to\na,b\n1,2\n", skip_rows=1) == {"a": ("integer", [1]), "b": ("integer", [2])}
    assert read("a\n20240201\n", date_format="%Y%m%d") == {"a": ("date", [date(2024, 2, 1)])}


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_named_by_a_flag(read, encoding):
    content = "a,b\ncafé,1\n".encode(encoding)
    with pytest.raises(sqltree.SqltreeError, match=r"not UTF-8.*--encoding"):
        read(content)
    assert read(content, encoding=encoding)["a"] == ("text", ["café"])


def test_names_and_levels_stay_as_written(read):
    found = read(',a,A,"x ""y""",cell,place\n0,"1\n2",#3,\'4,{{ x }},\\\n')
    assert {name: values for name, (_, values) in found.items()} == {
        "column0": [0], "a": ["1\n2"], "A_1": ["#3"], 'x "y"': ["'4"], "cell": ["{{ x }}"], "place": ["\\"]
    }  # fmt: skip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        pytest.param(("x," * 50_000 + "y\n") * 2, "more than 2,500 columns", id="wide"),
        ("a,b,c\n1,x,3\n2,y\n3,z,5\n", "line '2,y' does not have the header's 3 cells"),
        ("a,b,c\n1,x,3\n2,y,4,5\n3,z,5,6\n", "line '2,y,4,5' does not have"),
        (CLEAN + "Dream,50.2,1", "line 'Dream,50.2,1' does not have"),
        ('a,b\n1,"x\n2,y\n', "unterminated quote"),
        ('a,b\n \n1,"x\n2,y\n', "does not have"),
        ("a,b\nr1,1,2\nr2,3,4\n", "has 2 names, but the rows have 3"),
    ],
)
def test_a_broken_file_is_refused(read, text, message):
    with pytest.raises(sqltree.SqltreeError, match=message):
        read(text)


@pytest.mark.parametrize(
    "flags",
    [{"delimiter": ";;"}, {"decimal": "x"}, {"date_format": "dmy"}, {"skip_rows": -1}, {"encoding": "x"}],
)
def test_a_bad_flag_is_refused(read, flags):
    with pytest.raises(ValueError, match=f"{next(iter(flags))} cannot be"):
        read(CLEAN, **flags)


@pytest.mark.parametrize(
    ("cells", "trained", "kind", "values"),
    [
        (["12345", "1.50"], "text", "text", ["12345", "1.50"]),
        (["true"], "text", "text", ["true"]),
        (["1", "007"], "float", "float", [1.0, 7.0]),
        (["1", "1.5"], "integer", "float", [1.0, 1.5]),
        (["1,234,567"], "integer", "integer", [1234567]),
        (["NA", ""], "integer", "integer", [None, None]),
        ([""], "date", "date", [None]),
        (["2024-02-01"], "timestamp", "timestamp", [datetime(2024, 2, 1)]),
        (["yes", "0"], "boolean", "boolean", [True, False]),
    ],
)
def test_a_scored_file_gets_the_trained_types(read, cells, trained, kind, values):
    assert read(column_of(cells), known={"X": trained})["x"] == (kind, values)


def test_a_scored_file_with_text_for_a_number_is_refused(read):
    with pytest.raises(sqltree.SqltreeError, match="'x' holds 'many', but the tree was trained on numbers"):
        read(column_of([*range(20_000), "many"]), known={"x": "integer"})


def test_a_scored_row_may_have_no_value_at_all(read):
    assert read("a,b\n1,2\n,\n3,4\n", known={"a": "integer", "b": "integer"})["a"][1] == [1, None, 3]
    assert read("a\n1\n\n3\n", known={"a": "integer"})["a"][1] == [1, None, 3]


def test_an_ambiguous_column_passes_through_scoring(read):
    assert read("a,b\n1,01/02/2024\n", known={"a": "integer"})["b"] == ("text", ["01/02/2024"])


def test_a_file_opened_with_flags_is_scored_with_the_trained_types(tmp_path):
    (tmp_path / "new.csv").write_text("zip:n\n12345:1\n")
    table = sqltree.connect().read(tmp_path / "new.csv", delimiter=":")
    assert contents(open_source(table, known=[Feature("zip", "text", True)]))["zip"] == ("text", ["12345"])


def test_several_files_may_differ_in_layout_but_not_in_columns(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,x\n")
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(b"Title\nb;a\ny;2.5\n"))
    assert contents(open_source(tmp_path)) == {"a": ("float", [1, 2.5]), "b": ("text", ["x", "y"])}
    (tmp_path / "3.csv").write_text("a,c\n1,x\n")
    with pytest.raises(sqltree.SqltreeError, match=r"3\.csv' has the column 'b'"):
        open_source(tmp_path)


def test_folders_of_a_partitioned_file_become_columns(tmp_path):
    for code in ("01", "12"):
        (tmp_path / f"zip={code}").mkdir()
        (tmp_path / f"zip={code}" / "part.csv").write_text("a,b\n1,x\n")
    assert contents(open_source(tmp_path))["zip"] == ("text", ["01", "12"])


def test_a_users_connection_reads_a_file_without_an_error_or_a_table(tmp_path):
    (tmp_path / "late.csv").write_text(column_of([*range(20_000), 0.5]))
    connection = duckdb.connect()
    connection.begin()
    assert contents(sqltree.connect(connection).read(tmp_path / "late.csv"))["x"][1][-1] == 0.5
    assert connection.sql("SELECT * FROM duckdb_tables()").fetchall() == []


def test_a_gap_may_be_named_by_a_number(read):
    assert read("a,b\n0,x\n5,y\n", na_value=0)["a"] == ("integer", [None, 5])


def test_a_filtered_file_is_scored_with_the_trained_types(tmp_path):
    (tmp_path / "old.csv").write_text("zip,y\n" + "12345,a\nN1 9GU,b\n54321,b\n" * 2)
    (tmp_path / "new.csv").write_text("zip,year\n12345,1\n54321,1\n54321,2\n")
    tree = sqltree.DecisionTreeClassifier().fit(tmp_path / "old.csv", target="y")
    rows = sqltree.connect().read(tmp_path / "new.csv").where("year < 3").where("year = 1")
    assert tree.predict(rows).tolist() == ["a", "b"]


def test_flags_for_text_are_not_silently_dropped_on_parquet(tmp_path):
    sqltree.connect().read(PENGUINS).write(tmp_path / "rows.parquet")
    with pytest.warns(sqltree.SqltreeWarning, match="have no effect"):
        sqltree.connect().read(tmp_path / "rows.parquet", na_value="-999")


@pytest.mark.parametrize(("suffix", "delimiter"), [(".csv", ","), (".tsv", "\t"), (".psv", "|")])
def test_a_written_file_has_the_delimiter_of_its_name(suffix, delimiter, tmp_path):
    sqltree.connect().query("SELECT 1 AS a, 2 AS b").write(tmp_path / f"rows{suffix}")
    assert (tmp_path / f"rows{suffix}").read_text().splitlines()[0] == f"a{delimiter}b"


def test_codes_that_look_like_numbers_can_be_kept_apart(read):
    content = "code,n\n1.1,1\n1.10,2\n"
    with pytest.warns(sqltree.SqltreeWarning, match="--text-columns"):
        assert read(content)["code"] == ("float", [1.1, 1.1])
    assert read(content, text_columns="code")["code"] == ("text", ["1.1", "1.10"])
    with pytest.raises(sqltree.SqltreeError, match="Did you mean 'code'"):
        read(content, text_columns=["cod"])


@pytest.mark.parametrize("choice", [{"exclude": ["Junk"]}, {"features": ["x"]}])
def test_a_column_that_is_left_out_may_be_ambiguous(choice, tmp_path):
    (tmp_path / "rows.csv").write_text("x,junk,y\n1,01/02/2024,a\n2,03/04/2024,b\n")
    tree = sqltree.DecisionTreeClassifier().fit(tmp_path / "rows.csv", target="y", **choice)
    assert tree.get_n_leaves() == 2
    assert sqltree.rank_splits(tmp_path / "rows.csv", "y", **choice)["feature"].tolist() == ["x"]
    by_position = sqltree.DecisionTreeClassifier(categorical_features=[0])
    assert by_position.fit(tmp_path / "rows.csv", target="y", **choice).model_.features[0].categorical


def test_a_column_that_is_left_out_keeps_its_type_for_the_condition(tmp_path):
    (tmp_path / "rows.csv").write_text("x,Size,y\n1,9,a\n2,10,b\n1,11,b\n")
    ranking = sqltree.rank_splits(tmp_path / "rows.csv", "y", "size < 11", exclude=["size"])
    assert ranking["gain"].tolist() == [1]
