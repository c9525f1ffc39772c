"""CSV and TSV files."""

from collections.abc import Sequence

from sqltree.engines import syntax
from sqltree.engines.duckdb import DuckDB
from sqltree.engines.sources.reading import Reading
from sqltree.engines.syntax import Relation
from sqltree.model import Feature


def read_text(engine: DuckDB, files: list[str], known: Sequence[Feature], reading: Reading) -> Relation:
    types = ["BIGINT", "DOUBLE", "DATE", "TIMESTAMP", "VARCHAR"]
    return syntax.table_function("read_csv", files, header=True, sample_size=-1, auto_type_candidates=types)
