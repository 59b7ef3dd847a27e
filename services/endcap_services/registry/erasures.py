"""The customers who have asked to be forgotten. The list is apart from any version, so no rollback undoes it."""

import threading
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert

from endcap_services.predictors.people import person_key
from endcap_services.registry.clock import now
from endcap_services.registry.database import Database
from endcap_services.registry.schema import erasures, feedback


class Erasures:
    """`covers` and `keys` are as of the last `refresh`. Thread-safe."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._refreshing = threading.Lock()
        #: Each one's `person_key`.
        self.keys: frozenset[str] = frozenset()
        self._last_id = 0

    def covers(self, customer_id: str) -> bool:
        return bool(self.keys) and person_key(customer_id) in self.keys

    def refresh(self) -> None:
        with self._refreshing, self._database.reading() as connection:
            added = connection.execute(
                select(erasures.c.id, erasures.c.person).where(erasures.c.id > self._last_id)
            ).all()
            if added:
                self.keys |= {row.person for row in added}
                self._last_id = max(row.id for row in added)

    def add(self, customer_id: str) -> int:
        """Put a customer on the list, delete their feedback, and return how many events that was."""
        person = person_key(customer_id)
        with self._database.writing() as connection:
            connection.execute(insert(erasures).on_conflict_do_nothing(), {"person": person, "at": now()})
            deleted = connection.execute(feedback.delete().where(feedback.c.person == person)).rowcount
        self._database.empty_log()
        self.refresh()
        return deleted

    def keys_before(self, time: datetime) -> set[str]:
        with self._database.reading() as connection:
            return set(connection.scalars(select(erasures.c.person).where(erasures.c.at <= time)))
