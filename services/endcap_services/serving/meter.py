"""Counts what a worker does, and sums the counts of all workers through a folder that they share."""

import json
import secrets
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from endcap_services.files import replacing

#: A metric's name and then its label values. exposition.py lists them all.
Series = tuple[str, ...]
Readings = Mapping[Series, float]

_MEMORY = Path("/dev/shm")
#: Names that end so only ever grow, and outlive their worker.
_COUNTERS = ("_total", "_bucket", "_sum")


class Meter:
    """Counting is a dictionary update, so that it can be on for every call. Thread-safe."""

    def __init__(self, file: Path) -> None:
        #: Each is asked for its present values at every `publish`.
        self.sources: list[Callable[[], Readings]] = []
        self._file = file
        self._counts: defaultdict[Series, float] = defaultdict(int)
        self._lock = threading.Lock()
        self._publishing = threading.Lock()

    def count(self, series: Series, amount: int = 1) -> None:
        with self._lock:
            self._counts[series] += amount

    def count_call(self, calls: Series, bucket: Series, total: Series, seconds: float) -> None:
        counts = self._counts
        with self._lock:
            counts[calls] += 1
            counts[bucket] += 1
            counts[total] += seconds

    def publish(self) -> None:
        with self._publishing:
            with self._lock:
                readings = dict(self._counts)
            for source in self.sources:
                readings.update(source())
            _write(self._file, readings)

    def of_all_workers(self) -> list[Readings]:
        """Read from the files alone, this worker's too, so that no total goes back when another worker gives it."""
        self.publish()
        return [_read(file) for file in self._file.parent.glob("*.json")]

    def totals(self) -> Counter[Series]:
        totals: Counter[Series] = Counter()
        for readings in self.of_all_workers():
            totals.update(readings)
        return totals


@contextmanager
def shared_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="endcap-", dir=_MEMORY if _MEMORY.is_dir() else None) as folder:
        yield Path(folder)


def new_file(folder: Path) -> Path:
    return folder / f"{secrets.token_hex(8)}.json"


def retire(file: Path) -> None:
    """Keep only the counters of a worker that has died."""
    readings = _read(file) if file.exists() else {}
    kept = {series: value for series, value in readings.items() if series[0].endswith(_COUNTERS)}
    _write(file, kept | {("worker_restarts_total",): 1})


def _write(file: Path, readings: Readings) -> None:
    with replacing(file) as scratch:
        scratch.write(json.dumps(list(readings.items())).encode())


def _read(file: Path) -> Readings:
    return {tuple(series): value for series, value in json.loads(file.read_bytes())}
