"""A file → a frame of raw cells under the file's own headers, with each row's line number."""

import csv
import gzip
import shutil
import tempfile
import zlib
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from endcap_services.errors import DataError

#: Added columns. No header can collide with them, since headers are stripped of outer spaces.
LINE = " line"
OVERFLOW = " overflow"

#: How far down a header is looked for, past titles and empty rows.
HEADER_LINES = 30
SEPARATORS = ",;\t|"

#: Says how many of the wanted columns a row of headers names.
HeaderScore = Callable[[Sequence[str]], int]


class Cells(NamedTuple):
    frame: pl.DataFrame
    #: Empty where the file is not delimited text.
    separator: str = ""

    @property
    def headers(self) -> list[str]:
        return [name for name in self.frame.columns if name not in (LINE, OVERFLOW)]


def read_cells(path: Path, encoding: str, score: HeaderScore) -> Cells:
    """Reads Parquet, and CSV or TSV whether gzipped or not."""
    try:
        if path.suffix.lower() == ".parquet":
            with path.open("rb") as file:
                return Cells(pl.read_parquet(file).rename(str.strip).with_row_index(LINE, 1))
        with tempfile.TemporaryDirectory() as folder:
            text = Path(folder, "text")
            _copy_as_utf8(path, encoding, text)
            return _read_delimited(text, score)
    except UnicodeError:
        raise DataError(f"{path} is not {encoding} text; name its encoding, as in --encoding cp1252") from None
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror or error}") from None
    except (pl.exceptions.PolarsError, csv.Error, zlib.error, EOFError) as error:
        cause = str(error).partition("\n")[0]
        hint = "; look for a quotation mark in a cell that is not itself quoted" if "CSV malformed" in cause else ""
        raise DataError(f"cannot read {path}: {cause}{hint}") from None


def _copy_as_utf8(path: Path, encoding: str, copy: Path) -> None:
    """Text mode also makes every kind of line end a line feed."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding) as source, copy.open("w", encoding="utf-8") as target:
        shutil.copyfileobj(source, target)


def _read_delimited(path: Path, score: HeaderScore) -> Cells:
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, HEADER_LINES)) or [""]
    readings = [
        (
            [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))],
            row,
            separator,
        )
        for row, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    headers, row, separator = max(readings, key=lambda reading: (score(reading[0]), sum(map(bool, reading[0]))))
    names = [name if name and name not in headers[:n] else f"{name} (column {n + 1})" for n, name in enumerate(headers)]
    frame = pl.read_csv(
        path,
        has_header=False,
        skip_lines=row + 1,
        separator=separator,
        schema=dict.fromkeys([*names, OVERFLOW], pl.String),
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
        glob=False,
    )
    return Cells(frame.with_row_index(LINE, row + 2), separator)
