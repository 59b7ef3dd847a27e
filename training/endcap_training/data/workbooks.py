"""Reads Excel workbooks."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from endcap_services.errors import DataError
from endcap_training.data.sheet import (
    HEADER_LINES,
    HeaderScore,
    Sheet,
    distinct_headers,
    header_rank,
    numbered,
    spell_float,
)
from endcap_training.data.sources import Source

_CELLS_A_PART = 200_000


def read_workbook(source: Source, score: HeaderScore) -> list[Sheet]:
    """The sheets that were asked for by name, or else all that are visible."""
    try:
        with CalamineWorkbook.from_filelike(source.file) as book:
            sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            names = [
                sheet.name
                for sheet in sheets
                if (
                    sheet.name == source.inner or fnmatchcase(sheet.name, source.inner)
                    if source.inner
                    else sheet.visible == SheetVisibleEnum.Visible
                )
            ]
            if not names:
                raise DataError(f"it has no sheet {source.inner!r}; it has {', '.join(one.name for one in sheets)}")
            grids = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    except CalamineError as error:
        cure = "; look for a stray cell, far from the others" if "Cell limit" in str(error) else ""
        raise DataError(f"{error}{cure}") from None
    return [_sheet(grid, score) for grid in grids]


def _sheet(grid: CalamineSheet, score: HeaderScore) -> Sheet:
    top, left = grid.start or (0, 0)
    rows: Iterator[Sequence[object]] = islice(grid.iter_rows(preserve_errors=True), top, None)
    first = list(islice(rows, HEADER_LINES))
    texts = [[(_text(cell) or "").strip() for cell in row] for row in first] or [[]]
    header = max(range(len(texts)), key=lambda row: header_rank(texts[row], score))
    headers = distinct_headers(texts[header])
    # A cell that is merged downwards, as an order's number is beside its lines, belongs to each of its rows.
    merged: dict[int, list[range]] = {}
    for (start, column), (end, _) in grid.merged_cell_ranges:
        if start > top + header:
            merged.setdefault(column - left, []).append(range(start + 2, min(end, top + grid.height) + 2))

    def parts(wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        places = {name: headers.index(name) for name in wanted}
        repeats = {name: {line for lines in merged.get(place, ()) for line in lines} for name, place in places.items()}
        above: dict[str, str | None] = dict.fromkeys(wanted)
        chunk, line = first[header + 1 :], top + header + 2
        while chunk := chunk + list(islice(rows, _CELLS_A_PART // len(headers))):
            columns = {name: [_text(row[place]) for row in chunk] for name, place in places.items()}
            for name, cells in columns.items():
                for row in range(len(cells)) if repeats[name] else ():
                    above[name] = cells[row] = above[name] if line + row in repeats[name] else cells[row]
            yield numbered(pl.DataFrame(columns, dict.fromkeys(columns, pl.String)), line)
            chunk, line = [], line + len(chunk)

    return Sheet(headers, parts, name=grid.name)


def _text(cell: object) -> str | None:
    if type(cell) is float:
        return spell_float(cell)
    return cell.value if type(cell) is CellError else str(cell) or None
