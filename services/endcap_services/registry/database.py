"""Opens the SQL database, brings its schema up to date, and hands out transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError

from endcap_services.errors import PreconditionError
from endcap_services.registry.locks import file_lock
from endcap_services.registry.schema import REVISION


class Database:
    """Safe to share between threads, and for many processes to open at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(
            url, connect_args={"timeout": 30, "isolation_level": None}, hide_parameters=True, max_overflow=-1
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite does not wait its turn to change the journal mode, so processes open the file one at a time.
        with file_lock(path.with_suffix(".lock")):
            with self._transaction(None) as connection:
                # With a write-ahead log, a long report holds up neither feedback nor the servers' polling.
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                current = _revision(connection) == REVISION
            if not current:
                self._migrate()

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one state throughout."""
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that holds the write lock from its start, so that what it reads stays true."""
        return self._transaction("BEGIN IMMEDIATE")

    def copy_to(self, path: Path) -> None:
        """One consistent state, while others read and write."""
        with self._transaction(None) as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))

    def empty_log(self) -> None:
        """Deleted rows stay readable in the write-ahead log until it is emptied."""
        with self._transaction(None) as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str | None) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                if begin:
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
    """A commit is on disk when it returns, and what is deleted is overwritten."""
    connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]
