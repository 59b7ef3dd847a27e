"""Reads dates and times as tills and spreadsheets write them. They stay in the shop's own time: offsets are ignored."""

import polars as pl

from endcap_services.errors import DataError

#: Dates outside these years are placeholders or typing errors, and count as unreadable.
YEARS = (1971, 2098)

_SPREADSHEET_1970 = 25_569
_DATE_THEN_CLOCK = (
    r"(?i)^(?<date>.+?)(?:,?[ T_]+(?<hour>\d{1,2}):(?<minute>\d{2})(?::(?<second>\d{2})(?:[.,]\d+)?)?"
    r"\s*(?<half>[ap]m)?\s*(?:z|utc|[+-]\d{2}:?(?:\d{2})?)?)?$"
)
#: Day and month in either order, then the year.
_YEAR_LAST = r"^(\d{1,2})([-/.]) ?(\d{1,2})[-/.] ?(\d{4}|\d{2})$"
_PLAIN_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"),
    *("%d-%b-%y", "%d-%b-%Y", "%d %B %Y", "%B %d, %Y", "%B %d %Y"),
)


def parse_times(cells: pl.Series, date_order: str | None) -> pl.Series:
    """Text → datetimes, or null. `date_order` is the user's choice of "dmy" or "mdy"."""
    spellings = cells.drop_nulls().unique()
    parts = spellings.str.normalize("NFKC").str.extract_groups(_DATE_THEN_CLOCK).struct.unnest()
    dates = parts["date"].drop_nulls().unique()
    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_lowercase()
    clock = pl.duration(
        hours=pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm")).fill_null(0),
        minutes=pl.col("minute").cast(pl.Int64).fill_null(0),
        seconds=pl.col("second").cast(pl.Int64).fill_null(0),
    )
    midnight = pl.col("date").replace_strict(dates, _parse_dates(dates, date_order), default=None)
    times = parts.select(midnight.cast(pl.Datetime("us")) + clock).to_series()
    return cells.replace_strict(spellings, times, default=None, return_dtype=pl.Datetime("us"))


def _from_number(number: pl.Expr) -> pl.Expr:
    """A spreadsheet's days since 1900, or seconds or milliseconds since 1970. Their sizes tell them apart."""
    seconds = pl.coalesce(
        pl.when(number.is_between(2e4, 1e5)).then(((number - _SPREADSHEET_1970) * 86_400).round()),
        pl.when(number.is_between(1e8, 1e10)).then(number.floor()),
        pl.when(number.is_between(1e11, 1e13)).then(number // 1000),
    )
    return (seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))


def _parse_dates(dates: pl.Series, date_order: str | None) -> pl.Series:
    text = pl.col("date")
    day, month = (1, 3) if (date_order or _date_order(dates)) == "dmy" else (3, 1)
    year_last = text.str.replace(_YEAR_LAST, f"${{{day}}}/${{{month}}}/${{4}}")
    plain = text.str.replace(r"^(\d{4}-\d{2})$", "${1}-01")
    readings = [
        pl.when(text.str.contains(_YEAR_LAST)).then(
            pl.when(text.str.contains(r"\d{4}$"))
            .then(year_last.str.to_date("%d/%m/%Y", strict=False))
            .otherwise(year_last.str.to_date("%d/%m/%y", strict=False))
        ),
        _from_number(text.str.replace(",", ".").cast(pl.Float64, strict=False)),
        *(plain.str.to_date(form, strict=False) for form in _PLAIN_FORMATS),
    ]
    sound = [pl.when(date.dt.year().is_between(*YEARS)).then(date.cast(pl.Datetime("us"))) for date in readings]
    return dates.to_frame("date").select(pl.coalesce(sound)).to_series()


def _date_order(dates: pl.Series) -> str:
    dates = dates.filter(dates.str.contains(_YEAR_LAST))
    first, second = (dates.str.extract(_YEAR_LAST, group).cast(pl.Int8) for group in (1, 3))
    day_first, month_first = dates.filter((first > 12) & (second <= 12)), dates.filter((second > 12) & (first <= 12))
    cure = "choose with --date-order dmy or --date-order mdy"
    if len(day_first) and len(month_first):
        raise DataError(f"it has both {day_first.min()!r} and {month_first.min()!r}; {cure}")
    if len(month_first):
        return "mdy"
    # No country puts the month first in a date with dots.
    doubtful = dates.filter((first != second) & (first <= 12) & ~dates.str.contains(".", literal=True))
    if len(doubtful) and not len(day_first):
        raise DataError(f"{doubtful.min()!r} could be day first or month first; {cure}")
    return "dmy"
