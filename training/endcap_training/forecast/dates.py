"""Which periods a sales file covers in full."""

from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import polars as pl

from endcap_services.errors import DataError
from endcap_services.predictors.forecast.periods import Calendar, Unit
from endcap_training.data.table import Table

#: A longer silence in every shop at once is taken for a mistyped date.
MAX_GAP = timedelta(days=2 * 366)
#: So is a shorter one, if the rows after it are under this share of those in the four weeks before it.
STRAY_GAP, STRAY_SHARE = timedelta(days=45), 0.02
MAX_YEARS = 30
#: Days without a sale are put down to chance, or to closing days, if they are at least this likely.
PLAUSIBLE = 0.05
#: The first period may start this much late, as a year does after its holidays.
LATE_START = 0.1


def period_of(calendar: Calendar, day: pl.Expr) -> pl.Expr:
    epoch = calendar.epoch
    if calendar.unit == "week":
        return ((day - epoch).dt.total_days() // 7).cast(pl.Int32)
    return (day.dt.year() - epoch.year) * 12 + day.dt.month().cast(pl.Int32) - epoch.month


def is_totalled(days: list[date], unit: Unit) -> bool:
    """Whether the file has one date for each period, so that each row stands for the whole of it."""
    if unit == "week":
        return len({day.weekday() for day in days}) == 1
    return len({(day.year, day.month) for day in days}) == len(days)


def whole_periods(days: list[date], unit: Unit, through: date | None = None) -> tuple[Calendar, int]:
    """The calendar whose period 0 is the first whole one, and the number of whole periods.

    `days` are the file's distinct dates, in order. `through` is the last day that it covers, if the user has said.
    """
    if days[-1].year - days[0].year > MAX_YEARS:
        raise DataError(f"the sales run from {days[0]} to {days[-1]}, and the limit is {MAX_YEARS} years")
    if unit == "week" and len(days) > 2 and is_totalled(days, "month"):
        raise DataError("the sales have one date a month, and --period week needs daily or weekly sales")
    totalled = is_totalled(days, unit)
    if unit == "month":
        calendar = Calendar(unit, days[0].replace(day=1))
    else:
        calendar = Calendar(unit, days[0] - timedelta(days=0 if totalled else days[0].weekday()))
    last: int = pl.select(period_of(calendar, pl.lit(days[-1]))).item()

    missed_first = [day for day in calendar.days(0) if day < days[0]]
    late = len(missed_first) > LATE_START * len(calendar.days(0))
    starts_late = not totalled and late and not _plausibly_idle(missed_first, days)
    if through:
        ends_early = through < calendar.end(last)
    else:
        ends_early = not totalled and not _plausibly_idle([day for day in calendar.days(last) if day > days[-1]], days)
    return Calendar(unit, calendar.start(starts_late)), max(last + 1 - starts_late - ends_early, 0)


def refuse_strays(table: Table, days: list[date]) -> None:
    """A mistyped date would stretch the history, and one in the future would make every shop look closed."""
    day = pl.col("time").dt.date()
    counts = table.frame.group_by(day).len()
    for before, after in pairwise(days):
        if after - before <= STRAY_GAP:
            continue
        earlier, usual, later = (
            int(counts.filter(when)["len"].sum())
            for when in (day <= before, day.is_between(before - timedelta(days=27), before), day >= after)
        )
        if after - before > MAX_GAP or later < STRAY_SHARE * usual:
            stray = before if earlier < later else after
            raise DataError(
                f"{table.path} has no sales between {before} and {after}; correct or remove the stray dates, as at "
                + table.place(table.frame.filter(day == stray)["line"][0])
                + (f", or end the data with --through {before}" if stray == after else "")
            )


def _plausibly_idle(idle: list[date], days: list[date]) -> bool:
    """Whether no sale on any of `idle` fits how often the business sells on those days of the week."""
    span = np.arange(days[0].toordinal(), days[-1].toordinal() + 1)
    traded = np.bincount([day.toordinal() % 7 for day in days], minlength=7)
    chance = traded / np.bincount(span % 7, minlength=7).clip(1)
    return bool(np.prod([1 - chance[day.toordinal() % 7] for day in idle]) >= PLAUSIBLE)
