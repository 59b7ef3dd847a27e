"""Ranking measures, with confidence intervals that allow for one buyer's answers being alike."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import stats

from endcap_services.predictors.arrays import Floats

MEASURES = ("precision", "recall", "hit_rate", "ndcg", "coverage")


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float
    standard_error: float


@dataclass
class Tally:
    """Collects the top `k` answers to one kind of question, from one model or from those of several folds."""

    k: int
    _buyers: list[str] = field(default_factory=list)
    _hits: list[list[bool]] = field(default_factory=list)
    _wanted: list[int] = field(default_factory=list)
    #: For each (model, product) that was offered, the one buyer who saw it, or None once a second has.
    _offered: dict[tuple[int, int], str | None] = field(default_factory=dict)
    _catalogues: list[int] = field(default_factory=list)

    def start_model(self, products: int) -> None:
        self._catalogues.append(products)

    def add(self, buyer: str, answer: Sequence[int], wanted: Collection[int]) -> None:
        """`answer` has at most `k` products and no repeats. A shorter one counts as wrong in its empty places."""
        self._buyers.append(buyer)
        self._hits.append([row in wanted for row in answer] + [False] * (self.k - len(answer)))
        self._wanted.append(len(wanted))
        for row in answer:
            key = len(self._catalogues), row
            self._offered[key] = buyer if self._offered.get(key, buyer) == buyer else None

    def __len__(self) -> int:
        return len(self._buyers)

    def estimates(self) -> dict[str, Estimate]:
        """Each of MEASURES. Intervals come from a jackknife that leaves out one buyer at a time."""
        hits, wanted = np.array(self._hits, float), np.array(self._wanted)
        discounts = 1 / np.log2(np.arange(2, self.k + 2))
        found = hits.sum(axis=1)
        values = {
            "precision": found / self.k,
            "recall": found / wanted,
            "hit_rate": (found > 0).astype(float),
            "ndcg": hits @ discounts / discounts.cumsum()[np.minimum(wanted, self.k) - 1],
        }
        buyers = pl.Series([*self._buyers, *filter(None, self._offered.values())]).rank("dense").to_numpy() - 1
        buyer, sole_viewers = buyers[: len(self)], buyers[len(self) :]
        others = np.maximum(len(self) - np.bincount(buyer), 1)
        estimates = {
            name: _jackknife(float(each.mean()), (each.sum() - np.bincount(buyer, each)) / others)
            for name, each in values.items()
        }
        offered, products = len(self._offered), sum(self._catalogues)
        lost = np.bincount(sole_viewers, minlength=len(others))
        return estimates | {"coverage": _jackknife(offered / products, (offered - lost) / products)}


def _jackknife(value: float, without_each: Floats) -> Estimate:
    count = len(without_each)
    if count < 2:
        return Estimate(value, 0.0, 1.0, 0.0)
    error = float(np.sqrt((count - 1) * without_each.var()))
    margin = float(stats.t.ppf(0.975, count - 1)) * error
    return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0), error)
