"""Exit statuses that a scheduler can tell apart. 1 is any other failure, and 2 is a mistake in the command."""

from endcap_services.errors import HeldError, RefusedError

REFUSED = 3
HELD = 4


def status_of(error: Exception) -> int:
    return REFUSED if isinstance(error, RefusedError) else HELD if isinstance(error, HeldError) else 1
