"""A fitted model → the artifact that a ForecastPredictor reads."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Rows
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.forecast.ensemble import Boosters, Weights
from endcap_services.predictors.forecast.model import FORECAST, Model
from endcap_services.predictors.forecast.perceptrons import Perceptrons
from endcap_services.predictors.forecast.predictor import PERCEPTRONS_PREFIX, TABLE_PREFIX, Status
from endcap_services.predictors.forecast.snapshot import Columns, cross_key
from endcap_services.predictors.forecast.traits import Describer, peer_decay
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.predictors.ragged import Ragged
from endcap_training.boosting import importance
from endcap_training.forecast.assortment import SILENT_MONTHS, item_statuses, open_shops, sale_probabilities, silences
from endcap_training.forecast.history import History
from endcap_training.forecast.partitions import partition_count, split_snapshot
from endcap_training.workers import jobs_at_once, map_jobs

GRID_HORIZONS = 3
#: Pairs in the grid, which takes 48 bytes for each. Past this, the slowest items are left to be computed on request.
GRID_PAIRS = 5_000_000


def pack(
    history: History, traits: NDArray[Any], model: Model, grid_weights: Weights | None, report: dict[str, Any]
) -> Artifact:
    """`grid_weights` may use models that a server cannot run. With None, every forecast is computed on request."""
    catalogue, calendar = history.catalogue, history.calendar
    statuses, is_open = item_statuses(history), open_shops(history)
    nameless = Describer(catalogue.arrays, history.launches, peer_decay(calendar)).describe(
        "", catalogue.no_category, history.periods
    )
    traits = np.concatenate([traits, nameless])
    shops = np.flatnonzero(is_open | (history.shops["open"][-1] > 0))
    items = _grid_items(history, statuses)[: GRID_PAIRS // max(len(shops), 1)]
    items.sort()

    grid = np.empty((0 if grid_weights is None else GRID_HORIZONS, len(items), len(shops)), FORECAST)
    if grid_weights is not None:
        count = max(partition_count(history), jobs_at_once())
        _fill(grid, replace(model, weights=grid_weights), traits, items, shops, count)

    trees = {name: one for name, one in model.ensemble.models.items() if isinstance(one, Boosters)}
    texts = {name: {f"{name}_{fold}": text for fold, text in enumerate(one.texts)} for name, one in trees.items()}
    arrays = {
        **catalogue.arrays,
        **{TABLE_PREFIX + name: table for name, table in model.snapshot.tables.items()},
        "traits": traits,
        "launches": history.launches,
        "item_status": np.append(statuses, np.int8(Status.NOT_LAUNCHED)),
        "shop_open": np.append(is_open, True),
        "sale_probability": np.pad(sale_probabilities(history), ((0, 0), (0, 1)), constant_values=1),
        "spread_knots": model.spread.knots,
        "spread": model.spread.table,
        "grid": grid,
        "grid_items": _places(items, len(catalogue.items)),
        "grid_shops": _places(shops, len(catalogue.shops)),
        **_recent_sales(history),
    }
    if isinstance(networks := model.ensemble.models.get("perceptrons"), Perceptrons):
        arrays |= {PERCEPTRONS_PREFIX + name: array for name, array in networks.arrays.items()}
    meta = {
        "unit": calendar.unit,
        "epoch": str(calendar.epoch),
        "origin": history.periods,
        "period_start": str(calendar.start(history.periods)),
        "clip": history.clip,
        "typical": model.snapshot.typical,
        "features": model.feature_names(traits),
        "trees": {name: {"texts": list(texts[name]), "direct": one.direct} for name, one in trees.items()},
        "weights": {name: table.tolist() for name, table in model.weights.items()},
    }
    if "lightgbm" in trees:
        meta["importance"] = importance(trees["lightgbm"].texts[0], model.feature_names(traits))
    return Artifact(arrays, {name: text for folds in texts.values() for name, text in folds.items()}, meta | report)


def _recent_sales(history: History) -> dict[str, NDArray[Any]]:
    """For the console: a row for each period of the last year, of sorted keys of item and shop, and their units."""
    first = max(history.periods - history.calendar.year, 0)
    cells = history.span(first, history.periods)
    offsets = history.cells["period"][cells].searchsorted(np.arange(first, history.periods + 1))
    pairs = history.cells["pair"][cells]
    keys = cross_key(history.pair_items[pairs], history.pair_shops[pairs])
    return Ragged.pack("recent_keys", offsets, keys) | Ragged.pack("recent_sold", offsets, history.cells["sold"][cells])


def _fill(grid: NDArray[Any], model: Model, traits: NDArray[Any], items: Rows, shops: Rows, count: int) -> None:
    """By horizon and partition. No forecast depends on another, so the number of partitions changes none."""
    chain, own_tables = split_snapshot(model.snapshot, count)
    columns = [np.flatnonzero(shops % count == number) for number in range(count)]
    horizons = range(1, len(grid) + 1)
    jobs = ((tables, shops[own], ahead) for tables, own in zip(own_tables, columns, strict=True) for ahead in horizons)
    planes = map_jobs(partial(_forecast, replace(model, snapshot=chain), traits, items), jobs)
    for own in columns:
        for plane in grid:
            plane[:, own] = next(planes)


def _forecast(model: Model, traits: NDArray[Any], items: Rows, job: tuple[Columns, Rows, int]) -> NDArray[Any]:
    """(items, shops)"""
    tables, shops, horizon = job
    model = replace(model, snapshot=replace(model.snapshot, tables={**model.snapshot.tables, **tables}))
    forecasts = model.forecast(traits, np.repeat(items, len(shops)), np.tile(shops, len(items)), horizon)
    return forecasts.reshape(len(items), len(shops))


def _grid_items(history: History, statuses: NDArray[np.int8]) -> NDArray[np.intp]:
    """The items that callers are likely to ask about, the likeliest first."""
    silence = silences(history)
    likely = np.flatnonzero((statuses != Status.DISCONTINUED) | (silence < history.calendar.periods_in(SILENT_MONTHS)))
    return likely[np.lexsort((-history.items["units"][-1, likely], silence[likely]))]


def _places(rows: NDArray[np.intp], size: int) -> NDArray[np.int32]:
    places = np.full(size + 1, UNKNOWN, np.int32)
    places[rows] = np.arange(len(rows))
    return places
