"""Registers versions, finds them and loads them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, tuple_

from endcap.v1.experiments_pb2 import Experiment
from endcap.v1.versions_pb2 import HistoryEntry
from endcap_services.api.base import ModelApi, Resources, api_type, load_api
from endcap_services.errors import ArtifactError, NotFoundError, PreconditionError
from endcap_services.families import FAMILIES
from endcap_services.predictors.manifest import Manifest
from endcap_services.registry import experiments, history
from endcap_services.registry.catalog_store import CatalogStore
from endcap_services.registry.clock import now
from endcap_services.registry.database import Database
from endcap_services.registry.erasures import Erasures
from endcap_services.registry.records import PRODUCTION, Change, Version
from endcap_services.registry.schema import aliases, loose_tags, models, versions
from endcap_services.registry.stores import BentoStores, new_tag

DATABASE_FILE = "registry.db"


class Registry:
    """The registry under one ENDCAP_HOME. Any number of threads and processes may use it at once."""

    def __init__(self, home: Path) -> None:
        self.home = home.expanduser().resolve()
        # Models hold what customers bought, so a new home is private to its owner.
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.stores = BentoStores(self.home / "bentoml")
        self.database = Database(self.home / DATABASE_FILE)
        self.catalog = CatalogStore(self.database)
        self.erasures = Erasures(self.database)

    def register(
        self, write_model: Callable[[Path], Manifest], change: Change | None = None, imported_from: str | None = None
    ) -> Version:
        """Make a version of the model that `write_model` saves in the folder it is given.

        The version's row is written last, once its files are whole and in place. A model's first version becomes
        production in the same transaction.
        """
        change = change or Change()
        self.sweep()
        with self.stores.staging() as staging:
            manifest = write_model(staging.model_files)
            load_api(staging.model_files, manifest, "unregistered")
            name = manifest.family
            number, tag = self._reserve(name)
            self.stores.publish(staging, manifest, tag, number)
            with self.database.writing() as connection:
                parent = history.production_number(connection, name)
                row = {"name": name, "number": number, "tag": tag, "manifest": manifest.to_json(), "parent": parent}
                origin = {"created_at": now(), "created_by": change.actor, "imported_from": imported_from}
                connection.execute(versions.insert(), row | origin)
                connection.execute(loose_tags.delete().where(loose_tags.c.tag == tag))
                if parent is None:
                    history.record(connection, name, history.Action.FIRST, change, number, alias=PRODUCTION)
                return _select(connection, versions.c.tag == tag)[0]

    def sweep(self, *, wait: bool = False) -> None:
        """Delete the files that pruning has let go, and those that a killed or failed writer left behind."""
        with self.stores.alone(wait=wait) as alone:
            if alone:
                with self.database.reading() as connection:
                    tags = list(connection.scalars(select(loose_tags.c.tag)))
                self.stores.remove(tags)
                if tags:
                    with self.database.writing() as connection:
                        connection.execute(loose_tags.delete().where(loose_tags.c.tag.in_(tags)))

    def versions(self, name: str = "", *, after: tuple[str, int] = ("", 0), limit: int | None = None) -> list[Version]:
        """By name and then by number, starting past `after`. An empty name lists every model."""
        conditions = [tuple_(versions.c.name, versions.c.number) > after]
        if name:
            conditions.append(versions.c.name == known_name(name))
        with self.database.reading() as connection:
            return _select(connection, *conditions, limit=limit)

    def get(self, name: str, version: str = PRODUCTION) -> Version:
        """`version` is a number or an alias."""
        aliased = select(aliases.c.number).where(aliases.c.name == name, aliases.c.alias == version).scalar_subquery()
        number = int(version) if version.isdecimal() and len(version) < 10 else aliased
        with self.database.reading() as connection:
            found = _select(connection, versions.c.name == known_name(name), versions.c.number == number)
        if found:
            return found[0]
        raise no_model(name) if version == PRODUCTION else no_version("version", name, version)

    def names(self) -> dict[str, dict[str, int]]:
        """For each model that has a version, every number and alias that `get` would find. Cheap enough to poll."""
        found: dict[str, dict[str, int]] = {}
        with self.database.reading() as connection:
            for name, number in connection.execute(select(versions.c.name, versions.c.number)):
                found.setdefault(name, {})[str(number)] = number
            for name, alias, number in connection.execute(aliases.select()):
                found[name][alias] = number
        return found

    def load(self, version: Version, resources: Resources | None = None) -> ModelApi[Any]:
        """Verify, load and warm a version, or raise ArtifactError."""
        return load_api(self.stores.model_folder(version.tag), version.manifest, str(version.number), resources)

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

    def _reserve(self, name: str) -> tuple[int, str]:
        with self.database.writing() as connection:
            last = connection.scalar(select(models.c.last_number).where(models.c.name == name))
            number: int = (last or 0) + 1
            write = models.update().where(models.c.name == name) if last else models.insert()
            connection.execute(write.values(name=name, last_number=number))
            tag = new_tag(name, number)
            connection.execute(loose_tags.insert(), {"tag": tag})
        return number, tag


def _select(connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Version]:
    query = versions.select().where(*conditions).order_by(versions.c.name, versions.c.number).limit(limit)
    pointers = connection.execute(aliases.select().order_by(aliases.c.alias)).all()
    found = []
    for row in connection.execute(query).all():
        columns: dict[str, Any] = row._asdict() | {"manifest": Manifest.from_json(row.manifest)}
        own = tuple(alias for name, alias, number in pointers if (name, number) == (row.name, row.number))
        found.append(Version(**columns, aliases=own))
    return found


def known_name(name: str) -> str:
    if name not in FAMILIES:
        raise NotFoundError(f"name: there is no model called {name[:40]!r}; the names are {', '.join(FAMILIES)}")
    return name


def no_model(name: str) -> PreconditionError:
    arguments = api_type(name).train_arguments
    return PreconditionError(f"there is no {name} model yet; run `endcap train {name} {arguments}`")


def no_version(field: str, name: str, version: str) -> NotFoundError:
    return NotFoundError(f"{field}: {name} has no version {version[:40]!r}; see `endcap models list`")
