"""Copies a whole registry while it is in use."""

import shutil
import tempfile
from pathlib import Path

from endcap_services.errors import PreconditionError
from endcap_services.registry.registry import DATABASE_FILE, Registry


def back_up(registry: Registry, target: Path) -> int:
    """Make `target` a home with all that this one has now, and return its number of versions. It appears whole."""
    if target.exists() and any(target.iterdir()):
        raise PreconditionError(f"{target} is not empty")
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=target.parent, prefix=".endcap-"))
    try:
        # The database goes first. The files that it names were whole before then, and the lock keeps them there.
        with registry.stores.in_use():
            registry.database.copy_to(scratch / DATABASE_FILE)
            copy = Registry(scratch)
            versions = copy.versions()
            copy.database.close()
            for version in versions:
                registry.stores.copy(version.tag, copy.stores)
        scratch.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return len(versions)
