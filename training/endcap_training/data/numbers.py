"""Reads numbers as tills and spreadsheets write them."""

import polars as pl

from endcap_training.data.notation import Evidence, Notation
from endcap_training.data.sheet import STORED_NUMBER

DECIMAL_MARK = Notation("--decimal", (".", ","), "thousands or a fraction")

#: Spellings that only one decimal mark explains, and those that both do.
_ONLY = r"{mark}(\d{{1,2}}|\d{{4,}})$|^-?(0?|\d{{4,}}){mark}\d+$|{other}\d{{3}}({mark}|{other})"
_EITHER = r"^-?[1-9]\d{{0,2}}{mark}\d{{3}}$"
_PATTERN = {".": r"\.", ",": ","}
_OTHER = {".": ",", ",": "."}
_CURRENCY = r"(?:[A-Z]{3}|[A-Z]{1,2}\$|(?i:kr|zł|kč|ft|lei|лв|руб|р|грн|rs|rp|rm|fr|tl|円|元|원)\.?)"


def decimal_evidence(cells: pl.Series, separator: str) -> Evidence:
    spellings = cells.drop_nulls().unique()
    bare = _bare(spellings.filter(~spellings.str.starts_with(STORED_NUMBER)))
    bare = bare.filter(bare.str.contains(r"^-?[\d.,]+$"))
    proofs = {
        mark: bare.filter(bare.str.contains(_ONLY.format(mark=_PATTERN[mark], other=_PATTERN[_OTHER[mark]])))
        for mark in _PATTERN
    }
    # A dot groups thousands only where commas are decimal marks, and so do not separate cells.
    either = _EITHER.format(mark="," if separator == "," else "[.,]")
    return Evidence.of(proofs, bare.filter(bare.str.contains(either)))


def parse_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Text → finite floats, or null. `mark` is the decimal mark."""
    spellings, grouping = cells.drop_nulls().unique(), _PATTERN[_OTHER[mark]]
    text, bare = pl.col("text"), pl.col("bare")
    well_grouped = ~bare.str.contains(grouping) | bare.str.contains(
        rf"^-?\d{{1,3}}({grouping}\d{{2,3}})*{grouping}\d{{3}}({_PATTERN[mark]}\d*)?$"
    )
    value = (
        pl.when(text.str.starts_with(STORED_NUMBER))
        .then(text.str.strip_prefix(STORED_NUMBER))
        .when(well_grouped)
        .then(bare.str.replace_all(grouping, "").str.replace(",", "."))
        .cast(pl.Float64, strict=False)
    )
    values = pl.DataFrame({"text": spellings, "bare": _bare(spellings)}).select(pl.when(value.is_finite()).then(value))
    return cells.replace_strict(spellings, values.to_series(), default=None, return_dtype=pl.Float64)


def _bare(spellings: pl.Series) -> pl.Series:
    """Without currency and spaces, and with any minus in front."""
    return (
        spellings.str.normalize("NFKC")
        .str.replace(rf"^([-−(]?){_CURRENCY}([\s\d(−-])", "${1}${2}")
        .str.replace(rf"([\s\d)-]){_CURRENCY}(\)?)$", "${1}${2}")
        .str.replace_all(r"[\p{Sc}\s'’]|^\+", "")
        .str.replace(r"[.,][-–]$", "")
        .str.replace(r"[−–]", "-")
        .str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
    )
