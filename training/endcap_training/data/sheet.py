"""What every format is read into: cells of text under headers, with each row's line number."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from endcap_services.errors import DataError

#: Added columns. No header can collide with them, since headers are stripped of outer spaces.
LINE = " line"
#: Why a row could not be parsed. Null for a sound row.
FAULT = " fault"
#: Starts a fraction that its file stores as a number, and whose decimal mark is therefore in no doubt.
STORED_NUMBER = "\uf8f0"

#: How far down a header is looked for, past titles and empty rows.
HEADER_LINES = 30
MAX_COLUMNS = 20_000

#: Says how many of the wanted columns a row of headers names.
HeaderScore = Callable[[Sequence[str]], int]


class Sheet(NamedTuple):
    headers: list[str]
    #: Takes the headers that are wanted, and gives their columns, LINE and FAULT, in parts. Call it once.
    parts: Callable[[Sequence[str]], Iterator[pl.DataFrame]]
    #: Empty where the file is not delimited text.
    separator: str = ""
    #: Empty outside a workbook.
    name: str = ""


def header_rank(cells: Sequence[str], score: HeaderScore) -> tuple[int, int]:
    """The header is the first row with the highest rank."""
    return score(cells), sum(map(bool, cells))


def distinct_headers(cells: Sequence[str]) -> list[str]:
    if len(cells) > MAX_COLUMNS:
        raise DataError(f"it has {len(cells):,} columns, and the limit is {MAX_COLUMNS:,}")
    headers: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        header = cell.strip()
        while not header or header in headers:
            header = f"{header} (column {number})".strip()
        headers[header] = None
    return list(headers)


def spell_float(value: float) -> str:
    """A whole number may well be an id, so it has no fraction."""
    return str(int(value)) if value.is_integer() else f"{STORED_NUMBER}{value!r}"


def numbered(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    fault = pl.col(FAULT) if FAULT in frame.columns else pl.lit(None, pl.String)
    return frame.with_columns(fault.alias(FAULT), pl.int_range(first_line, first_line + frame.height).alias(LINE))
