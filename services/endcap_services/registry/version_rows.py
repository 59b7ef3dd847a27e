"""Reads and writes the rows of versions."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from endcap_services.errors import PreconditionError
from endcap_services.predictors.manifest import Manifest
from endcap_services.registry import experiments, history, loose
from endcap_services.registry.clock import now
from endcap_services.registry.database import Database
from endcap_services.registry.records import PRODUCTION, SYNTHETIC, Archive, Change, Version
from endcap_services.registry.schema import aliases, models, versions
from endcap_services.registry.stores import new_tag


def reserve(database: Database, name: str, holder: str) -> tuple[int, str]:
    """A new number and tag. The holder has the tag until `commit`."""
    with database.writing() as connection:
        last = connection.scalar(select(models.c.last_number).where(models.c.name == name))
        number: int = (last or 0) + 1
        write = models.update().where(models.c.name == name) if last else models.insert()
        connection.execute(write.values(name=name, last_number=number))
        tag = new_tag(name, number)
        loose.hold(connection, tag, holder)
    return number, tag


def commit(database: Database, row: dict[str, Any], change: Change) -> Version:
    """Safe to repeat, since a commit may have gone through though its answer was lost."""
    name, is_this = row["name"], versions.c.tag == row["tag"]
    try:
        with database.writing() as connection:
            if not select_versions(connection, is_this):
                loose.settle(connection, row["tag"])
                parent = history.production_number(connection, name)
                connection.execute(versions.insert(), row | {"parent": parent, "created_at": now(connection)})
                maker = connection.scalar(select(versions.c.created_by).filter_by(name=name, number=parent))
                if parent is None or (maker == SYNTHETIC and change.actor != SYNTHETIC):
                    experiments.stop(connection, name, change)
                    history.record(connection, name, history.Action.FIRST, change, row["number"], alias=PRODUCTION)
            return select_versions(connection, is_this)[0]
    except PreconditionError:
        with database.writing() as connection:  # The upload may have ended after the sweep.
            loose.release(connection, row["tag"])
        raise


def archive_columns(archive: Archive | None) -> dict[str, Any]:
    return {"archive_checksum": archive and archive.checksum, "archive_bytes": archive and archive.size}


def select_versions(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Version]:
    query = versions.select().where(*conditions).order_by(versions.c.name, versions.c.number).limit(limit)
    pointers = sorted(connection.execute(aliases.select()))
    found = []
    for row in connection.execute(query).all():
        columns: dict[str, Any] = row._asdict() | {"manifest": Manifest.from_json(row.manifest)}
        own = tuple(alias for name, alias, number in pointers if (name, number) == (row.name, row.number))
        archive = Archive(columns.pop("archive_checksum"), columns.pop("archive_bytes"))
        found.append(Version(**columns, aliases=own, archive=archive if archive.checksum else None))
    return found
