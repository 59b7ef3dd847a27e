"""Rows to learn from: a weighted sample of each past period's grid, with the features that were known beforehand.

Most of a grid is slow items that sell nothing and teach little. Keeping few of them, each standing for many, leaves
the loss unbiased and makes the cost of fitting independent of the number of shops.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.forecast.features import Features, build_features
from endcap_services.predictors.forecast.snapshot import Snapshot
from endcap_services.predictors.forecast.traits import TRAITS, Describer, peer_decay
from endcap_training.forecast.history import History
from endcap_training.forecast.partitions import Partition, partition_count, split_history, without_pairs
from endcap_training.forecast.summary import add_pairs, summarise_chain
from endcap_training.workers import map_jobs

WINDOW_MONTHS = 30
#: The rows kept over the whole window: of the next period, and of all later ones together.
NEXT_ROWS, LATER_ROWS = 660_000, 300_000
_ITEMS_A_JOB = 2000


@dataclass(frozen=True)
class Examples:
    """The rows of one period, as seen from the start of `origin`."""

    origin: int
    horizon: int
    features: Features
    #: (rows,) each. A `weight` is the number of the grid's rows that this one stands for.
    units: Floats
    weight: Floats
    items: NDArray[np.intp]

    @property
    def period(self) -> int:
        return self.origin + self.horizon - 1


class _Job(NamedTuple):
    #: From `summarise_chain`, at the origin.
    chain: Snapshot
    horizons: Sequence[int]
    partition: Partition


def describe_items(history: History, settled: NDArray[Any] | None = None) -> NDArray[Any]:
    """(items,) Each item's traits at its launch. An item that has not sold launches in the next period.

    `settled` has traits that are known already. Those of an item that has launched never change.
    """
    catalogue, traits = history.catalogue, np.empty(len(history.catalogue.items), TRAITS)
    first_sales, decay = history.launches, peer_decay(history.calendar)
    categories, launches = catalogue.groups["category"].tolist(), np.minimum(first_sales, history.periods).tolist()
    settled = traits[:0] if settled is None else settled
    traits[settled["item"]] = settled

    def describe(items: list[int]) -> NDArray[Any]:
        describer, found = Describer(catalogue.arrays, first_sales, decay), np.empty(len(items), TRAITS)
        for row, item in enumerate(items):
            found[row] = describer.describe(catalogue.names[item], categories[item], launches[item], item)[0]
        return found

    wanted = np.setdiff1d(np.arange(len(traits)), settled["item"]).tolist()
    for found in map_jobs(describe, (wanted[at : at + _ITEMS_A_JOB] for at in range(0, len(wanted), _ITEMS_A_JOB))):
        traits[found["item"]] = found
    return traits


def collect(history: History, traits: NDArray[Any], seed: int, known: Sequence[Examples] = ()) -> list[Examples]:
    """All of the window's examples, in order. Those in `known` are not made again."""
    calendar = history.calendar
    origins = range(max(1, history.periods - calendar.periods_in(WINDOW_MONTHS)), history.periods)
    made = {(part.origin, part.horizon): part for part in known if part.origin in origins}
    partitions = split_history(history, partition_count(history))

    def jobs() -> Iterator[_Job]:
        for origin in origins:
            reach = min(calendar.horizons, history.periods - origin)
            if missing := [horizon for horizon in range(1, reach + 1) if (origin, horizon) not in made]:
                chain = summarise_chain(history.before(origin), traits)
                yield from (_Job(chain, missing, partition.before(origin + reach)) for partition in partitions)

    samples = map_jobs(partial(_sample, without_pairs(history), traits, seed), jobs())
    for origin, by_partition in groupby(samples, lambda sample: sample[0].origin):
        made |= {(origin, parts[0].horizon): _joined(parts) for parts in zip(*by_partition, strict=True)}
    return [part for _, part in sorted(made.items()) if len(part.units)]


def _sample(totals: History, traits: NDArray[Any], seed: int, job: _Job) -> list[Examples]:
    """One partition's rows for each horizon. It gets its shops' share of the budget."""
    origin, calendar, partition = job.chain.origin, totals.calendar, job.partition
    history, sample = partition.within(totals), []
    snapshot = add_pairs(job.chain, history.before(origin))
    for horizon in job.horizons:
        period = origin + horizon - 1
        items, all_shops = history.on_sale(period)
        shops = all_shops[all_shops % partition.count == partition.number]
        # An unsold item is forecast as launching at the origin, so later launches are no examples of that.
        items = items[history.launches[items] <= origin]
        units, available = history.grid(period, items, shops), history.grid(period, items, shops, "available", 1)
        budget = NEXT_ROWS if horizon == 1 else LATER_ROWS / (calendar.horizons - 1)
        budget *= len(shops) / max(len(all_shops), 1)
        interest = _interest(history, snapshot, items, shops, units) * (available > 0)
        chance = chances_of(interest, budget / calendar.periods_in(WINDOW_MONTHS))
        rng = np.random.default_rng([seed, origin, horizon, partition.number])
        kept = np.nonzero(rng.random(chance.shape, np.float32) < chance)
        features = build_features(snapshot, traits, items[kept[0]], shops[kept[1]], horizon)
        sample.append(Examples(origin, horizon, features, units[kept], available[kept] / chance[kept], items[kept[0]]))
    return sample


def _joined(parts: Sequence[Examples]) -> Examples:
    def arrays(records: Sequence[Any]) -> dict[str, Any]:
        columns = {field.name: [getattr(record, field.name) for record in records] for field in fields(records[0])}
        return {name: np.concatenate(column) for name, column in columns.items() if isinstance(column[0], np.ndarray)}

    if len(parts) == 1:
        return parts[0]
    features = replace(parts[0].features, **arrays([part.features for part in parts]))
    return replace(parts[0], features=features, **arrays(parts))


def _interest(history: History, snapshot: Snapshot, items: NDArray[Any], shops: NDArray[Any], units: Floats) -> Any:
    """(items, shops) Roughly how much each cell weighs in the squared error."""
    item = snapshot.take("items", items)
    launch = snapshot.take("category", history.catalogue.groups["category"][items])["category_launch"]
    rate = np.where(item["item_age"] == 0, launch, item["item_mean_fast"])
    usual = np.outer(rate, snapshot.take("shops", shops)["shop_size"])
    expected = (usual + history.grid(snapshot.origin - 1, items, shops)) / (2 * snapshot.typical)
    surprise = np.abs(units / snapshot.typical - expected)
    return 0.02 + 0.5 * expected + 0.15 * surprise + 0.1 * (item["item_age"] <= 1)[:, None]


def chances_of(interest: Floats, budget: float) -> Floats:
    """Probabilities in proportion to `interest`, but at most one, that add up to about `budget`."""
    if np.count_nonzero(interest) <= budget:
        return (interest > 0).astype(np.float32)
    factor = budget / interest.sum()
    for _ in range(8):
        factor *= budget / np.minimum(factor * interest, 1).sum()
    return np.asarray(np.minimum(factor * interest, 1), np.float32)
