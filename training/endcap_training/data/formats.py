"""A file → a frame of raw cells under the file's own headers, with each row's line number."""

import csv
import gzip
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from endcap_services.errors import DataError
from endcap_training.data.records import holds_records, read_records

#: Added columns. No header can collide with them, since headers are stripped of outer spaces.
LINE = " line"
#: Why a row could not be parsed. Null for a sound row, and absent from formats that have no such rows.
FAULT = " fault"

#: How far down a header is looked for, past titles and empty rows.
HEADER_LINES = 30
SEPARATORS = ",;\t|"
#: The header of a pairs file, whose cells join two ids with a hyphen, as in `U7-B101`.
_PAIR_HEADER = re.compile(r"(?i)(user_?id)-(business_?id)")

#: Says how many of the wanted columns a row of headers names.
HeaderScore = Callable[[Sequence[str]], int]


class Cells(NamedTuple):
    frame: pl.DataFrame
    #: Empty where the file is not delimited text.
    separator: str = ""

    @property
    def headers(self) -> list[str]:
        return [name for name in self.frame.columns if name not in (LINE, FAULT)]


def read_cells(path: Path, encoding: str, score: HeaderScore) -> Cells:
    """Reads Parquet, and CSV, TSV, JSON Lines or Python-literal lines whether gzipped or not."""
    try:
        if path.suffix.lower() == ".parquet":
            with path.open("rb") as file:
                return Cells(pl.read_parquet(file).rename(str.strip).with_row_index(LINE, 1))
        with tempfile.TemporaryDirectory() as folder:
            text = Path(folder, "text")
            _copy_as_utf8(path, encoding, text)
            if holds_records(text):
                return Cells(read_records(text, FAULT).with_row_index(LINE, 1))
            return _split_pairs(_read_delimited(text, score))
    except DataError as error:
        raise DataError(f"cannot read {path}: {error}") from None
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
        schema=dict.fromkeys([*names, FAULT], pl.String),
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
        glob=False,
    )
    # The cell after the last named one was read into the fault column.
    fault = pl.when(pl.col(FAULT).str.strip_chars() != "").then(pl.lit("more cells than the header has"))
    return Cells(frame.with_columns(fault.alias(FAULT)).with_row_index(LINE, row + 2), separator)


def _split_pairs(cells: Cells) -> Cells:
    """Adds a column for each half of a pairs file's first column."""
    names = cells.headers and _PAIR_HEADER.fullmatch(cells.headers[0])
    if not names:
        return cells
    pair = pl.col(names[0])
    fault = pl.when(~pair.str.contains(r"^[^-]*-[^-]*$|^\s*$")).then(pl.lit("not two ids joined by one hyphen"))
    halves = pair.str.split_exact("-", 1).struct.rename_fields(list(names.groups())).struct.unnest()
    return Cells(cells.frame.with_columns(halves, pl.coalesce(FAULT, fault)), cells.separator)
