"""SQL Server, through mssql-python."""

from sqltree.dialects import dialect_named
from sqltree.engines.warehouses.dbapi import Warehouse


class SqlServer(Warehouse):
    dialect = dialect_named("tsql")
    creates = ()  # it would be left in a transaction that the driver opened, and does not tell of
