"""Tracks the tags whose files may exist with no version, and says when they can be deleted.

A writer holds its tag from before the first byte until its row commits. A sweep first takes the hold away, and only
then deletes, and a writer that has lost its hold cannot commit. So no version ever names files that were swept.
"""

from datetime import timedelta

from sqlalchemy import Connection, or_, select

from endcap_services.errors import PreconditionError
from endcap_services.registry.clock import now
from endcap_services.registry.database import Database
from endcap_services.registry.schema import loose_tags

#: A writer on another host may be alive, so it has this long to build and upload a Bento.
LEASE = timedelta(hours=6)


def hold(connection: Connection, tag: str, holder: str) -> None:
    connection.execute(loose_tags.insert(), {"tag": tag, "holder": holder, "held_since": now(connection)})


def settle(connection: Connection, tag: str) -> None:
    """In the transaction that writes the tag's version."""
    held = loose_tags.delete().where(loose_tags.c.tag == tag, loose_tags.c.holder.is_not(None))
    if not connection.execute(held).rowcount:
        raise PreconditionError(f"{tag} was taken for a dead writer's, and swept away; run this again")


def release(connection: Connection, tag: str) -> None:
    connection.execute(loose_tags.delete().where(loose_tags.c.tag == tag))
    connection.execute(loose_tags.insert(), {"tag": tag})


def take_abandoned(database: Database, holder: str) -> list[str]:
    """The tags to delete. The caller has made sure that no writer of its own `holder` is alive."""
    with database.reading() as connection:
        abandoned = or_(
            loose_tags.c.holder.is_(None),
            loose_tags.c.holder == holder,
            loose_tags.c.held_since < now(connection) - LEASE,
        )
        if connection.scalar(select(loose_tags.c.tag).where(abandoned).limit(1)) is None:
            return []
    with database.writing() as connection:
        connection.execute(loose_tags.update().where(abandoned).values(holder=None))
        return list(connection.scalars(select(loose_tags.c.tag).where(loose_tags.c.holder.is_(None))))


def clear(database: Database, tags: list[str]) -> None:
    """Once their files are gone."""
    if tags:
        with database.writing() as connection:
            connection.execute(loose_tags.delete().where(loose_tags.c.tag.in_(tags)))
