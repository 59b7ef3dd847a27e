"""Reads one record a line: JSON Lines, or the Python dictionaries that review data sets are published as.

A line is only ever parsed. Names, calls and operators make it unreadable, and nothing in it is run.
"""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from endcap_services.errors import DataError

MAX_LINE_CHARACTERS = 1_000_000
MAX_KEYS = 500
#: Lines become columns this many at a time, since Python's strings take several times the memory.
_CHUNK_LINES = 20_000

#: Any comments or code fence above the first record are counted as unreadable lines.
_FIRST_RECORD = re.compile(r"(?:(?:#|//|```).*\n\s*)*+\{")
#: A string, which stays as it is, or one of Python 2's long integers.
_STRING_OR_LONG = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|(?<=\d)L\b""")


def holds_records(path: Path) -> bool:
    with path.open(encoding="utf-8-sig") as file:
        start = file.read(4096).lstrip()
    if re.match(r"\[\s*\{", start):
        raise DataError("the file is one JSON array; save it as JSON Lines, with one record on each line")
    return bool(_FIRST_RECORD.match(start))


def read_records(path: Path, fault: str) -> pl.DataFrame:
    """A row for each line and a text column for each key. The column `fault` says why a line could not be read."""
    lines, parts, keys = _lines(path), [], set[str]()
    with warnings.catch_warnings(action="ignore"):  # Python warns of each odd escape that it parses.
        while chunk := list(islice(lines, _CHUNK_LINES)):
            columns: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(chunk))
            for row, line in enumerate(chunk):
                record = parse_record(line) if line else {}
                if record is None:
                    columns[fault][row] = "not a JSON object or a Python dictionary"
                    continue
                keys.update(record)
                if len(keys) > MAX_KEYS:
                    raise DataError(f"the records have over {MAX_KEYS} different keys")
                for key, cell in record.items():
                    columns[key][row] = cell
            parts.append(pl.DataFrame({fault: columns[fault], **columns}, dict.fromkeys([fault, *columns], pl.String)))
    return pl.concat(parts, how="diagonal")


def parse_record(line: str) -> dict[str, str | None] | None:
    """The line's values as text, by key. None if it is not a record."""
    record = parse_literal(line)
    try:
        return {_text(key).strip(): _cell(value) for key, value in record.items()} if type(record) is dict else None
    except (ValueError, RecursionError):
        return None


def parse_literal(text: str) -> Any:
    """The value that JSON or a Python literal spells, or None."""
    for parse in (json.loads, ast.literal_eval, lambda old: ast.literal_eval(_STRING_OR_LONG.sub(r"\1", old))):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
            continue
    return None


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise DataError(f"line {number} is longer than {MAX_LINE_CHARACTERS:,} characters")
            yield line.strip()


def _cell(value: object) -> str | None:
    """A list's parts are joined by `|`, as they are in other formats."""
    if isinstance(value, list | tuple):
        return "|".join(filter(None, map(_cell, value)))
    return None if value is None else _text(value)


def _text(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    # Python 2 spells an emoji as two surrogates, which UTF-8 cannot hold until they are joined.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
