"""HPACK for a connection whose calls nearly all have the same headers.

A block that leaves the compression table as it was means the same the next time, so it is worked out only once.
"""

from collections.abc import Sequence
from typing import Any

import hpack

_MOST_REMEMBERED = 100


class RequestHeaders:
    def __init__(self, headers: Sequence[tuple[str, str]]) -> None:
        self._headers = headers
        self._encoder = hpack.Encoder()
        self._settled = b""

    def block(self) -> bytes:
        if self._settled:
            return self._settled
        before = _state(self._encoder)
        block = self._encoder.encode(self._headers)
        if _state(self._encoder) == before:
            self._settled = block
        return block

    def limit_table(self, size: int) -> None:
        if size < self._encoder.header_table_size:
            self._encoder.header_table_size = size
            self._settled = b""


class ReplyHeaders:
    def __init__(self) -> None:
        self._decoder = hpack.Decoder()
        self._known: dict[bytes, dict[bytes, bytes]] = {}

    def read(self, block: bytes) -> dict[bytes, bytes]:
        if (headers := self._known.get(block)) is None:
            before = _state(self._decoder)
            headers = dict[Any, Any](self._decoder.decode(block, raw=True))
            if _state(self._decoder) == before and len(self._known) < _MOST_REMEMBERED:
                self._known[block] = headers
            else:
                self._known.clear()
        return headers


def _state(codec: hpack.Encoder | hpack.Decoder) -> object:
    table = codec.header_table
    return table.maxsize, table.resized, tuple(table.dynamic_entries)
