"""Deletes old versions."""

from datetime import timedelta

from endcap.v1.registry_pb2 import PruneResponse
from endcap_services.families import FAMILIES
from endcap_services.predictors.people import person_key
from endcap_services.registry import DEFAULT_KEEP, history, loose
from endcap_services.registry.lineups import read_lineups
from endcap_services.registry.records import Change, Version
from endcap_services.registry.registry import Registry
from endcap_services.registry.schema import versions


def prune(
    registry: Registry,
    name: str = "",
    *,
    keep: int = DEFAULT_KEEP,
    retention_days: int | None = None,
    dry_run: bool = False,
    change: Change | None = None,
) -> PruneResponse:
    """The arguments are those of PruneRequest. Rows go first and files after, so a crash leaves only loose files."""
    result, change = PruneResponse(), change or Change()
    registry.require_object_store()  # Without it, every version would seem damaged.
    overdue_people = set() if retention_days is None else registry.erasures.keys_older_than(timedelta(retention_days))
    for family in [name] if name else FAMILIES:
        if not (stored := registry.versions(family)):
            continue
        overdue = {version.number for version in stored if overdue_people and _holds(registry, version, overdue_people)}
        with registry.database.writing() as connection:
            lineup, path = read_lineups(connection)[family], history.rollback_path(connection, family)
            numbers, needed = set(lineup.tags), lineup.needed() | set(path[:1])
            wanted = {*sorted(numbers, reverse=True)[:keep], *path[:keep]} - overdue
            result.overdue.extend(v.to_message() for v in stored if v.number in overdue & needed)
            for version in (v for v in stored if v.number in numbers - needed - wanted):
                result.removed.append(version.to_message())
                if not dry_run:
                    connection.execute(versions.delete().where(versions.c.tag == version.tag))
                    loose.release(connection, version.tag)
                    history.record(connection, family, history.Action.PRUNE, change, version.number)
    if not dry_run:
        registry.sweep(wait=True)
    return result


def _holds(registry: Registry, version: Version, people: set[str]) -> bool:
    if not (api := registry.loads(version)):
        return True  # It may, and a version that does not load is of no other use.
    index = api.people()
    return index is not None and not people.isdisjoint(person_key(index[row]) for row in range(len(index)))
