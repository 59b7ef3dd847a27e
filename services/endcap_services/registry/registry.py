"""Registers versions and moves the production alias."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, tuple_

from endcap_services.api.base import ModelApi, Resources, api_type, load_api
from endcap_services.errors import NotFoundError, PreconditionError
from endcap_services.families import FAMILIES
from endcap_services.predictors.manifest import Manifest
from endcap_services.registry.catalog_store import CatalogStore
from endcap_services.registry.database import Database
from endcap_services.registry.records import PRODUCTION, Action, Move, Version, rollback_target
from endcap_services.registry.schema import alias_moves, aliases, models, versions
from endcap_services.registry.stores import BentoStores


class Registry:
    """The registry under one ENDCAP_HOME. Any number of threads and processes may use it at once."""

    def __init__(self, home: Path) -> None:
        self.home = home.expanduser().resolve()
        # Models hold what customers bought, so a new home is private to its owner.
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.stores = BentoStores(self.home / "bentoml")
        self.database = Database(self.home / "registry.db")
        self.catalog = CatalogStore(self.database)

    def register(self, write_model: Callable[[Path], Manifest]) -> Version:
        """Make a version of the model that `write_model` saves in the folder it is given.

        The version's row is written last, once its files are whole and in place. A model's first version becomes
        production in the same transaction.
        """
        with self.stores.staging() as staging:
            manifest = write_model(staging.model_files)
            load_api(staging.model_files, manifest, "unregistered")
            name = manifest.family
            number = self._next_number(name)
            tag = self.stores.publish(staging, manifest, number)
        with self.database.writing() as connection:
            row = {"name": name, "number": number, "tag": tag, "created_at": _now(), "manifest": manifest.to_json()}
            connection.execute(versions.insert(), row)
            if not _moves(connection, name):
                _move(connection, name, number, Action.FIRST)
        return self.get(name, str(number))

    def versions(self, name: str = "", *, after: tuple[str, int] = ("", 0), limit: int | None = None) -> list[Version]:
        """By name and then by number, starting past `after`. An empty name lists every model."""
        conditions = [tuple_(versions.c.name, versions.c.number) > after]
        if name:
            conditions.append(versions.c.name == _checked(name))
        return self._select(*conditions, limit=limit)

    def get(self, name: str, version: str = PRODUCTION) -> Version:
        """`version` is a number or an alias."""
        aliased = select(aliases.c.number).where(aliases.c.name == name, aliases.c.alias == version).scalar_subquery()
        number = int(version) if version.isdecimal() and len(version) < 10 else aliased
        found = self._select(versions.c.name == _checked(name), versions.c.number == number)
        if found:
            return found[0]
        if version == PRODUCTION:
            raise no_model(name)
        raise NotFoundError(f"version: {name} has no version {version[:40]!r}; see `endcap models list`")

    def production_tags(self) -> dict[str, str]:
        """The tag of each model's production version. Cheap enough to poll."""
        query = select(versions.c.name, versions.c.tag).join(aliases).where(aliases.c.alias == PRODUCTION)
        with self.database.reading() as connection:
            return {name: tag for name, tag in connection.execute(query)}  # noqa: C416

    def history(self, name: str) -> list[Move]:
        """The moves of the production alias, oldest first."""
        with self.database.reading() as connection:
            return _moves(connection, _checked(name))

    def load(self, version: Version, resources: Resources | None = None) -> ModelApi[Any]:
        """Verify, load and warm a version, or raise ArtifactError."""
        return load_api(self.stores.model_folder(version.tag), version.manifest, str(version.number), resources)

    def promote(self, name: str, version: str, *, force: bool = False) -> Version:
        """Point production at a version that loads and, unless forced, does not lose to its naive baseline."""
        chosen = self.get(name, version)
        self.load(chosen)
        score = chosen.manifest.scores[0]
        if score.loses and not force and PRODUCTION not in chosen.aliases:
            raise PreconditionError(
                f"{name} version {chosen.number} loses to the {score.baseline} baseline: {score.metric} is "
                f"{score.value:.4f} against {score.baseline_value:.4f}. Add --force to promote it anyway"
            )
        with self.database.writing() as connection:
            if _moves(connection, name)[-1].number != chosen.number:
                _move(connection, name, chosen.number, Action.FORCE if force else Action.PROMOTE)
        return self.get(name, str(chosen.number))

    def rollback(self, name: str) -> Version:
        """Undo the latest promotion that still stands."""
        current = self.get(name)
        moves = self.history(name)
        number = rollback_target(moves)
        if number is None:
            raise PreconditionError(f"{name} had no production version before {current.number} to roll back to")
        self.load(self.get(name, str(number)))
        with self.database.writing() as connection:
            if _moves(connection, name) != moves:
                raise PreconditionError(f"someone else moved {name} just now; see `endcap models show {name}`")
            _move(connection, name, number, Action.ROLLBACK)
        return self.get(name, str(number))

    def _next_number(self, name: str) -> int:
        with self.database.writing() as connection:
            number: int = (connection.scalar(select(models.c.last_number).where(models.c.name == name)) or 0) + 1
            connection.execute(models.delete().where(models.c.name == name))
            connection.execute(models.insert(), {"name": name, "last_number": number})
        return number

    def _select(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Version]:
        query = versions.select().where(*conditions).order_by(versions.c.name, versions.c.number).limit(limit)
        with self.database.reading() as connection:
            rows = connection.execute(query).all()
            pointers = connection.execute(aliases.select().order_by(aliases.c.alias)).all()
        return [
            Version(
                name=row.name,
                number=row.number,
                tag=row.tag,
                created_at=row.created_at.replace(tzinfo=UTC),
                manifest=Manifest.from_json(row.manifest),
                aliases=tuple(alias for name, alias, number in pointers if (name, number) == (row.name, row.number)),
            )
            for row in rows
        ]


def no_model(name: str) -> PreconditionError:
    return PreconditionError(
        f"there is no {name} model yet; run `endcap train {name} {api_type(name).train_arguments}`"
    )


def _checked(name: str) -> str:
    if name not in FAMILIES:
        raise NotFoundError(f"name: there is no model called {name[:40]!r}; the names are {', '.join(FAMILIES)}")
    return name


def _moves(connection: Connection, name: str) -> list[Move]:
    query = alias_moves.select().where(alias_moves.c.name == name, alias_moves.c.alias == PRODUCTION)
    rows = connection.execute(query.order_by(alias_moves.c.id))
    return [Move(row.number, Action(row.action), row.moved_at.replace(tzinfo=UTC)) for row in rows]


def _move(connection: Connection, name: str, number: int, action: Action) -> None:
    pointer = {"name": name, "alias": PRODUCTION, "number": number}
    connection.execute(aliases.delete().where(aliases.c.name == name, aliases.c.alias == PRODUCTION))
    connection.execute(aliases.insert(), pointer)
    connection.execute(alias_moves.insert(), pointer | {"action": action, "moved_at": _now()})


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
