"""Shops whose sales stop before the others' do. For a while that is a missing upload, and only later a closure."""

from collections.abc import Collection, Mapping
from datetime import date, timedelta

import numpy as np
import polars as pl

from endcap_services.predictors.forecast.periods import Calendar
from endcap_training.forecast.dates import is_totalled, period_of

#: A shop that has been silent for longer has closed. A monthly file may lack one month.
MAX_LATENESS = timedelta(days=45)
#: A shop's habits are taken from this long before its last sale.
HABIT = timedelta(weeks=26)
#: A silence of under four weeks is put down to chance or to closing days, if it is at least this likely: in a shop that
#: hardly misses some day of the week, and in one whose sales come in fits and starts.
PLAUSIBLE, PLAUSIBLE_IF_FITFUL = 0.01, 0.0001
#: An item's own trend counts for as much as the whole range's once the other shops have sold this much of it.
TREND_UNITS = 5
_CYCLE = timedelta(weeks=4)


def late_shops(
    reported: pl.DataFrame, days: list[date], notes: list[str], closed: Collection[str] = ()
) -> dict[str, date]:
    """The last day of each shop whose latest sales are missing. `notes` gain their names, and the newly closed.

    `reported` has each distinct shop and day that has a row, even of zero units. On `days`, some shop traded.
    """
    reported = reported.group_by("shop").agg(pl.col("day").sort())
    stopped = reported.filter(pl.col("day").list.last().is_between(days[-1] - HABIT, days[-1], "left")).sort("shop")
    silent = {shop: own[-1] for shop, own in stopped.iter_rows() if shop not in closed and _is_missed(own, days)}
    late = {shop: last for shop, last in silent.items() if days[-1] - last <= MAX_LATENESS}
    if late:
        notes.append(f"the latest sales are missing from {_named(late)}")
    if gone := {shop: last for shop, last in silent.items() if shop not in late}:
        notes.append(f"read as closed, after over {MAX_LATENESS.days} days without a sale: {_named(gone)}")
    return late


def estimate_lines(lines: pl.DataFrame, late: Mapping[int, date], calendar: Calendar) -> pl.DataFrame:
    """Lines for the days that the `late` shops lack, by shop row. `lines` are as `total_sales` takes them.

    A shop's own latest lines are repeated, each scaled by how its item has since fared in the other shops. It gets its
    usual share of what has launched since.
    """
    sales = lines.filter(pl.col("quantity") > 0)
    days = sales["day"].unique().sort()
    launches = sales.group_by("item").agg(launch=pl.min("day"))
    recent = sales.filter(pl.col("day") > min(late.values(), default=days[-1]) - _CYCLE).join(launches, on="item")
    others = recent.filter(~pl.col("shop").is_in(list(late))).group_by("day", "item", "launch").agg(pl.sum("quantity"))
    monthly = is_totalled(days.to_list(), "month")
    estimates = [lines.clear()]
    for shop, last in late.items():
        missing = [day for day in days if day > last]
        # The same day of the week, in the shop's last four weeks.
        sources = [last if monthly else day + (last - day) // _CYCLE * _CYCLE for day in missing]
        gap = pl.DataFrame({"day": missing, "source": sources}, {"day": pl.Date, "source": pl.Date})
        gap = gap.with_columns(period=period_of(calendar, pl.col("day")))
        for (period,), part in gap.partition_by("period", as_dict=True).items():
            guesses = _guess(recent.filter(shop=shop), others, part, last)
            # An item that other shops have stopped selling is not brought back to life.
            on_sale = pl.col("item").is_in(recent.filter(period=period)["item"].unique().implode()) | pl.col(
                "exclusive"
            )
            guesses = guesses.filter(on_sale, pl.col("quantity") > 0).drop("exclusive")
            estimates.append(guesses.with_columns(shop=shop, period=period, out_of_stock=False))
    return pl.concat(estimates, how="diagonal_relaxed").cast(lines.schema)


def _guess(own: pl.DataFrame, others: pl.DataFrame, gap: pl.DataFrame, last: date) -> pl.DataFrame:
    """day, item, quantity, price and `exclusive`, for the days of one period's gap."""
    quantity, is_new = pl.col("quantity"), pl.col("launch") > last
    copies, then = (gap.join(frame, left_on="source", right_on="day") for frame in (own, others))
    now = gap.join(others, on="day")
    mine, before, after = (round(float(frame["quantity"].sum()), 6) for frame in (copies, then, now.filter(~is_new)))
    for name, frame in (("then", then), ("now", now)):
        copies = copies.join(frame.group_by("item").agg(quantity.sum().round(6).alias(name)), on="item", how="left")
    growth = after / before if before and after else 1
    trend = (pl.col("now").fill_null(0) + TREND_UNITS * growth) / (pl.col("then").fill_null(0) + TREND_UNITS)
    repeated = copies.select("day", "item", quantity * trend, "price", exclusive=pl.col("then").is_null())
    share = mine / before if before else 0
    launched = now.filter(is_new).select("day", "item", quantity.round(6) * share, exclusive=False)
    return pl.concat([repeated, launched], how="diagonal")


def _is_missed(own: list[date], days: list[date]) -> bool:
    """Whether a shop traded month after month, and then stopped for longer than its habits explain."""
    last, traded = own[-1], set(own)
    habit = [day for day in days if max(own[0], last - HABIT) <= day <= last]
    months, own_months = ({(day.year, day.month) for day in some} for some in (habit, traded.intersection(habit)))
    if len(habit) < 2 or len(own_months) <= 2 / 3 * len(months):
        return False
    weekdays, hits = [day.weekday() for day in habit], [day in traded for day in habit]
    # One more day at the shop's overall rate keeps a short run of luck from passing for a rule.
    chance = (np.bincount(weekdays, hits, 7) + np.mean(hits)) / (np.bincount(weekdays, minlength=7) + 1)
    by_chance = np.prod([1 - chance[day.weekday()] for day in days if day > last])
    return days[-1] - last >= _CYCLE or bool(by_chance < (PLAUSIBLE if chance.max() > 0.9 else PLAUSIBLE_IF_FITFUL))


def _named(shops: Mapping[str, date]) -> str:
    return ", ".join(f"shop {shop} (last sale {last})" for shop, last in shops.items())
