"""Frames that wait in a temporary file, so that memory holds one at a time."""

import io
import tempfile
import weakref
from collections.abc import Iterable, Iterator

import polars as pl

#: About how many rows, and at most about how many bytes, are worked on at a time.
PART_ROWS = 100_000
PART_BYTES = 16_000_000


class Spool:
    """Each frame goes on a numbered shelf. The file has no name, so nothing of it outlives the process."""

    def __init__(self, frames: Iterable[pl.DataFrame] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(PART_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._shelves: dict[int, list[tuple[int, int]]] = {}
        for frame in frames:
            self.add(frame)

    def add(self, frame: pl.DataFrame, shelf: int | None = None) -> None:
        """Without a `shelf`, the frame gets a new last one."""
        frame.write_ipc_stream(packed := io.BytesIO(), compression="lz4")
        place = self._file.seek(0, io.SEEK_END), self._file.write(packed.getbuffer())
        self._shelves.setdefault(len(self._shelves) if shelf is None else shelf, []).append(place)

    def __len__(self) -> int:
        return len(self._shelves)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """Each shelf as one frame, by number."""
        for _, places in sorted(self._shelves.items()):
            yield pl.concat(self._read(*place) for place in places)

    def _read(self, start: int, size: int) -> pl.DataFrame:
        self._file.seek(start)
        return pl.read_ipc_stream(self._file.read(size))
