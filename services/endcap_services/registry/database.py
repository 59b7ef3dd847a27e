"""Opens the SQL database, brings its schema up to date, and hands out transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError

from endcap_services.errors import PreconditionError
from endcap_services.registry.schema import REVISION


class Database:
    """Safe to share between threads, and for many processes to open at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, hide_parameters=True)
        event.listen(self._engine, "connect", _configure)
        with self.reading() as connection:
            current = _revision(connection) == REVISION
        if not current:
            self._migrate()

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one state throughout."""
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that holds the write lock from its start, so that what it reads stays true."""
        return self._transaction("BEGIN IMMEDIATE")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except DatabaseError as error:
            raise PreconditionError(f"cannot use the registry {self._path}: {error.orig}") from error

    def _migrate(self) -> None:
        from alembic import command, config, util

        with self.writing() as connection:
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", f"{__package__}:migrations")
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise PreconditionError(f"{self._path} was written by a newer Endcap; upgrade Endcap") from error


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]
