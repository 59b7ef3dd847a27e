"""Reads numbers as tills and spreadsheets write them."""

import polars as pl

from endcap_services.errors import DataError

#: Spellings that only one decimal mark explains, and those that both do.
_ONLY = r"{mark}(\d{{1,2}}|\d{{4,}})$|^-?(0?|\d{{4,}}){mark}\d+$|{other}\d{{3}}({mark}|{other})"
_EITHER = r"^-?[1-9]\d{{0,2}}{mark}\d{{3}}$"
_PATTERN = {".": r"\.", ",": ","}
_OTHER = {".": ",", ",": "."}


def parse_numbers(cells: pl.Series, decimal: str | None, separator: str) -> pl.Series:
    """Text → finite floats, or null. One decimal mark serves the whole column; `decimal` is the user's choice."""
    spellings = cells.drop_nulls().unique()
    bare = (
        spellings.str.normalize("NFKC")
        .str.replace_all(r"[\p{Sc}\s'’]|^[A-Z]{3}\b|\b[A-Z]{3}$|^\+", "")
        .str.replace("−", "-", literal=True)
        .str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
    )
    mark = decimal or _decimal_mark(bare, separator)
    grouping = _PATTERN[_OTHER[mark]]
    well_grouped = ~bare.str.contains(grouping) | bare.str.contains(
        rf"^-?\d{{1,3}}({grouping}\d{{2,3}})*{grouping}\d{{3}}\b"
    )
    values = bare.str.replace_all(grouping, "").str.replace(",", ".").cast(pl.Float64, strict=False)
    return cells.replace_strict(spellings, values.set(~well_grouped, None), default=None, return_dtype=pl.Float64)


def _decimal_mark(cells: pl.Series, separator: str) -> str:
    proof = {
        mark: cells.filter(cells.str.contains(_ONLY.format(mark=_PATTERN[mark], other=_PATTERN[_OTHER[mark]])))
        for mark in _PATTERN
    }
    if len(proof["."]) and len(proof[","]):
        raise DataError(
            f"it has both {proof['.'].min()!r} and {proof[','].min()!r}; choose with --decimal . or --decimal ,"
        )
    if len(proof["."]) or len(proof[","]):
        return "." if len(proof["."]) else ","
    # Only where commas are decimal marks, and so cannot separate cells, does a dot group thousands.
    doubtful = cells.filter(cells.str.contains(_EITHER.format(mark="[.,]" if separator == ";" else ",")))
    if len(doubtful):
        raise DataError(f"{doubtful.min()!r} could be thousands or a fraction; choose with --decimal . or --decimal ,")
    return "."
