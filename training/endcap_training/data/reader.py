"""The one reader of every training and prediction input."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.predictors.ids import CONTROL_CHARACTER, MAX_ID_BYTES, SPREADSHEET_NUMBER
from endcap_training.data.formats import FAULT, LINE, Cells, read_cells
from endcap_training.data.numbers import parse_numbers
from endcap_training.data.roles import CLOCK, PERSONAL_ROLES, Kind, Role, match_columns, same_header
from endcap_training.data.table import Table
from endcap_training.data.times import YEARS, parse_times

#: Past this share of unreadable rows, a file is taken to be misread and is refused.
MAX_UNREADABLE = 0.2
#: How databases and spreadsheets write a cell with no value.
_NO_VALUE = ["", "NULL", "null", "NaN", "nan", "None", "N/A", "n/a", "#N/A", r"\N"]


@dataclass
class Reader:
    """Reads the files of one command with one set of options, and remembers the tables for the manifest."""

    #: Header by role, from `--column ROLE=NAME`.
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str = "utf-8"
    date_order: str | None = None
    decimal: str | None = None
    #: Says which customers and users training must leave out.
    is_forgotten: Callable[[str], bool] | None = None
    tables: list[Table] = field(default_factory=list)

    def read(self, path: Path, roles: Sequence[Role]) -> Table:
        """Training data. Rows that cannot be read are dropped, and counted by reason."""
        table = self._read(path, roles)
        unreadable = sum(count for reason, (count, _) in table.dropped.items() if reason.startswith("unreadable"))
        table.require_rows()
        if unreadable > MAX_UNREADABLE * (unreadable + table.frame.height):
            raise DataError(f"too much of {path} cannot be read: {table.describe_drops()}")
        table.frame = table.frame.select("line", *(role.name for role in roles))
        for role in sorted(table.columns.keys() & PERSONAL_ROLES) if self.is_forgotten else ():
            forgotten = list(filter(self.is_forgotten, table.frame[role].drop_nulls().unique()))
            table.drop(pl.col(role).is_in(pl.Series(forgotten, dtype=pl.String).implode()), "of forgotten customers")
        return table

    def read_questions(self, path: Path, roles: Sequence[Role]) -> Table:
        """Rows that each need an answer, so none may be dropped. `given_ROLE` keeps each cell as it was spelled."""
        table = self._read(path, roles)
        table.dropped.pop("empty", None)
        if table.dropped:
            raise DataError(f"{path} has rows that cannot be answered: {table.describe_drops()}")
        return table

    def check_column_choices(self) -> None:
        """Call once all files are read. A `--column` that none of them used is a mistake."""
        roles = {CLOCK.name, *(role.name for table in self.tables for role in table.roles)}
        for role, header in self.columns.items():
            if role not in roles:
                raise InvalidArgumentError("--column", f"{role!r} is not one of the roles: {', '.join(sorted(roles))}")
            if not any(same_header(table.columns.get(role), header) for table in self.tables):
                raise InvalidArgumentError("--column", f"no file has a column {header!r} for the role {role}")

    def fingerprint(self) -> str:
        """A hash of the rows that were kept, whatever their order or their files' form."""
        digest = hashlib.sha256()
        for table in self.tables:
            digest.update(table.frame.drop("line").hash_rows(0).sort().to_numpy().tobytes())
        return digest.hexdigest()

    def _read(self, path: Path, roles: Sequence[Role]) -> Table:
        cells = read_cells(path, self.encoding, lambda headers: len(match_columns(headers, roles, self.columns)))
        timed = any(role.kind is Kind.TIME for role in roles)
        columns = match_columns(cells.headers, [*roles, CLOCK] if timed else roles, self.columns)
        self._require_columns(path, cells, roles, columns)

        frame = cells.frame.select(line=LINE, fault=_text(cells.frame, FAULT))
        for role in roles:
            given = _text(cells.frame, columns.get(role.name))
            if role.kind is Kind.TIME and CLOCK.name in columns:
                given = _with_clock(given, _text(cells.frame, columns[CLOCK.name]))
            try:
                typed = self._typed(given, role.kind, cells.separator)
            except DataError as error:
                raise DataError(f"{path}, column {columns[role.name]}: {error}") from None
            frame = frame.with_columns(given.alias(f"given_{role.name}"), typed.alias(role.name))

        table = Table(path, frame, roles, columns, frame.height)
        _drop_unreadable(table, roles)
        table.frame = table.frame.drop("fault")
        self.tables.append(table)
        return table

    def _require_columns(self, path: Path, cells: Cells, roles: Sequence[Role], columns: Mapping[str, str]) -> None:
        if not cells.headers:
            raise DataError(f"{path} is empty")
        for role in roles:
            if role.required and role.name not in columns:
                wanted = self.columns.get(role.name) or " or ".join(role.headers.split()[:3])
                raise DataError(
                    f"{path} has no {role.name} column ({wanted}); its columns are {', '.join(cells.headers)[:300]}. "
                    f"Name the right one with --column {role.name}=NAME"
                )

    def _typed(self, cells: pl.Series, kind: Kind, separator: str) -> pl.Series:
        """Null where a cell cannot be read."""
        cell = pl.first()
        if kind is Kind.NUMBER:
            # Parquet's numbers were spelled by Polars, whatever the user said of the other files.
            cells, sound = parse_numbers(cells, self.decimal if separator else None, separator), cell.is_finite()
        elif kind is Kind.TIME:
            cells, sound = parse_times(cells, self.date_order), cell.dt.year().is_between(*YEARS)
        elif kind is Kind.ID:
            cells = cells.str.replace(SPREADSHEET_NUMBER, "${1}")
            sound = (cell.str.len_bytes() <= MAX_ID_BYTES) & ~cell.str.contains(CONTROL_CHARACTER)
        else:
            return cells
        return cells.to_frame().select(pl.when(sound).then(cell)).to_series()


def _text(frame: pl.DataFrame, header: str | None) -> pl.Series:
    """A column as stripped text, null where it has no value. A list's parts are joined by `|`."""
    if header is None or header not in frame.columns:
        return pl.Series(dtype=pl.String).extend_constant(None, frame.height)
    cells = frame[header]
    if cells.dtype.is_nested():
        if cells.dtype != pl.List or cells.dtype.inner.is_nested():  # type: ignore[attr-defined]
            raise DataError(f"column {header} holds nested values, where single ones are needed")
        cells = cells.cast(pl.List(pl.String)).list.join("|")
    cells = cells.cast(pl.String).str.strip_chars()
    return cells.set(cells.is_in(_NO_VALUE).fill_null(False), None)


def _with_clock(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    date, clock = pl.col("date"), pl.col("clock")
    apart = ~date.str.contains(":") & clock.str.contains(r"^\d{1,2}:\d{2}")
    both = pl.DataFrame({"date": dates, "clock": clocks})
    return both.select(pl.when(apart).then(date + " " + clock).otherwise(date)).to_series()


def _drop_unreadable(table: Table, roles: Sequence[Role]) -> None:
    given = {role.name: pl.col(f"given_{role.name}") for role in roles}
    for fault in table.frame["fault"].drop_nulls().unique().sort():
        table.drop(pl.col("fault") == fault, f"unreadable: {fault}")
    table.drop(pl.all_horizontal(cell.is_null() for cell in given.values()), "empty")
    table.drop(
        pl.all_horizontal(given[role] == table.columns[role] for role in given if role in table.columns),
        "headers again",
    )
    for role in roles:
        if role.required:
            table.drop(given[role.name].is_null(), f"with no {role.name}")
        misread = given[role.name].is_not_null() & pl.col(role.name).is_null()
        table.drop(misread, f"unreadable: bad {role.name}")
