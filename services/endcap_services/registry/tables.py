"""Copies tables from one registry's database to another's, inside the caller's transactions."""

from collections.abc import Sequence

from sqlalchemy import Connection, Table

from endcap_services.registry.rows import insert_rows, rows_of
from endcap_services.registry.schema import aliases, experiments, history, marks, models, versions

#: What Lock.MODELS guards, but for loose tags, which belong to their own stores.
MODEL_TABLES = (marks, models, versions, aliases, history, experiments)


def replace_tables(source: Connection, target: Connection, tables: Sequence[Table]) -> None:
    """A table comes after those that it refers to."""
    for table in reversed(tables):
        target.execute(table.delete())
    for table in tables:
        insert_rows(target, table, rows_of(source, table.select()))
        if target.dialect.name == "postgresql" and table.autoincrement_column is not None:
            # Rows that bring their own ids leave the sequence where it was.
            sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
            target.exec_driver_sql(f"SELECT setval({sequence}, max(id)) FROM {table.name}")
