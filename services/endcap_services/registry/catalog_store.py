"""Stores the live catalogue: for each product, shop and field, the value with the latest time."""

import threading
from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import Text, case, cast, func, select
from sqlalchemy.dialects.sqlite import insert

from endcap_services.predictors.catalog import Catalog, Fact
from endcap_services.registry.clock import past_or_now
from endcap_services.registry.database import Database
from endcap_services.registry.schema import catalog_facts

_facts = catalog_facts.c
_select_facts = select(_facts.item_id, _facts.shop_id, _facts.field, _facts.value)
_latest_revision = select(func.coalesce(func.max(_facts.revision), 0))


class CatalogStore:
    """`current` is the snapshot as of the last `refresh`. Thread-safe."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._snapshot = Catalog()
        self._refreshing = threading.Lock()

    def current(self) -> Catalog:
        return self._snapshot

    def refresh(self) -> None:
        """Read what has changed since the last time."""
        with self._refreshing, self._database.reading() as connection:
            revision = connection.execute(_latest_revision).scalar_one()
            if revision != self._snapshot.revision:
                changed = connection.execute(_select_facts.where(_facts.revision > self._snapshot.revision))
                self._snapshot = self._snapshot.updated(map(Fact._make, changed), revision)

    def update(self, facts: Iterable[Fact], as_of: datetime | None = None) -> tuple[int, int]:
        """Store all of the facts or none, and return how many were applied and how many were outdated."""
        latest = {fact[:3]: fact for fact in facts}.values()
        if not latest:
            return 0, 0
        new = (statement := insert(catalog_facts)).excluded
        # A feed mostly repeats itself. An unchanged value keeps its revision, and so the servers keep their caches.
        revision_if_changed = case(
            (cast(_facts.value, Text) == cast(new.value, Text), _facts.revision), else_=new.revision
        )
        upsert = statement.on_conflict_do_update(
            catalog_facts.primary_key,
            set_={"value": new.value, "as_of": new.as_of, "revision": revision_if_changed},
            where=new.as_of >= _facts.as_of,
        )
        with self._database.writing() as connection:
            stamp = {
                "as_of": past_or_now("as_of", as_of),
                "revision": connection.execute(_latest_revision).scalar_one() + 1,
            }
            applied = connection.execute(upsert, [fact._asdict() | stamp for fact in latest]).rowcount
        return applied, len(latest) - applied

    def facts_of(self, item_ids: Collection[str], shop_id: str) -> list[Fact]:
        with self._database.reading() as connection:
            rows = connection.execute(_select_facts.where(_facts.item_id.in_(item_ids), _facts.shop_id == shop_id))
            return [fact for fact in map(Fact._make, rows) if fact.value is not None]
