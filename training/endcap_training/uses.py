"""What a file can be used for, and how to find out whether it will do."""

from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from endcap_training.data.reader import Reader
from endcap_training.data.roles import Role


class Use(NamedTuple):
    roles: Sequence[Role]
    #: Raises DataError if the file will not do. Either way, the reader has what was read.
    check: Callable[[Reader, Path], object]


def for_training(roles: Sequence[Role], trainer: str, option: str) -> Use:
    """`trainer` is `module:Class`. Its libraries take seconds to import, so that waits until it is needed."""

    def check(reader: Reader, path: Path) -> None:
        chosen = resolve_name(trainer)(**{option: path})
        data = chosen.read(reader)
        reader.check_column_choices()
        chosen.split(data)

    return Use(roles, check)
