"""Writes answers as CSV."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from endcap_services.files import replacing

#: Text that a spreadsheet would run as a formula. A signed number is only a number.
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-]?[0-9.]+$"


def write_csv(parts: Iterable[pl.DataFrame], path: Path) -> int:
    """Write the parts one after another, and return the number of rows. `path` gets all of them or is untouched."""
    rows = 0
    with replacing(path) as file:
        for number, part in enumerate(parts):
            texts = [_inert(name) for name, dtype in part.schema.items() if dtype == pl.String]
            part.with_columns(texts).write_csv(file, include_header=number == 0)
            rows += part.height
    return rows


def _inert(name: str) -> pl.Expr:
    text = pl.col(name)
    return (
        pl.when(text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).then("'" + text).otherwise(text).alias(name)
    )
