"""What an id is, and how it finds its row in a model's arrays."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_ID_BYTES = 128
UNKNOWN = -1

#: A whole number as a spreadsheet writes it. Its first group is the id. Python and Polars read these patterns alike.
SPREADSHEET_NUMBER = r"^([0-9]+)[.,]0$"
CONTROL_CHARACTER = r"[\x00-\x1f\x7f]"

_spreadsheet_number = re.compile(SPREADSHEET_NUMBER)


def canonical_id(text: str) -> str:
    """`17850.0` is `17850`, and outer spaces do not count. `007` keeps its zeros."""
    text = text.strip()
    number = text.endswith("0") and _spreadsheet_number.match(text)
    return number[1] if number else text


class IdIndex:
    """Sorted ids in one fixed-width array, so that workers share it where each would need a dict of its own.

    An id's row is its position in the order of UTF-8 bytes, which is also how Python and Polars sort strings.
    """

    def __init__(self, array: NDArray[np.bytes_]) -> None:
        self.array = array
        #: Says which ids to treat as unknown though they are here, as a forgotten customer's is.
        self.hides: Callable[[str], bool] | None = None

    @classmethod
    def of(cls, ids: Iterable[str]) -> "IdIndex":
        return cls(np.array(sorted({text.encode() for text in ids}), dtype=np.bytes_))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, row: int | np.integer[Any]) -> str:
        return self.array.item(row).decode()

    def at(self, rows: NDArray[np.integer[Any]]) -> list[str]:
        return [text.decode() for text in self.array[rows].tolist()]

    def row(self, text: str) -> int:
        """The id's row, or UNKNOWN."""
        key = text.encode()
        # Searching with a wider key would make NumPy copy the whole array at that width.
        if len(key) > self.array.itemsize or (self.hides and self.hides(text)):
            return UNKNOWN
        row = int(self.array.searchsorted(key))
        return row if row < len(self.array) and self.array.item(row) == key else UNKNOWN

    def rows(self, texts: Sequence[str]) -> NDArray[np.int64]:
        """Each id's row, or UNKNOWN."""
        if not len(self.array):
            return np.full(len(texts), UNKNOWN)
        keys = np.array([text.encode() for text in texts], dtype=np.bytes_)
        rows = self.array.searchsorted(keys.astype(self.array.dtype)).clip(max=len(self.array) - 1)
        found = self.array[rows] == keys
        if self.hides:
            found &= ~np.fromiter(map(self.hides, texts), bool, len(texts))
        return np.where(found, rows, UNKNOWN)
