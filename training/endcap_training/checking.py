"""Reads a file as training would, and fits nothing."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from endcap_services.errors import DataError
from endcap_services.families import FAMILIES
from endcap_training import catalog_feed
from endcap_training.data.reader import Reader
from endcap_training.data.roles import ORDER, TIME, match_columns
from endcap_training.uses import Use

#: A file that suits several is checked for the first.
USES: dict[str, Use] = {name: import_module(f"{__package__}.{name}.use").USE for name in FAMILIES}
USES["catalog"] = Use(catalog_feed.ROLES, catalog_feed.read_feed)


def uses_of(reader: Reader, path: Path) -> list[str]:
    """The uses whose required columns the file has. A DataError says what each lacks, if there are none."""
    sheets = reader.headers(path, [role for use in USES.values() for role in use.roles])

    def lacking(use: Use, headers: Sequence[str]) -> list[str]:
        found = match_columns(headers, use.roles, reader.columns)
        return [role.name for role in use.roles if role.required and role.name not in found]

    gaps = {name: min((lacking(use, headers) for headers in sheets), key=len) for name, use in USES.items()}
    # Any file that names items could pass for a catalogue, so one with times or orders is not taken for that.
    if any(match_columns(headers, [TIME, ORDER], reader.columns) for headers in sheets):
        del gaps["catalog"]
    if not any(sheets):
        raise DataError(f"{path} is empty")
    if all(gaps.values()):
        widest = max(sheets, key=len)
        needs = "; ".join(f"{name} lacks {' and '.join(roles)}" for name, roles in gaps.items())
        raise DataError(
            f"{path} has the columns {', '.join(widest)[:300]}, so {needs}. Name a column with --column ROLE=NAME"
        )
    return [name for name, roles in gaps.items() if not roles]
