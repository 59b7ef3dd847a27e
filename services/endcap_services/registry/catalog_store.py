"""Stores the live catalogue: for each product, shop and field, the value with the latest time."""

import threading
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Text, case, cast, func, select

from endcap_services.predictors.catalog import Catalog, Fact
from endcap_services.registry.clock import next_revision, now, past_or
from endcap_services.registry.database import Database, Lock
from endcap_services.registry.rows import BATCH, Row, insert_rows
from endcap_services.registry.schema import catalog_facts

_facts = catalog_facts.c
_select_facts = select(_facts.item_id, _facts.shop_id, _facts.field, _facts.value)
LATEST_REVISION = select(func.coalesce(func.max(_facts.revision), 0))


class CatalogStore:
    """`current` is the snapshot as of the last `refresh`. Thread-safe."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._snapshot = Catalog()
        self._refreshing = threading.Lock()

    def current(self) -> Catalog:
        return self._snapshot

    def refresh(self, source: Database | None = None) -> None:
        """Read what has changed since the last time, from the database or from a copy of it."""
        with self._refreshing, (source or self._database).reading() as connection:
            revision = connection.execute(LATEST_REVISION).scalar_one()
            if revision != self._snapshot.revision:
                # Only a database that was restored from a backup goes back.
                known = self._snapshot if revision > self._snapshot.revision else Catalog()
                query = _select_facts.where(_facts.revision > known.revision)
                with connection.execute(query, execution_options={"yield_per": BATCH}) as changed:
                    self._snapshot = known.updated(map(Fact._make, changed), revision)

    def update(self, facts: Iterable[Fact], as_of: datetime | None = None) -> tuple[int, int]:
        """Store all of the facts or none, and return how many were applied and how many were outdated."""
        latest = {fact[:3]: fact for fact in facts}.values()
        if not latest:
            return 0, 0
        with self._database.writing(Lock.CATALOG) as connection:
            stamp = {"as_of": past_or(now(connection), "as_of", as_of)}
            applied = store_facts(connection, (fact._asdict() | stamp for fact in latest))
        return applied, len(latest) - applied

    def facts_of(self, item_ids: Collection[str], shop_id: str) -> list[Fact]:
        with self._database.reading() as connection:
            rows = connection.execute(_select_facts.where(_facts.item_id.in_(item_ids), _facts.shop_id == shop_id))
            return [fact for fact in map(Fact._make, rows) if fact.value is not None]


def store_facts(connection: Connection, rows: Iterable[Row]) -> int:
    """Under Lock.CATALOG, store each row that is no older than the one that it replaces, and return how many."""
    stamp = {"revision": next_revision(connection, connection.execute(LATEST_REVISION).scalar_one())}
    return insert_rows(connection, catalog_facts, ({**row, **stamp} for row in rows), _keep_later)


def _keep_later(insert: Any) -> Any:
    new = insert.excluded
    # A feed mostly repeats itself. An unchanged value keeps its revision, and so the servers keep their caches.
    revision_if_changed = case((cast(_facts.value, Text) == cast(new.value, Text), _facts.revision), else_=new.revision)
    return insert.on_conflict_do_update(
        index_elements=catalog_facts.primary_key,
        set_={"value": new.value, "as_of": new.as_of, "revision": revision_if_changed},
        where=new.as_of >= _facts.as_of,
    )
