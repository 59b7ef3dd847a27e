"""The first pass over an input: each role's cells as text, from all of its files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from endcap_services.errors import DataError
from endcap_training.data.formats import read_sheets
from endcap_training.data.listing import list_files
from endcap_training.data.pairs import PAIR, with_halves
from endcap_training.data.roles import CLOCK, PERSONAL_ROLES, Kind, Role, header_score, match_columns
from endcap_training.data.sheet import FAULT, LINE, STORED_NUMBER, Sheet
from endcap_training.data.sources import explaining, open_sources
from endcap_training.data.spool import PART_BYTES, PART_ROWS
from endcap_training.data.table import Table, listed
from endcap_training.data.times import with_clock

#: How databases and spreadsheets write a cell with no value. A shop or a product may really be called NA.
_NO_VALUE = ["", "NULL", "null", "NaN", "nan", "None", "N/A", "n/a", "#N/A", r"\N"]
_NO_AMOUNT_OR_PERSON = [*_NO_VALUE, "NA", "NaT", "<NA>", "-", "–", "—", f"{STORED_NUMBER}NaN", f"{STORED_NUMBER}nan"]
#: Byte-order marks turn up in joined files, spaces of no width in what was pasted, and NULs in fixed-width exports.
_UNSEEN = "\ufeff\u200b\0"


def sheets_of(
    path: Path, roles: Sequence[Role], chosen: Mapping[str, str], encoding: str, left_out: list[str]
) -> Iterator[tuple[str, str, list[Sheet]]]:
    """Each file's name, its name in errors, and its sheets, which can be read until the next file is asked for."""
    listing, score = list_files(path), header_score(roles, chosen)
    left_out += listing.left_out
    for name, file in listing.files.items():
        sources = open_sources(name, file, listing.inner, left_out)
        while True:
            with explaining(file):
                source = next(sources, None)
            if source is None:
                break
            full_name = str(file) + source.name.removeprefix(name)
            with explaining(full_name):
                sheets = read_sheets(source, encoding, score)
            yield source.name, full_name, [with_halves(sheet, loosely=PAIR in roles) for sheet in sheets]


class Intake:
    """Fills in `table`, all but its rows."""

    def __init__(self, table: Table, chosen: Mapping[str, str], encoding: str) -> None:
        self._table, self._chosen, self._encoding = table, chosen, encoding
        timed = any(role.kind is Kind.TIME for role in table.roles)
        self._roles = [*table.roles, CLOCK] if timed else table.roles

    def parts(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """A separator, and rows of files that have it: `line`, `fault` and `given_ROLE`. Small files share a part."""
        waiting: list[pl.DataFrame] = []
        separator, rows, size = "", 0, 0.0
        for its_separator, frame in self._frames():
            if waiting and (its_separator != separator or rows >= PART_ROWS or size >= PART_BYTES):
                yield separator, self._given(waiting)
                waiting, rows, size = [], 0, 0
            waiting.append(frame)
            separator, rows, size = its_separator, rows + frame.height, size + frame.estimated_size()
        yield separator, self._given(waiting)
        self._note_differences()

    def _frames(self) -> Iterator[tuple[str, pl.DataFrame]]:
        table, left_out, last_line = self._table, list[str](), 0
        for name, full_name, sheet, columns in self._tables(left_out):
            table.files.append((name, offset := last_line))
            for role, header in columns.items():
                table.headers.setdefault(role, {}).setdefault(header, []).append(name)
            with explaining(full_name):
                for frame in sheet.parts(list(columns.values())):
                    cells = {role: frame[header] for role, header in columns.items()}
                    yield sheet.separator, pl.DataFrame({"line": frame[LINE] + offset, "fault": frame[FAULT], **cells})
                    table.rows_read += frame.height
                    last_line = offset + frame[LINE][-1]
        if left_out:
            table.notes.append(f"left out, as empty or not data of this kind: {listed(left_out)}")

    def _tables(self, left_out: list[str]) -> Iterator[tuple[str, str, Sheet, dict[str, str]]]:
        """Of a workbook, the sheets that are like its best. A file without the columns is an error, bar a note."""
        path, required = self._table.path, {role.name for role in self._roles if role.required}
        refusal = None
        for name, full_name, sheets in sheets_of(path, self._roles, self._chosen, self._encoding, left_out):
            matches = [(sheet, match_columns(sheet.headers, self._roles, self._chosen)) for sheet in sheets]
            best, columns = max(matches, key=lambda one: (required <= one[1].keys(), len(one[1]), bool(one[0].headers)))
            if not required <= columns.keys():
                error = self._lacking(full_name, best, columns)
                if best.headers and (columns or not name.lower().endswith(".txt")):
                    raise error
                refusal = refusal or error
                left_out.append(name)
                continue
            for sheet, its_columns in matches:
                sheet_name = f"{name}/{sheet.name}" if len(sheets) > 1 else name
                if its_columns.keys() == columns.keys():
                    yield sheet_name, full_name, sheet, its_columns
                elif sheet.headers:
                    left_out.append(sheet_name)
        if refusal and not self._table.files:
            raise refusal

    def _lacking(self, name: str, sheet: Sheet, columns: Mapping[str, str]) -> DataError:
        if not sheet.headers:
            return DataError(f"{name} is empty")
        role = next(role for role in self._roles if role.required and role.name not in columns)
        wanted = self._chosen.get(role.name) or " or ".join(role.headers.split()[:3])
        choice = ", or choose files with a pattern such as 'FOLDER/sales*'" if name != str(self._table.path) else ""
        return DataError(
            f"{name} has no {role.name} column ({wanted}); its columns are {', '.join(sheet.headers)[:300]}. "
            f"Name the right one with --column {role.name}=NAME{choice}"
        )

    def _given(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        schema = {"line": pl.Int64, "fault": pl.String} | {role.name: pl.String for role in self._roles}
        frame = pl.concat([pl.DataFrame(schema=schema), *frames], how="diagonal").rechunk()
        frame = frame.with_columns(_stripped(frame[role.name], role) for role in self._roles)
        if CLOCK.name in self._table.headers:
            frame = frame.with_columns(time=with_clock(pl.col("time"), pl.col(CLOCK.name)))
        return frame.select("line", "fault", **{f"given_{role.name}": role.name for role in self._table.roles})

    def _note_differences(self) -> None:
        names = [name for name, _ in self._table.files]
        for role, by_header in self._table.headers.items():
            having = {name for files in by_header.values() for name in files}
            if lacking := [name for name in names if name not in having]:
                self._table.notes.append(f"no {role} column in {listed(lacking)}")
            for header, files in list(by_header.items())[1:]:
                self._table.notes.append(f"{role}={header} in {listed(files)}")


def _stripped(cells: pl.Series, role: Role) -> pl.Series:
    """Null where there is no value. `="007"` is how exports keep a spreadsheet from dropping the zeros."""
    if cells.str.contains_any([*_UNSEEN, '="']).any():
        cells = cells.str.strip_chars(_UNSEEN).str.replace(r'^\s*="(.*)"\s*$', "${1}")
    if role.kind is not Kind.NUMBER and cells.str.contains(STORED_NUMBER, literal=True).any():
        cells = cells.str.replace_all(STORED_NUMBER, "", literal=True)
    cells = cells.str.strip_chars()
    is_name = role.kind in (Kind.ID, Kind.TEXT) and role.name not in PERSONAL_ROLES
    return cells.set(cells.is_in(_NO_VALUE if is_name else _NO_AMOUNT_OR_PERSON).fill_null(False), None)
