"""Deletes old versions."""

from datetime import timedelta

from sqlalchemy import Connection, select

from endcap.v1.registry_pb2 import PruneResponse
from endcap_services.families import FAMILIES
from endcap_services.predictors.people import person_key
from endcap_services.registry import DEFAULT_KEEP, experiments, history
from endcap_services.registry.clock import now
from endcap_services.registry.records import Change, Version
from endcap_services.registry.registry import Registry
from endcap_services.registry.schema import aliases, loose_tags, versions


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
    overdue_people = (
        set() if retention_days is None else registry.erasures.keys_before(now() - timedelta(retention_days))
    )
    for family in [name] if name else FAMILIES:
        stored = registry.versions(family)
        overdue = {version.number for version in stored if overdue_people and _holds(registry, version, overdue_people)}
        with registry.database.writing() as connection:
            numbers, path = history.stored_numbers(connection, family), history.rollback_path(connection, family)
            needed = _in_use(connection, family) | set(path[:1])
            wanted = {*sorted(numbers, reverse=True)[:keep], *path[:keep]} - overdue
            result.overdue.extend(v.to_message() for v in stored if v.number in overdue & needed)
            for version in (v for v in stored if v.number in numbers - needed - wanted):
                result.removed.append(version.to_message())
                if not dry_run:
                    connection.execute(versions.delete().where(versions.c.tag == version.tag))
                    connection.execute(loose_tags.insert(), {"tag": version.tag})
                    history.record(connection, family, history.Action.PRUNE, change, version.number)
    if not dry_run:
        registry.sweep(wait=True)
    return result


def _in_use(connection: Connection, name: str) -> set[int]:
    numbers = set(connection.scalars(select(aliases.c.number).where(aliases.c.name == name)))
    if experiment := experiments.running(connection).get(name):
        numbers |= {int(experiment.control_version), int(experiment.treatment_version)}
    return numbers


def _holds(registry: Registry, version: Version, people: set[str]) -> bool:
    if not (api := registry.loads(version)):
        return True  # It may, and a version that does not load is of no other use.
    index = api.people()
    return index is not None and not people.isdisjoint(person_key(index[row]) for row in range(len(index)))
