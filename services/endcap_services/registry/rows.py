"""Reads and writes many rows in batches, in the way that is quick on each kind of database."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from sqlalchemy import ARRAY, Connection, Select, Table, bindparam, func, select

BATCH = 10_000
Row = Mapping[str, Any]


def batches(connection: Connection, query: Select[*tuple[Any, ...]]) -> Iterator[list[Row]]:
    """Holds one batch in memory, and never waits long for the next."""
    with connection.execute(query, execution_options={"yield_per": BATCH}) as result:
        names = list(result.keys())
        for part in result.partitions(BATCH):
            yield [dict(zip(names, row, strict=True)) for row in part]


def rows_of(connection: Connection, query: Select[*tuple[Any, ...]]) -> Iterator[Row]:
    return chain.from_iterable(batches(connection, query))


def skip_known(insert: Any) -> Any:
    return insert.on_conflict_do_nothing()


def replace_known(insert: Any) -> Any:
    key = insert.table.primary_key
    return insert.on_conflict_do_update(
        index_elements=key, set_={c.name: insert.excluded[c.name] for c in insert.table.c if not c.primary_key}
    )


def insert_rows(
    connection: Connection, table: Table, rows: Iterable[Row], on_conflict: Callable[[Any], Any] = lambda insert: insert
) -> int:
    """Return how many rows were written. They all have the same columns, and to be updated, keys that differ."""
    write = _by_row if connection.dialect.name == "sqlite" else _by_column
    written, rows = 0, iter(rows)
    while batch := list(islice(rows, BATCH)):
        written += write(connection, table, batch, on_conflict)
    return written


def _by_row(connection: Connection, table: Table, batch: list[Row], on_conflict: Callable[[Any], Any]) -> int:
    from sqlalchemy.dialects.sqlite import insert

    return connection.execute(on_conflict(insert(table)), batch).rowcount


def _by_column(connection: Connection, table: Table, batch: list[Row], on_conflict: Callable[[Any], Any]) -> int:
    """One statement, with an array for each column."""
    from sqlalchemy.dialects.postgresql import insert

    names = list(batch[0])
    arrays = [bindparam(f"{name}_values", type_=ARRAY(table.c[name].type, dimensions=1)) for name in names]
    statement = on_conflict(insert(table).from_select(names, select(*map(func.unnest, arrays))))
    values = {f"{name}_values": [row[name] for row in batch] for name in names}
    return connection.execute(statement, values, execution_options={"preserve_rowcount": True}).rowcount
