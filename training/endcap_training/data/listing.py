"""A path → the files that it stands for: one file, a folder or a pattern."""

import glob
from pathlib import Path, PurePath
from typing import NamedTuple

from endcap_services.errors import DataError

MAX_FILES = 100_000
#: What is read of a folder or a zip. Uploads in progress usually end in something else.
SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".json",
    ".jsonl",
    ".ndjson",
    ".parquet",
    ".xlsx",
    ".xlsm",
    ".xlsb",
    ".xls",
    ".gz",
    ".zip",
)


class Listing(NamedTuple):
    #: By the name that each goes by in messages.
    files: dict[str, Path]
    inner: str = ""
    left_out: tuple[str, ...] = ()


def list_files(path: Path) -> Listing:
    """`exports.zip/sales*.csv` and `book.xlsx/2024` choose among a zip's members or a workbook's sheets."""
    path = path.expanduser()
    if path.is_dir():
        found = {str(file.relative_to(path)): file for file in path.rglob("*") if not file.is_dir()}
        names = sorted(name for name in found if not is_litter(name))
        listing = Listing({name: found[name] for name in names if is_data(name)})
        listing = listing._replace(left_out=tuple(name for name in names if name not in listing.files))
    elif path.exists():
        listing = Listing({path.name: path})
    elif outer := next((parent for parent in path.parents if parent.is_file()), None):
        listing = Listing({outer.name: outer}, str(path.relative_to(outer)))
    elif any(mark in str(path) for mark in "*?["):
        root = next(parent for parent in path.parents if parent.is_dir())
        names = sorted(glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True))  # noqa: PTH207
        listing = Listing({name: root / name for name in names if (root / name).is_file() and not is_litter(name)})
    else:
        raise DataError(f"cannot read {path}: No such file or folder")
    if not listing.files:
        raise DataError(f"there are no data files in {path}")
    if len(listing.files) > MAX_FILES:
        raise DataError(f"{path} has {len(listing.files):,} files, and the limit is {MAX_FILES:,}")
    return listing


def covers(path: Path, file: Path) -> bool:
    """Whether `file` is, or once written would be, among the files that `path` stands for."""
    path, file = path.expanduser().resolve(), file.resolve()
    if path.is_dir():
        return file.is_relative_to(path) and is_data(file.name) and not is_litter(str(file.relative_to(path)))
    return file in (path, *path.parents) or any(
        file.match(str(path).replace("/**", "/*" * depth)) for depth in range(len(file.parts))
    )


def is_data(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def is_litter(name: str) -> bool:
    """What file managers, Excel and Spark leave beside the data."""
    return any(part.startswith((".", "~$", "__MACOSX", "_SUCCESS", "_temporary")) for part in PurePath(name).parts)
