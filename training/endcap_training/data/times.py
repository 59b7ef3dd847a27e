"""Reads dates and times as tills and spreadsheets write them. They stay in the shop's own time: offsets are ignored."""

import polars as pl

from endcap_training.data.notation import Evidence, Notation

DATE_ORDER = Notation("--date-order", ("dmy", "mdy"), "day first or month first")
#: Dates outside these years are placeholders or typing errors, and count as unreadable.
YEARS = (1971, 2098)

_SPREADSHEET_1970 = 25_569
_CLOCK = (
    r"(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d|60)(?:[.,]\d+)?)?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?\s*(?:[+-]\d{2}:?(?:\d{2})?)?"
)
_DATE_THEN_CLOCK = rf"(?i)^(?<date>.+?)(?:,?[ T_]+{_CLOCK})?$"
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
#: Day and month in either order, then the year.
_YEAR_LAST = r"^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})\b\.?"
_PLAIN_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日"),
    *("%d-%b-%y", "%d-%b-%Y", "%d %B %Y", "%B %d, %Y", "%B %d %Y"),
)


def date_order_evidence(cells: pl.Series) -> Evidence:
    starts = _plain(cells.drop_nulls().str.head(24).unique()).str.replace("[T_]", " ")
    dates = starts.filter(starts.str.contains(_YEAR_LAST)).str.extract(_YEAR_LAST, 0).unique()
    first, second = (dates.str.extract(_YEAR_LAST, group).cast(pl.Int8, strict=False) for group in (1, 2))
    first_fits, second_fits = first.is_between(1, 12), second.is_between(1, 12)
    proofs = {
        "dmy": dates.filter(first.is_between(13, 31) & second_fits),
        "mdy": dates.filter(second.is_between(13, 31) & first_fits),
    }
    return Evidence.of(proofs, dates.filter(first_fits & second_fits & (first != second)))


def parse_times(cells: pl.Series, date_order: str) -> pl.Series:
    """Text → datetimes, or null. `date_order` is "dmy" or "mdy"."""
    spellings = cells.drop_nulls().unique()
    numbers = spellings.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    times = pl.select(_in_years(_from_number(pl.lit(numbers)))).to_series()
    written = spellings.filter(times.is_null())
    known = pl.concat([spellings.filter(times.is_not_null()), written])
    times = pl.concat([times.drop_nulls(), _from_text(written, date_order)])
    return cells.replace_strict(known, times, default=None, return_dtype=pl.Datetime("us"))


def with_clock(date: pl.Expr, clock: pl.Expr) -> pl.Expr:
    """Joins a time of day from a column of its own, unless the date has one.

    Spreadsheets give a bare date a midnight, and a bare time a day in 1899.
    """
    day = date.str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", "")
    clock = clock.str.replace(r"^(1899|1900|1970)-\d\d-\d\d[ T]", "")
    return (
        pl.when(~day.str.contains(":") & clock.str.contains(r"^\d{1,2}:\d{2}")).then(day + " " + clock).otherwise(date)
    )


def _plain(spellings: pl.Series) -> pl.Series:
    return spellings.str.normalize("NFKC").str.replace(_WEEKDAY, "")


def _from_number(number: pl.Expr) -> pl.Expr:
    """A spreadsheet's days since 1900, or seconds or a thousandth part of them since 1970. Sizes tell them apart."""
    seconds = pl.coalesce(
        pl.when(number.is_between(2e4, 1e5)).then(((number - _SPREADSHEET_1970) * 86_400).round()),
        *(pl.when(number.is_between(1e8 * unit, 1e10 * unit)).then(number // unit) for unit in (1, 1e3, 1e6, 1e9)),
    )
    return (seconds * 1e6).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))


def _from_text(spellings: pl.Series, date_order: str) -> pl.Series:
    parts = _plain(spellings).str.extract_groups(_DATE_THEN_CLOCK).struct.unnest()
    dates = parts["date"].drop_nulls().unique()
    hour, minute, second = (pl.col(name).cast(pl.Int64, strict=False) for name in ("hour", "minute", "second"))
    half = pl.col("half").str.to_lowercase()
    clock = pl.duration(
        hours=pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p")).fill_null(0),
        minutes=minute.fill_null(0),
        seconds=second.fill_null(0),
    )
    midnight = pl.col("date").replace_strict(dates, _parse_dates(dates, date_order), default=None)
    return parts.select(midnight.cast(pl.Datetime("us")) + clock).to_series()


def _parse_dates(dates: pl.Series, date_order: str) -> pl.Series:
    text = pl.col("date")
    day, month = (1, 2) if date_order == "dmy" else (2, 1)
    year_last = text.str.replace(_YEAR_LAST, f"${{{day}}}/${{{month}}}/${{3}}")
    plain = text.str.replace(r"^(\d{4}-\d{2})$", "${1}-01")
    readings = [
        pl.when(text.str.contains(_YEAR_LAST)).then(
            pl.when(year_last.str.contains(r"\d{4}$"))
            .then(year_last.str.to_date("%d/%m/%Y", strict=False))
            .otherwise(year_last.str.to_date("%d/%m/%y", strict=False))
        ),
        _from_number(text.cast(pl.Float64, strict=False)),
        *(plain.str.to_date(form, strict=False) for form in _PLAIN_FORMATS),
    ]
    return dates.to_frame("date").select(pl.coalesce(map(_in_years, readings))).to_series()


def _in_years(time: pl.Expr) -> pl.Expr:
    return pl.when(time.dt.year().is_between(*YEARS)).then(time.cast(pl.Datetime("us")))
