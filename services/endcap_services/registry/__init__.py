"""Versions, aliases and history. The only code that touches BentoML's stores."""

import os

#: The gates that can be waived, in the order in which they run. They are named here so that `--help` imports little.
QUALITY_GATES = ("baseline", "production", "size", "shift")
#: How many of the newest versions, and how many steps of rollback, pruning keeps unless told otherwise.
DEFAULT_KEEP = 5
#: The variables that put a registry where several hosts can share it.
DATABASE_URL, ARTIFACT_URL = "ENDCAP_DATABASE_URL", "ENDCAP_ARTIFACT_URL"


def stay_embedded() -> None:
    """Keeps this process, and those that it starts, out of any shared registry. For work in a throwaway home."""
    for name in (DATABASE_URL, ARTIFACT_URL):
        os.environ.pop(name, None)
