"""Registers versions, finds them and loads them."""

import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import func, select, tuple_

from endcap.v1.experiments_pb2 import Experiment
from endcap.v1.versions_pb2 import HistoryEntry
from endcap_services.api.base import ModelApi, Resources, api_type, load_api
from endcap_services.api.fields import serial_number
from endcap_services.errors import ArtifactError, NotFoundError, PreconditionError, UnavailableError
from endcap_services.families import FAMILIES
from endcap_services.predictors.manifest import Manifest
from endcap_services.registry import ARTIFACT_URL, DATABASE_URL, experiments, history, loose
from endcap_services.registry.catalog_store import CatalogStore
from endcap_services.registry.copies import Copies
from endcap_services.registry.database import Database
from endcap_services.registry.erasures import Erasures
from endcap_services.registry.lineups import Lineup, read_lineups
from endcap_services.registry.location import EMBEDDED, Location, database_at
from endcap_services.registry.object_store import SIGN, ObjectStore
from endcap_services.registry.records import PRODUCTION, Change, Version
from endcap_services.registry.schema import aliases, versions
from endcap_services.registry.sqlite import SqliteDatabase
from endcap_services.registry.stores import BentoStores
from endcap_services.registry.version_rows import archive_columns, commit, reserve, select_versions

log = logging.getLogger(__name__)
Result = TypeVar("Result")

DATABASE_FILE = "registry.db"
#: `endcap models move` leaves this in the home, with the name of the database that took over.
MOVED_FILE = "moved-to.txt"
#: A model that has been fitted waits this long for a database that is restarting.
REGISTER_SECONDS = 60.0


class Registry:
    """The registry of one ENDCAP_HOME. Any number of threads, processes and hosts may use it at once.

    `location` is by default what ENDCAP_DATABASE_URL and ENDCAP_ARTIFACT_URL say. Neither is reached until needed.
    """

    def __init__(self, home: Path, location: Location | None = None) -> None:
        location = location or Location.from_environment()
        self.home = home.expanduser().resolve()
        # Models hold what customers bought, so a new home is private to its owner.
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.stores = BentoStores(self.home / "bentoml")
        self.copies = Copies(self.stores, ObjectStore(location.artifact_url)) if location.artifact_url else None
        self.is_shared = bool(location.database_url)
        if self.is_shared:
            self.database = database_at(location.database_url)
        else:
            self.database = SqliteDatabase(self.home / DATABASE_FILE)
            self.database.open()
            if location is not EMBEDDED and (note := self.home / MOVED_FILE).exists():
                log.warning("%s was moved to %s, and %s is not set.", self.home, note.read_text(), DATABASE_URL)
        #: Where it is, for messages.
        self.name = self.database.name if self.is_shared else str(self.home)
        self.catalog = CatalogStore(self.database)
        self.erasures = Erasures(self.database)
        self._holder = f"{socket.gethostname()}:{self.home}" if self.is_shared else "the home"

    def check_writable(self) -> None:
        """Find out, before a long fit, what would keep its model from being registered."""
        self.require_object_store()
        if self.copies:
            self.copies.objects.check()

    def require_object_store(self) -> None:
        """A host that lacks the right one must not register what no other can load, nor take versions for damaged."""
        if not (self.is_shared or self.copies):
            return
        with self.database.reading() as connection:
            if not connection.scalar(select(func.count(versions.c.archive_checksum))):
                return
        if not self.copies:
            raise PreconditionError(f"{self.name} keeps its Bentos in an object store; set {ARTIFACT_URL}")
        if not self.copies.objects.is_in_use():
            raise PreconditionError(
                f"{self.copies.objects.name} is not where {self.name} keeps its Bentos; check {ARTIFACT_URL}. "
                f"If it is right and they were lost, put an empty file called {SIGN} there."
            )

    def register(
        self, write_model: Callable[[Path], Manifest], change: Change | None = None, imported_from: str | None = None
    ) -> Version:
        """Make a version of the model that `write_model` saves in the folder it is given.

        The version's row is written last, once its files are whole and in place. A model's first version becomes
        production in the same transaction, and so does the first to follow a synthetic one.
        """
        change = change or Change()
        self._persist(self.require_object_store)
        with suppress(UnavailableError):
            self.sweep()
        with self.stores.staging() as staging:
            manifest = write_model(staging.model_files)
            load_api(staging.model_files, manifest, "unregistered")
            number, tag = self._persist(lambda: reserve(self.database, manifest.family, self._holder))
            if self.copies:
                self.copies.claim(tag)
            self.stores.publish(staging, manifest, tag, number)
            row: dict[str, Any] = {"name": manifest.family, "number": number, "tag": tag}
            row |= {"manifest": manifest.to_json(), "created_by": change.actor, "imported_from": imported_from}
            if self.copies:
                row |= archive_columns(self._persist(partial(self.copies.upload, tag)))
            return self._persist(lambda: commit(self.database, row, change))

    def sweep(self, *, wait: bool = False) -> None:
        """Delete the files that pruning has let go, and those that a killed or failed writer left behind."""
        with self.stores.alone(wait=wait) as alone:
            if not alone:
                return
            tags = loose.take_abandoned(self.database, self._holder)
            # A home that was moved keeps its embedded registry whole.
            self.stores.remove(() if self.is_shared and (self.home / MOVED_FILE).exists() else tags)
        if self.copies:
            self.trim(wait=wait)
            for tag in tags:
                self.copies.objects.delete(tag)
        loose.clear(self.database, tags)

    def trim(self, *, wait: bool = False) -> bool:
        """Delete this host's copies that it no longer needs. Returns False if the stores were in use."""
        if not self.copies:
            return True
        with self.stores.alone(wait=wait) as alone:
            if alone and (lineups := self.lineups()):  # An empty database may be a lost one.
                self.copies.trim(lineups)
            return alone

    def versions(self, name: str = "", *, after: tuple[str, int] = ("", 0), limit: int | None = None) -> list[Version]:
        """By name and then by number, starting past `after`. An empty name lists every model."""
        conditions = [tuple_(versions.c.name, versions.c.number) > after]
        if name:
            conditions.append(versions.c.name == known_name(name))
        with self.database.reading() as connection:
            return select_versions(connection, *conditions, limit=limit)

    def get(self, name: str, version: str = PRODUCTION) -> Version:
        """`version` is a number or an alias."""
        return find_version(self.database, name, version)

    def lineups(self) -> dict[str, Lineup]:
        with self.database.reading() as connection:
            return read_lineups(connection)

    def names(self) -> dict[str, dict[str, int]]:
        """For each model that has a version, every number and alias that `get` would find."""
        return {name: lineup.names for name, lineup in self.lineups().items()}

    def load(self, version: Version, resources: Resources | None = None) -> ModelApi[Any]:
        """Verify, load and warm a version, or raise ArtifactError. A copy that is missing or damaged is pulled."""
        folder = self.stores.model_folder(version.tag)
        load = partial(load_api, folder, version.manifest, str(version.number), resources)
        if not (self.copies and version.archive):
            if (self.is_shared or version.archive) and not folder.exists():
                cure = f"set {ARTIFACT_URL}" if version.archive else f"it was registered with no {ARTIFACT_URL}"
                raise ArtifactError(f"{version.name} version {version.number} is not on this host; {cure}")
            return load()
        with self.stores.in_use():
            self.copies.note_use(version.tag)
            with suppress(ArtifactError):
                return load()
            self.copies.mend(version)
            api = load()
        with suppress(UnavailableError):
            self.trim()
        return api

    def verify_stored(self, version: Version) -> None:
        """Raise ArtifactError unless other hosts can pull the version, which a sound copy here does not show."""
        if self.copies and version.archive:
            self.copies.objects.verify(version.tag, version.archive)

    def loads(self, version: Version) -> ModelApi[Any] | None:
        """The version, or None if it is damaged."""
        with suppress(ArtifactError):
            return self.load(version)
        return None

    def history(
        self, name: str, before: int | None = None, limit: int | None = None
    ) -> tuple[dict[int, HistoryEntry], str]:
        """The entries by id, newest first, and why automatic promotion is held, if it is."""
        with self.database.reading() as connection:
            return history.entries(connection, known_name(name), before, limit), history.hold_of(connection, name)

    def experiments(self, name: str) -> list[Experiment]:
        """Newest first."""
        with self.database.reading() as connection:
            return experiments.of_model(connection, known_name(name))

    def live_resources(self) -> Resources:
        """The catalogue and the list of the forgotten, which the caller keeps fresh from here on if it needs to."""
        self.catalog.refresh()
        self.erasures.refresh()
        return Resources(catalog=self.catalog.current, is_forgotten=self.erasures.covers)

    def _persist(self, step: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + (REGISTER_SECONDS if self.is_shared else 0)
        while True:
            try:
                return step()
            except UnavailableError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(1)


def find_version(database: Database, name: str, version: str) -> Version:
    aliased = select(aliases.c.number).where(aliases.c.name == name, aliases.c.alias == version).scalar_subquery()
    number = serial_number(version) or aliased
    with database.reading() as connection:
        found = select_versions(connection, versions.c.name == known_name(name), versions.c.number == number)
    if found:
        return found[0]
    raise no_model(name) if version == PRODUCTION else no_version("version", name, version)


def known_name(name: str) -> str:
    if name not in FAMILIES:
        raise NotFoundError(f"name: there is no model called {name[:40]!r}; the names are {', '.join(FAMILIES)}")
    return name


def no_model(name: str) -> PreconditionError:
    arguments = api_type(name).train_arguments
    return PreconditionError(f"there is no {name} model yet; run `endcap train {name} {arguments}`")


def no_version(field: str, name: str, version: str) -> NotFoundError:
    return NotFoundError(f"{field}: {name} has no version {version[:40]!r}; see `endcap models list`")
