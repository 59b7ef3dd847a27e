"""Keeps users' text from acting on a terminal or a log."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def plain(value: object) -> str:
    """Line breaks, escapes and marks that reverse the direction of text are written out, as in `\\n`."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(value))
