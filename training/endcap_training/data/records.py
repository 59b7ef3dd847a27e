"""Reads one record a line: JSON Lines, or the Python dictionaries that review data sets are published as.

A line is only ever parsed. Names, calls and operators make it unreadable, and nothing in it is run.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from endcap_services.errors import DataError
from endcap_training.data.sheet import FAULT, LINE, Sheet, numbered, spell_float
from endcap_training.data.spool import Spool

MAX_KEYS = 500
MAX_NESTING = 32
#: Lines become columns at most this many at a time, since each has a cell under every key.
_CHUNK_LINES = 10_000
_HOLDERS = (dict, list, tuple, set)

#: Any comments or code fence above the first record are counted as unreadable lines.
_FIRST_RECORD = re.compile(r"\s*+(?:(?:#|//|```).*\n\s*)*+\{")
#: A string, which stays as it is, or one of Python 2's long integers.
_STRING_OR_LONG = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|(?<=\d)L\b""")


def holds_records(start: str) -> bool:
    if re.match(r"\s*+(\[\s*+\{|\{ *+\n)", start):
        raise DataError("the file is one JSON value; save it as JSON Lines, with one record on each line")
    return bool(_FIRST_RECORD.match(start))


def read_records(blocks: Iterable[str]) -> Sheet:
    """A row for each line and a column for each key. Any line may bring a new key, so all are parsed at once."""
    spool, keys, line = Spool(), dict[str, None](), 1
    for block in blocks:
        lines = block.split("\n")[:-1]
        for start in range(0, len(lines), _CHUNK_LINES):
            spool.add(numbered(_columns(lines[start : start + _CHUNK_LINES], keys), line + start))
        line += len(lines)

    def parts(wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        for frame in spool:
            absent = {key: pl.lit(None, pl.String) for key in wanted if key not in frame.columns}
            yield frame.with_columns(**absent).select(pl.selectors.by_name(LINE, FAULT, *wanted))

    return Sheet(list(keys), parts)


def _columns(lines: Sequence[str], keys: dict[str, None]) -> pl.DataFrame:
    columns: dict[str, list[str | None]] = {FAULT: [None] * len(lines)}
    with warnings.catch_warnings(action="ignore"):  # Python warns of each odd escape that it parses.
        for row, line in enumerate(map(str.strip, lines)):
            record = parse_record(line) if line else {}
            if record is None:
                columns[FAULT][row] = f"not a JSON object or a Python dictionary of at most {MAX_NESTING} levels"
                continue
            for key, cell in record.items():
                if key not in columns:
                    columns[key], keys[key] = [None] * len(lines), None
                    if len(keys) > MAX_KEYS:
                        raise DataError(f"the records have over {MAX_KEYS} different keys")
                columns[key][row] = cell
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def parse_record(line: str) -> dict[str, str | None] | None:
    """The line's values as text, by key. None if it is not a record."""
    record = parse_literal(line)
    try:
        return {_text(key).strip(): _cell(value) for key, value in record.items()} if type(record) is dict else None
    except ValueError:  # An integer of too many digits.
        return None


def parse_literal(text: str) -> Any:
    """The value that JSON or a Python literal spells. None if there is none, or if it is nested too deep."""
    for parse in (json.loads, ast.literal_eval, lambda old: ast.literal_eval(_STRING_OR_LONG.sub(r"\1", old))):
        try:
            value = parse(text)
        except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
            continue
        return value if _fits(value, MAX_NESTING) else None
    return None


def _fits(value: object, levels: int) -> bool:
    if not isinstance(value, _HOLDERS):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_fits(part, levels - 1) for part in parts if isinstance(part, _HOLDERS))


def _cell(value: object) -> str | None:
    """A list's parts are joined by `|`, as they are in other formats."""
    if isinstance(value, list | tuple):
        return "|".join(filter(None, map(_cell, value)))
    return None if value is None else spell_float(value) if type(value) is float else _text(value)


def _text(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    # Python 2 spells an emoji as two surrogates, which UTF-8 cannot hold until they are joined.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
