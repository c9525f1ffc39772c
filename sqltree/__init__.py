"""Decision trees trained by SQL where the data already is, and compiled to CASE WHEN."""

from importlib import import_module
from typing import TYPE_CHECKING

from sqltree.errors import SqltreeError, SqltreeWarning

__all__ = [
    "C45Classifier",
    "Database",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "SqltreeError",
    "SqltreeWarning",
    "Table",
    "connect",
    "load",
    "rank_splits",
]

# scikit-learn, DuckDB and pandas take seconds to import, so each name is fetched on first use.
_MODULES = {
    "C45Classifier": "sqltree.estimators",
    "Database": "sqltree.api.database",
    "DecisionTreeClassifier": "sqltree.estimators",
    "DecisionTreeRegressor": "sqltree.estimators",
    "ID3Classifier": "sqltree.estimators",
    "Table": "sqltree.api.database",
    "connect": "sqltree.api.database",
    "load": "sqltree.estimators",
    "rank_splits": "sqltree.api.fitting",
}

if TYPE_CHECKING:
    from sqltree.api.database import Database, Table, connect
    from sqltree.api.fitting import rank_splits
    from sqltree.estimators import (
        C45Classifier,
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ID3Classifier,
        load,
    )
else:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__


__version__: str
