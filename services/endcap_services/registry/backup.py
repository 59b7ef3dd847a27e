"""Copies a whole registry while it is in use."""

import shutil
import tempfile
from pathlib import Path

from endcap_services.errors import PreconditionError
from endcap_services.registry.database import Lock
from endcap_services.registry.location import EMBEDDED
from endcap_services.registry.registry import DATABASE_FILE, Registry
from endcap_services.registry.schema import loose_tags, metadata, workers
from endcap_services.registry.sqlite import SqliteDatabase
from endcap_services.registry.tables import replace_tables


def back_up(registry: Registry, target: Path) -> int:
    """Make `target` an embedded home with all that the registry has now, and return its number of versions.

    It appears whole.
    """
    if target.exists() and any(target.iterdir()):
        raise PreconditionError(f"{target} is not empty")
    registry.require_object_store()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=target.parent, prefix=".endcap-"))
    try:
        # The database goes first. The files that it names were whole before then, and the lock keeps this host's there.
        with registry.stores.in_use():
            copy = _copy_rows(registry, scratch)
            versions = copy.versions()
            copy.database.close()
            for version in versions:
                if registry.copies and version.archive:
                    registry.copies.pull(version, copy.stores)
                else:
                    registry.stores.copy(version.tag, copy.stores)
        scratch.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return len(versions)


def _copy_rows(registry: Registry, home: Path) -> Registry:
    if isinstance(registry.database, SqliteDatabase):
        registry.database.copy_to(home / DATABASE_FILE)
        return Registry(home, EMBEDDED)
    copy = Registry(home, EMBEDDED)
    with registry.database.reading(patient=True) as source, copy.database.writing(Lock.NONE) as target:
        replace_tables(
            source, target, [table for table in metadata.sorted_tables if table not in (loose_tags, workers)]
        )
    return copy
