"""Months or weeks, numbered from the first one of a sales history."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

Unit = Literal["month", "week"]


@dataclass(frozen=True)
class Calendar:
    unit: Unit
    #: The first day of period 0.
    epoch: date

    def periods_in(self, months: int) -> int:
        return months if self.unit == "month" else round(months * 52 / 12)

    @property
    def year(self) -> int:
        return self.periods_in(12)

    @property
    def horizons(self) -> int:
        """How many periods ahead a model forecasts."""
        return self.periods_in(3)

    def start(self, period: int) -> date:
        if self.unit == "week":
            return self.epoch + timedelta(weeks=period)
        years, month = divmod(self.epoch.month - 1 + period, 12)
        return date(self.epoch.year + years, month + 1, 1)

    def end(self, period: int) -> date:
        return self.start(period + 1) - timedelta(days=1)

    def days(self, period: int) -> list[date]:
        return [
            date.fromordinal(day) for day in range(self.start(period).toordinal(), self.end(period).toordinal() + 1)
        ]

    def features(self, period: int) -> dict[str, float]:
        days, before = self.days(period), self.days(period - 1)
        return {
            "calendar_month": days[len(days) // 2].month,
            "calendar_days": len(days),
            "calendar_weekend_days": sum(day.weekday() >= 5 for day in days),
            "calendar_christmas": _christmas_share(days),
            "calendar_after_christmas": _christmas_share(before),
        }


def _christmas_share(days: list[date]) -> float:
    """The share of `days` from the earliest Black Friday to New Year's Eve."""
    return sum((day.month, day.day) >= (11, 23) for day in days) / len(days)
