"""The one reader of every training and prediction input."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import polars as pl

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.predictors.ids import CONTROL_CHARACTER, MAX_ID_BYTES, SPREADSHEET_NUMBER
from endcap_training.data.intake import Intake, sheets_of
from endcap_training.data.notation import Evidence
from endcap_training.data.numbers import DECIMAL_MARK, decimal_evidence, parse_numbers
from endcap_training.data.overlaps import drop_overlaps
from endcap_training.data.questions import Questions
from endcap_training.data.roles import CLOCK, PERSONAL_ROLES, Kind, Role, header_score, same_header
from endcap_training.data.spool import Spool
from endcap_training.data.table import Table
from endcap_training.data.times import DATE_ORDER, YEARS, date_order_evidence, parse_times

#: Past this share of unreadable rows, a file is taken to be misread and is refused.
MAX_UNREADABLE = 0.2
#: The same, counting also the rows that lack a required id or time.
MAX_UNUSABLE = 0.5

#: A barcode that a spreadsheet has shortened, as to 5.01E+12. Many products would share it.
_ROUNDED_ID = r"^\d([.,]\d+)?E\+\d\d$"
_TOTAL = r"(?i)^(grand |sub-? ?)?totals?:?$"
_EXPECTED = {
    Kind.ID: f"rounded by a spreadsheet, over {MAX_ID_BYTES} bytes long or with a control character",
    Kind.NUMBER: "not a number",
    Kind.TIME: f"not a date from {YEARS[0]} to {YEARS[1]}",
}


@dataclass
class Reader:
    """Reads the files of one command with one set of options, and remembers the tables for the manifest."""

    #: Header by role, from `--column ROLE=NAME`.
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str = "utf-8"
    date_order: str | None = None
    decimal: str | None = None
    #: "once" or "add", for rows that several files have.
    overlap: str | None = None
    #: Says which customers and users training must leave out.
    is_forgotten: Callable[[str], bool] | None = None
    tables: list[Table] = field(default_factory=list)

    def read(self, path: Path, roles: Sequence[Role]) -> Table:
        """Training data. Rows that cannot be read are dropped, and counted by reason."""
        table = Table(path, roles)
        names = ["line", *(role.name for role in roles)]
        table.frame = pl.concat([part.select(names) for part in self._parts(table)], rechunk=True)
        table.require_rows()
        counts = {reason: count for reason, (count, _) in table.dropped.items()}
        unreadable = sum(count for reason, count in counts.items() if reason.startswith("unreadable"))
        lacking = sum(counts.get(f"with no {role.name}", 0) for role in roles if role.kind in (Kind.ID, Kind.TIME))
        for bad, most in ((unreadable, MAX_UNREADABLE), (unreadable + lacking, MAX_UNUSABLE)):
            if bad > most * (bad + table.frame.height):
                raise DataError(f"too much of {path} cannot be read: {table.describe_drops()}")
        drop_overlaps(table, self.overlap)
        for role in sorted(table.columns.keys() & PERSONAL_ROLES) if self.is_forgotten else ():
            forgotten = list(filter(self.is_forgotten, table.frame[role].drop_nulls().unique()))
            table.drop(pl.col(role).is_in(pl.Series(forgotten, dtype=pl.String).implode()), "of forgotten customers")
        return table

    def read_questions(self, path: Path, roles: Sequence[Role]) -> Questions:
        """Rows that each need an answer, so none may be dropped. All are checked before the first is answered."""
        table = Table(path, roles)
        parts = Spool(self._parts(table))
        table.frame = table.frame.clear()
        if faults := table.describe_drops(but=("empty", "headers again", "of totals")):
            raise DataError(f"{path} has rows that cannot be read: {faults}")
        return Questions(table, parts)

    def headers(self, path: Path, roles: Sequence[Role]) -> list[list[str]]:
        """Those of each sheet of the first file that has any of the roles, or else of the last file."""
        score, headers = header_score(roles, self.columns), []
        for _, _, sheets in sheets_of(path, roles, self.columns, self.encoding, []):
            if any(map(score, headers := [sheet.headers for sheet in sheets])):
                break
        return headers

    def check_column_choices(self) -> None:
        """Call once all files are read. A `--column` that none of them used is a mistake."""
        roles = {CLOCK.name, *(role.name for table in self.tables for role in table.roles)}
        for role, header in self.columns.items():
            if role not in roles:
                raise InvalidArgumentError("--column", f"{role!r} is not one of the roles: {', '.join(sorted(roles))}")
            if not any(same_header(used, header) for table in self.tables for used in table.headers.get(role, ())):
                raise InvalidArgumentError("--column", f"no file has a column {header!r} for the role {role}")

    def accounts(self) -> list[dict[str, Any]]:
        return [table.account() for table in self.tables]

    def fingerprint(self) -> str:
        """A hash of the rows that were kept, whatever their order or their files' form."""
        digest = hashlib.sha256()
        for table in self.tables:
            digest.update(table.frame.drop("line").hash_rows(0).sort().to_numpy().tobytes())
        return digest.hexdigest()

    def _parts(self, table: Table) -> Iterator[pl.DataFrame]:
        """Typed rows that are sound. It takes two passes, as the last cell may settle how the first is read.

        Files with one separator are taken to come from one system, and to be written alike.
        """
        texts, separators = Spool(), []
        evidence: dict[str, dict[Role, Evidence]] = defaultdict(lambda: defaultdict(Evidence))
        for separator, part in Intake(table, self.columns, self.encoding).parts():
            table.frame = part
            _drop_non_rows(table)
            texts.add(table.frame.drop("fault"))
            separators.append(separator)
            for role in table.roles:
                cells = table.frame[f"given_{role.name}"]
                if role.kind is Kind.NUMBER:
                    evidence[separator][role] |= decimal_evidence(cells, separator)
                elif role.kind is Kind.TIME:
                    evidence[separator][role] |= date_order_evidence(cells)
        notations = {separator: self._settle(table, evidence[separator]) for separator in dict.fromkeys(separators)}
        for separator, part in zip(separators, texts, strict=True):
            table.frame = part.with_columns(
                _typed(part[f"given_{role.name}"], role.kind, notations[separator].get(role, "")).alias(role.name)
                for role in table.roles
            )
            _drop_unreadable(table)
            yield table.frame
        self.tables.append(table)

    def _settle(self, table: Table, evidence: Mapping[Role, Evidence]) -> dict[Role, str]:
        """The decimal mark or the date order of each column that has one."""
        settled = {}
        for role, own in evidence.items():
            notation, choice = (DATE_ORDER, self.date_order) if role.kind is Kind.TIME else (DECIMAL_MARK, self.decimal)
            others = reduce(or_, (theirs for other, theirs in evidence.items() if other.kind is role.kind))
            try:
                settled[role] = choice or notation.settle(own, others)
            except DataError as error:
                raise DataError(f"{table.path}, column {table.columns[role.name]}: {error}") from None
        return settled


def _typed(cells: pl.Series, kind: Kind, notation: str) -> pl.Series:
    """Null where a cell cannot be read."""
    if kind is Kind.NUMBER:
        return parse_numbers(cells, notation)
    if kind is Kind.TIME:
        return parse_times(cells, notation)
    if kind is Kind.TEXT:
        is_ascii = (cells.str.len_bytes() == cells.str.len_chars()).all()
        return cells if is_ascii else cells.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
    cell = pl.first()
    sound = (cell.str.len_bytes() <= MAX_ID_BYTES) & ~cell.str.contains(f"{CONTROL_CHARACTER}|{_ROUNDED_ID}")
    return cells.to_frame().select(pl.when(sound).then(cell.str.replace(SPREADSHEET_NUMBER, "${1}"))).to_series()


def _drop_non_rows(table: Table) -> None:
    given = {role.name: pl.col(f"given_{role.name}") for role in table.roles}
    for fault in table.frame["fault"].drop_nulls().unique().sort():
        table.drop(pl.col("fault") == fault, f"unreadable: {fault}")
    table.drop(pl.all_horizontal(cell.is_null() for cell in given.values()), "empty")
    if again := [given[role].is_in(list(headers)) for role, headers in table.headers.items() if role in given]:
        table.drop(pl.all_horizontal(again), "headers again")
    numbers = [given[role.name].is_not_null() for role in table.roles if role.kind is Kind.NUMBER]
    labels = [given[role.name] for role in table.roles if role.kind is not Kind.NUMBER]
    if numbers and labels:
        alone = pl.sum_horizontal(label.is_not_null() for label in labels) == 1
        table.drop(pl.any_horizontal(numbers) & alone & pl.coalesce(labels).str.contains(_TOTAL), "of totals")


def _drop_unreadable(table: Table) -> None:
    for role in table.roles:
        given = pl.col(f"given_{role.name}")
        if role.required:
            table.drop(given.is_null(), f"with no {role.name}")
        if role.kind in _EXPECTED and role.name in table.headers:
            misread = given.is_not_null() & pl.col(role.name).is_null()
            table.drop(misread, f"unreadable: bad {role.name}, {_EXPECTED[role.kind]}")
