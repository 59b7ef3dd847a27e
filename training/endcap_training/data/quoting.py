"""Makes delimited text strict, for a parser that would lose its place at a cell such as 12" RULER."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from endcap_services.errors import DataError
from endcap_training.data.lines import MAX_LINE_CHARACTERS


class Quoting:
    """A cell is quoted if it starts and ends with a quotation mark, and doubles those between. Other marks are text."""

    def __init__(self, separator: str, columns: int) -> None:
        self._separator = separator
        mark = re.escape(separator)
        plain = rf'[^"\n{mark}]*+'
        # A mark that three whole rows follow was never closed, even if a later one could pass for its end.
        stray = rf'(?![^"\n]*+\n(?:(?:{plain}{mark}){{{columns - 1}}}{plain}\n){{3}})' if columns > 2 else ""
        inside = r'(?:[^"]++|"")*+'
        quoted = rf'(?<![^\n{mark}])"{stray}{inside}"(?=[\n{mark}])'
        self._strict_rows = re.compile(rf'(?:[^"]*\n|(?:[^"\n]++|{quoted})*+\n)*+')
        self._cell = re.compile(rf' *+"{stray}({inside})(?:" *+(?=[\n{mark}])|(\Z))|[^\n{mark}]*+')

    def strict(self, blocks: Iterable[str]) -> Iterator[str]:
        """Blocks of whole lines → blocks of whole rows."""
        rest = ""
        for block in chain(blocks, [""]):
            if len(rest) > MAX_LINE_CHARACTERS:
                raise DataError(
                    f"the row that starts {rest[:40]!r} is longer than {MAX_LINE_CHARACTERS:,} characters; "
                    "look for a quotation mark that is not closed"
                )
            text, place, pieces = rest + block, 0, []
            while place < len(text):
                rows = self._strict_rows.match(text, place)
                assert rows
                pieces.append(rows[0])
                place = rows.end()
                if place == len(text) or not (mended := self._mend_row(text, place, is_last=not block)):
                    break
                pieces.append(mended[0])
                place = mended[1]
            rest = text[place:]
            if place:
                yield "".join(pieces)

    def _mend_row(self, text: str, place: int, *, is_last: bool) -> tuple[str, int] | None:
        """The row with every cell quoted, and where the next starts. None if it goes on in the next block."""
        cells = []
        while True:
            cell = self._cell.match(text, place)
            assert cell
            inside, unclosed, end = cell[1], cell[2] is not None, cell.end()
            if unclosed and not is_last:
                return None
            if unclosed:
                inside, end = None, place + len(text[place : text.index("\n", place)].partition(self._separator)[0])
            cells.append(_as_text(text[place:end]) if inside is None else inside)
            place = end + 1
            if text[end] == "\n":
                return '"' + f'"{self._separator}"'.join(cells) + '"\n', place


def _as_text(cell: str) -> str:
    """Some tills quote each cell, and leave the marks inside it single or put a backslash before them."""
    if len(cell) > 2 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1].replace('\\"', '"')
    return cell.replace('"', '""')
