"""Rows of unequal length, stored as two flat arrays so that they can be memory-mapped."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Ragged:
    """Row `i` is `values[offsets[i] : offsets[i + 1]]`, as in a CSR matrix."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], name: str) -> None:
        self.offsets = arrays[f"{name}_offsets"]
        self.values = arrays[f"{name}_values"]

    @staticmethod
    def pack(name: str, offsets: NDArray[Any], values: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """The entries to put in an artifact's arrays."""
        return {f"{name}_offsets": offsets.astype(np.int64), f"{name}_values": values}

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int | np.integer[Any]) -> NDArray[Any]:
        return self.values[self.offsets[row] : self.offsets[row + 1]]


class Texts:
    """A column of strings, such as product names."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], name: str) -> None:
        rows = Ragged(arrays, name)
        self._offsets = rows.offsets.data
        self._bytes = rows.values.data

    @staticmethod
    def pack(name: str, texts: Iterable[str]) -> dict[str, NDArray[Any]]:
        encoded = [text.encode() for text in texts]
        offsets = np.cumsum([0, *map(len, encoded)])
        return Ragged.pack(name, offsets, np.frombuffer(b"".join(encoded), np.uint8))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, row: int) -> str:
        return str(self._bytes[self._offsets[row] : self._offsets[row + 1]], "utf-8")
