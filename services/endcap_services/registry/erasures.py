"""The customers who have asked to be forgotten. The list is apart from any version, so no rollback undoes it."""

import threading
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from operator import itemgetter

from sqlalchemy import select

from endcap_services.predictors.people import person_key
from endcap_services.registry.clock import now
from endcap_services.registry.database import Database, Lock
from endcap_services.registry.rows import Row, insert_rows, skip_known
from endcap_services.registry.schema import erasures, feedback

LATEST_PERSON = select(erasures.c.person).order_by(erasures.c.id.desc()).limit(1)


class Erasures:
    """`covers` and `keys` are as of the last `refresh`, and nobody ever leaves them. Thread-safe."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._refreshing = threading.Lock()
        #: Each one's `person_key`.
        self.keys: frozenset[str] = frozenset()
        #: Those of them that the database lacks, as it may once it is restored from a backup.
        self.lost: frozenset[str] = frozenset()
        self._last: tuple[int, str] = 0, ""

    def covers(self, customer_id: str) -> bool:
        return bool(self.keys) and person_key(customer_id) in self.keys

    def include(self, keys: Iterable[str]) -> None:
        """Add those who are known from elsewhere than the database. Call it before the first `refresh`."""
        self.keys = self.keys.union(keys)

    def refresh(self) -> None:
        query = select(erasures.c.id, erasures.c.person).order_by(erasures.c.id)
        with self._refreshing, self._database.reading() as connection:
            rows = connection.execute(query.where(erasures.c.id >= self._last[0])).all() if self._last[0] else []
            if not rows or rows[0] != self._last:  # The first time, or else ids have been given out again.
                rows = connection.execute(query).all()
                self.lost = self.keys
            people = {row.person for row in rows}
            self.lost -= people
            if not people <= self.keys:
                self.keys |= people
            self._last = (rows[-1].id, rows[-1].person) if rows else (0, "")

    def add(self, customer_id: str) -> int:
        """Put a customer on the list, delete their feedback, and return how many events that was."""
        return self.add_keys([person_key(customer_id)])

    def add_keys(self, people: Collection[str]) -> int:
        """At most a batch of them."""
        with self._database.reading() as connection:
            time = now(connection)
        deleted = store_erasures(self._database, [{"person": person, "at": time} for person in people])
        self.refresh()
        return deleted

    def keys_older_than(self, age: timedelta) -> set[str]:
        with self._database.reading() as connection:
            return set(connection.scalars(select(erasures.c.person).where(erasures.c.at <= now(connection) - age)))


def store_erasures(database: Database, rows: Sequence[Row]) -> int:
    """Delete these people's feedback too, and return how many events that was."""
    with database.writing(Lock.ERASURES, patient=True) as connection:
        insert_rows(connection, erasures, rows, skip_known)
        people = [row["person"] for row in rows]
        deleted = connection.execute(feedback.delete().where(feedback.c.person.in_(people))).rowcount
    database.scrub()
    return deleted


def store_feedback(database: Database, rows: Sequence[Row]) -> tuple[int, int]:
    """Store the events that are new and not a forgotten customer's. Return how many were new, and how many theirs."""
    with database.writing(Lock.FEEDBACK) as connection:
        asked = {row["person"] for row in rows}
        forgotten = set(connection.scalars(select(erasures.c.person).where(erasures.c.person.in_(asked))))
        # In one order, or two calls that have the same events could each wait for the other.
        kept = sorted((row for row in rows if row["person"] not in forgotten), key=itemgetter("event_id"))
        return insert_rows(connection, feedback, kept, skip_known), len(rows) - len(kept)
