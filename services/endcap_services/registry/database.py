"""What the registry asks of a SQL database: transactions, a clock, and a schema that is up to date."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import Enum, auto

from sqlalchemy import Connection, Engine, inspect, select, text
from sqlalchemy.exc import DatabaseError, InterfaceError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from endcap_services.errors import PreconditionError, UnavailableError
from endcap_services.registry.clock import next_revision
from endcap_services.registry.schema import REVISION, marks, metadata


class Lock(Enum):
    """What a writer keeps to itself until it commits, so that commits come in the order of their revisions.

    SQLite has one lock for them all.
    """

    #: Versions, aliases, history and experiments.
    MODELS = auto()
    CATALOG = auto()
    ERASURES = auto()
    #: Shared with other feedback, but not with an erasure, which would miss the rows that are not yet committed.
    FEEDBACK = auto()
    #: For rows that no other writer touches.
    NONE = auto()


class Database(ABC):
    """Safe to share between threads, and for many processes to open at once. Failures are UnavailableError.

    A `patient` transaction may have statements that take minutes.
    """

    def __init__(self, engine: Engine, name: str) -> None:
        #: For messages. It holds no password.
        self.name = name
        self._engine = engine
        self._is_open = False

    def open(self) -> None:
        """Bring the schema up to date. The first transaction does this by itself."""
        if not self._is_open:
            with self._opening():
                with self._transaction() as connection:
                    current = _revision(connection) == REVISION
                if not current:
                    self._upgrade()
            self._is_open = True

    def glancing(self) -> AbstractContextManager[Connection]:
        """For one quick query, which needs no transaction around it."""
        self.open()
        return self._transaction()

    def reading(self, *, patient: bool = False) -> AbstractContextManager[Connection]:
        """A transaction that sees one state throughout."""
        self.open()
        return self._reading(patient)

    @contextmanager
    def writing(self, lock: Lock = Lock.MODELS, *, patient: bool = False) -> Iterator[Connection]:
        """A transaction that holds the lock from its start, so that what it reads stays true."""
        self.open()
        with self._writing(lock, patient) as connection:
            if lock is Lock.MODELS:
                last = connection.execute(select(marks.c.models)).scalar_one()
                connection.execute(marks.update().values(models=next_revision(connection, last)))
            yield connection

    def scrub(self) -> None:  # noqa: B027
        """Remove what remains on disk of deleted rows, where that is in a client's power."""

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _opening(self) -> AbstractContextManager[object]: ...

    @abstractmethod
    def _reading(self, patient: bool) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _writing(self, lock: Lock, patient: bool) -> AbstractContextManager[Connection]: ...

    def _connect(self, begin: str) -> Connection:
        connection = self._engine.connect()
        try:
            if begin:
                connection.exec_driver_sql(begin)
        except BaseException:
            connection.close()
            raise
        return connection

    @contextmanager
    def _transaction(self, begin: str = "") -> Iterator[Connection]:
        with self._explaining(), self._connect(begin) as connection:
            yield connection
            connection.commit()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (DatabaseError, InterfaceError) as error:
            # Later lines may quote a row.
            cause = str(error.orig).partition("\n")[0]
            raise UnavailableError(f"cannot use the registry {self.name}: {cause}") from error
        except PoolTimeoutError:
            raise UnavailableError(f"cannot use the registry {self.name}: every connection is busy") from None

    def _upgrade(self) -> None:
        with self._writing(Lock.MODELS, patient=True) as connection:
            if not (found := _revision(connection)):
                _create(connection)
            elif found > REVISION:
                raise PreconditionError(f"{self.name} was written by a newer Endcap; upgrade Endcap")
            else:
                migrate(connection)


def migrate(connection: Connection) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", f"{__package__}:migrations")
    command.upgrade(settings, "head")


def _create(connection: Connection) -> None:
    """What the migrations would make, without the wait for Alembic. A table that is someone else's is an error."""
    metadata.create_all(connection, checkfirst=False)
    connection.execute(marks.insert(), {"models": 0})
    connection.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
    connection.execute(text("INSERT INTO alembic_version VALUES (:revision)"), {"revision": REVISION})


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]
