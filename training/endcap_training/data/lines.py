"""Bytes → text, in blocks of whole lines."""

import io
from collections.abc import Iterator
from typing import IO

from endcap_services.errors import DataError

MAX_LINE_CHARACTERS = 1_000_000


def blocks_of(file: IO[bytes], encoding: str) -> Iterator[str]:
    """Every block ends in a line feed, which each kind of line end has become."""
    text, line = io.TextIOWrapper(file, encoding), 1
    try:
        while block := text.read(MAX_LINE_CHARACTERS):
            started = len(block) - block.rfind("\n") - 1
            rest = text.readline(MAX_LINE_CHARACTERS - started + 1) if started else ""
            if line == 1:
                block = block.removeprefix("\ufeff")
                if "\0" in block[:4]:  # Text of wider units can be valid UTF-8 too.
                    raise UnicodeError
            line += block.count("\n")
            if started + len(rest.removesuffix("\n")) > MAX_LINE_CHARACTERS:
                raise DataError(f"line {line:,} is longer than {MAX_LINE_CHARACTERS:,} characters")
            line += bool(started)
            yield block + rest.removesuffix("\n") + "\n" * bool(started)
    except UnicodeError:
        raise DataError(f"it is not {encoding} text; name its encoding, as in --encoding cp1252 or utf-16") from None
