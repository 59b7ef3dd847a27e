"""The comments in the protos. Generated stubs drop them, so they are read from the files, which ship beside them."""

import functools
import re
from pathlib import Path

import endcap

_DECLARATION = re.compile(r"(?:message|enum|service|rpc) (\w+)|(?!option )(?:[^=]* )?(\w+) = -?\d")


def comment_on(full_name: str) -> str:
    """Such as `endcap.v1.Event.time`, with a blank line between paragraphs. An enum's value goes under its enum."""
    return _comments().get(full_name, "")


@functools.cache
def _comments() -> dict[str, str]:
    found: dict[str, str] = {}
    for file in Path(endcap.__path__[0]).glob("*/*.proto"):
        found |= _comments_in(file.read_text("utf-8"), f"{endcap.__name__}.{file.parent.name}")
    return found


def _comments_in(source: str, package: str) -> dict[str, str]:
    """It relies on the layout that `buf format` gives: one declaration a line, below its comment."""
    found, scope, above = {}, [package], []
    for line in map(str.strip, source.splitlines()):
        if line.startswith("//"):
            above.append(line.removeprefix("//").strip())
            continue
        match = _DECLARATION.match(line)
        name = (match[1] or match[2]) if match else ""
        if name:
            paragraphs = "\n".join(above).split("\n\n")
            found[".".join(filter(None, [*scope, name]))] = "\n\n".join(p.replace("\n", " ") for p in paragraphs)
        if line.endswith("{"):
            scope.append(name)
        elif line == "}":
            scope.pop()
        above = []
    return found
