"""Serialized answers that handlers keep between calls, within a budget of memory."""

from collections.abc import Hashable

BUDGET_BYTES = 16 * 2**20
#: About what an entry takes, apart from its own bytes.
_ENTRY_BYTES = 250


class Memo(dict[Hashable, bytes]):
    """Starts afresh when it is full, so that a hit costs no more than a dict's. Threads may share it, using `get`."""

    _used = 0

    def keep(self, key: Hashable, answer: bytes) -> None:
        if self._used > BUDGET_BYTES:
            self.clear()
            self._used = 0
        self._used += _ENTRY_BYTES + len(answer)
        self[key] = answer
