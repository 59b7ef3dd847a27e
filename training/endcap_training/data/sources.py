"""Opens a file, and unpacks what a zip or gzip file holds, within limits."""

import gzip
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, NamedTuple

from polars.exceptions import PanicException, PolarsError

from endcap_services.errors import DataError
from endcap_training.data.listing import MAX_FILES, is_data, is_litter

#: A file may unpack to this many times its size, or to MIN_UNPACKED_BYTES if that is more. Exports reach 5 to 50.
MAX_UNPACKING = 200
MIN_UNPACKED_BYTES = 64_000_000
#: As in a gzipped file inside a zip.
MAX_PACKINGS = 2

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
_WORKBOOK_MEMBER, _SHARED_TEXTS = "[Content_Types].xml", "xl/sharedStrings.xml"
_SHARED_TEXT_USE = re.compile(rb't="s"[^<]*+<v>(\d+)')
_LONG_TEXT_BYTES = 500


@dataclass
class Allowance:
    """What one file on disk may unpack to."""

    limit: int
    spent: int = 0

    def spend(self, size: int) -> None:
        self.require(size)
        self.spent += size

    def require(self, size: int) -> None:
        if self.spent + size > self.limit:
            raise DataError(
                f"it unpacks to over {self.limit // 10**6:,} MB, the limit for a file of its size; "
                "if it is sound, give it as plain CSV"
            )


class Source(NamedTuple):
    name: str
    file: IO[bytes]
    #: Its first bytes, which say what format it has.
    start: bytes
    allowance: Allowance
    #: A pattern for the members or sheets that were asked for by name, or nothing.
    inner: str


def open_sources(name: str, path: Path, inner: str, left_out: list[str]) -> Iterator[Source]:
    """Each source is open until the next is asked for. `left_out` gains the members that are not data."""
    with path.open("rb") as file:
        allowance = Allowance(max(MIN_UNPACKED_BYTES, MAX_UNPACKING * path.stat().st_size))
        yield from _unpack(Source(name, file, file.peek(8)[:8], allowance, inner), MAX_PACKINGS, left_out)


@contextmanager
def explaining(name: object) -> Iterator[None]:
    """Names the file in any error that comes of reading it."""
    try:
        yield
    except OSError as error:
        raise DataError(f"cannot read {name}: {error.strerror or error}") from None
    except (DataError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DataError(f"cannot read {name}: {error}") from None
    except (PolarsError, PanicException) as error:
        raise DataError(f"cannot read {name}: " + str(error).partition("\n")[0]) from None


def _unpack(source: Source, packings: int, left_out: list[str]) -> Iterator[Source]:
    if not source.start.startswith((GZIP, ZIP)):
        yield source
    elif source.start.startswith(GZIP):
        with gzip.GzipFile(fileobj=source.file) as packed:
            yield from _copied(source, packed, packings, left_out)
    else:
        with _open_zip(source) as archive:
            if _WORKBOOK_MEMBER in archive.namelist():
                _check_sizes(archive, source.allowance)
                source.file.seek(0)
                yield source
                return
            for name in _members(archive, source, left_out):
                member = source._replace(name=f"{source.name}/{name}", inner="")
                with archive.open(name) as content:
                    yield from _copied(member, content, packings, left_out)


def _open_zip(source: Source) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(source.file)
    except (NotImplementedError, ValueError) as error:
        raise DataError(str(error)) from None
    for member in archive.infolist():
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise DataError("it has a password, or is not compressed in the usual way; unzip it first")
    if len(archive.infolist()) > MAX_FILES:
        raise DataError(f"it has {len(archive.infolist()):,} files, and the limit is {MAX_FILES:,}")
    return archive


def _members(archive: zipfile.ZipFile, source: Source, left_out: list[str]) -> list[str]:
    names = sorted({member.filename for member in archive.infolist() if not member.filename.endswith("/")})
    names = [name for name in names if not is_litter(name)]
    if source.inner:
        chosen = [name for name in names if name == source.inner or fnmatchcase(name, source.inner)]
    else:
        chosen = [name for name in names if is_data(name) or len(names) == 1]
        left_out += (f"{source.name}/{name}" for name in sorted(set(names) - set(chosen)))
    if not chosen:
        raise DataError(f"it holds no {source.inner or 'data files'}; it has {', '.join(names)[:300] or 'nothing'}")
    source.allowance.require(sum(archive.getinfo(name).file_size for name in chosen))
    return chosen


def _check_sizes(workbook: zipfile.ZipFile, allowance: Allowance) -> None:
    """A member that is longer than it claims fails its checksum."""
    allowance.spend(sum(member.file_size for member in workbook.infolist()))
    if damaged := workbook.testzip():
        raise DataError(f"its part {damaged} is damaged")
    # A text is stored once, and unpacked for each cell that has it. Short ones count as the cells that name them.
    texts = workbook.read(_SHARED_TEXTS).split(b"</si>") if _SHARED_TEXTS in workbook.namelist() else []
    long = {b"%d" % number: len(text) for number, text in enumerate(texts) if len(text) > _LONG_TEXT_BYTES}
    for name in workbook.namelist() if long else ():
        allowance.require(sum(long.get(use[1], 0) for use in _SHARED_TEXT_USE.finditer(workbook.read(name))))


def _copied(
    source: Source, packed: "gzip.GzipFile | IO[bytes]", packings: int, left_out: list[str]
) -> Iterator[Source]:
    """All of it is unpacked before any is parsed, so that one which is too large or cut short is refused at once."""
    if not packings:
        raise DataError(f"it is packed more than {MAX_PACKINGS} times over")
    with tempfile.TemporaryFile() as copy:
        while block := packed.read(2**20):
            source.allowance.spend(len(block))
            copy.write(block)
        copy.seek(0)
        yield from _unpack(source._replace(file=copy, start=copy.peek(8)[:8]), packings - 1, left_out)
