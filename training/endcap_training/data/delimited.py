"""Reads CSV, TSV and their like."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from endcap_training.data.quoting import Quoting
from endcap_training.data.sheet import FAULT, HEADER_LINES, HeaderScore, Sheet, distinct_headers, header_rank, numbered

SEPARATORS = ",;\t|"


def read_delimited(first: str, others: Iterator[str], score: HeaderScore) -> Sheet:
    """`first` and `others` are blocks of whole lines."""
    lines = first.split("\n", HEADER_LINES)[:HEADER_LINES]
    readings = [
        (_cells(line, separator), row, separator)
        for row, line in enumerate(lines)
        for separator in [mark for mark in SEPARATORS if mark in line] or SEPARATORS[:1]
    ]
    cells, row, separator = max(readings, key=lambda reading: header_rank(reading[0], score))
    headers = distinct_headers(cells)
    body = chain(filter(None, first.split("\n", row + 1)[row + 1 :]), others)

    def parts(wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        # The cell after the last named one is read into the fault column.
        schema, line = dict.fromkeys([*headers, FAULT], pl.String), row + 2
        fault = pl.when(pl.col(FAULT).str.strip_chars() != "").then(pl.lit("more cells than the header has"))
        for block in Quoting(separator, len(headers)).strict(body):
            frame = pl.read_csv(
                # Polars would take a block's first bytes for a sign of compression, were they not a line feed.
                b"\n" + block.encode(errors="replace"),
                has_header=False,
                separator=separator,
                schema=schema,
                columns=[*sorted(map(headers.index, wanted)), len(headers)],
                missing_columns="insert",
                extra_columns="ignore",
            )[1:]
            yield numbered(frame.with_columns(fault.alias(FAULT)), line)
            line += frame.height

    return Sheet(headers, parts, separator)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:  # A cell that is too long for a header.
        return []
