"""One item in one shop: its past year, its forecast, and what drives that."""

from collections import defaultdict
from dataclasses import replace
from datetime import date
from typing import Any, cast

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from endcap.v1 import forecast_pb2 as pb
from endcap_services.api.forecast import Api
from endcap_services.console.asking import Choice, Question, find
from endcap_services.console.families.forecast.backtests import period_name, spaced
from endcap_services.errors import ArtifactError, NotFoundError, UnavailableError
from endcap_services.pages.charts import BAND, BLUE, GREY, ORANGE, Bar, Series, bars, chart
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.forecast.periods import Calendar
from endcap_services.predictors.forecast.snapshot import cross_key
from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ragged import Ragged, Texts

#: The arrays that only the console reads. Early versions have none but the ids.
_ARRAYS = ("recent_", "shop_names_", "shop_ids", "item_ids")
_WARNINGS = {
    pb.SALE_STATUS_NOT_LAUNCHED: "This item has never sold. The forecast is of its launch.",
    pb.SALE_STATUS_DISCONTINUED: "This item has stopped selling everywhere. The forecast is for if it were on sale.",
    pb.SALE_STATUS_SHOP_CLOSED: "This shop is not trading. The forecast is for if it were open.",
}
_GROUPS = {
    "pair": "Its sales in this shop",
    "item": "Its sales in all shops",
    "shop": "The shop",
    "category": "Its category",
    "crosses": "How it suits this shop",
    "calendar": "The time of year",
    "first words": "Its product line",
    "relatives": "Items like it",
    "prices and plans": "Price and promotion",
}


def form(question: Question) -> dict[str, Any]:
    predictor, query = cast(Api, question.api).predictor, question.field("q")
    arrays = _stored_arrays(question, question.api.version)
    names = Texts(arrays, "shop_names") if "shop_names_values" in arrays else None
    shops = [Choice(predictor.shops[row], names[row] if names else "") for row in range(len(predictor.shops))]

    def item(row: int) -> Choice:
        return Choice(predictor.items[row], predictor.names[row])

    # The best sellers of the latest period come first, and the last row stands for an unknown item.
    latest = predictor.model.snapshot.tables["items"]["item_lag_1"][: len(predictor.items)]
    ranked = np.argsort(-np.nan_to_num(latest), kind="stable").tolist()
    matches = find(query, map(item, ranked), None if (row := predictor.items.row(query)) == UNKNOWN else item(row))
    return {
        "shops": sorted(shops, key=lambda shop: (len(shop.id), shop.id)),
        "shop_id": question.field("shop_id") or shops[next(iter(predictor.open_shops), 0)].id,
        "matches": matches,
        "item_id": question.chosen_item(matches),
    }


def answer(question: Question, shop_id: str, item_id: str) -> dict[str, Any]:
    predictor, pair = cast(Api, question.api).predictor, {"shop_id": shop_id, "item_id": item_id}
    first = question.ask("GetForecast", **pair, with_drivers=True)
    # In an experiment the version depends on the request, and one plot must not mix two.
    later = (
        question.ask("GetForecast", **pair, horizon=horizon, model_version=first.model_version)
        for horizon in list(predictor.periods)[1:]
    )
    replies, sold = [first, *later], _sold(_stored_arrays(question, first.model_version), shop_id, item_id)
    calendar = Calendar(predictor.calendar.unit, date.fromisoformat(first.period_start))
    return {
        "reply": first,
        "name": "" if (row := predictor.items.row(item_id)) == UNKNOWN else predictor.names[row],
        "unit": calendar.unit,
        "periods": [(period_name(calendar.start(n), calendar.unit), reply) for n, reply in enumerate(replies)],
        "warning": _WARNINGS.get(first.status, ""),
        "has_history": bool(sold),
        "plot": _plot(calendar, sold, replies),
        "drivers": _drivers(first),
        "clip": predictor.model.ensemble.clip,
    }


def _drivers(reply: pb.GetForecastResponse) -> Markup:
    """The main features, added up by group: their own names would mean little to a merchandiser."""
    start, *main, rest = reply.drivers
    groups: defaultdict[str, float] = defaultdict(float)
    for driver in main:
        groups[_GROUPS[driver.group]] += driver.units
    moves = (Bar(group, units, BLUE if units > 0 else ORANGE) for group, units in groups.items())
    return bars(
        [Bar("Starting point", start.units, GREY), *moves, Bar("All else", rest.units, GREY)], "{:+,.2f}".format
    )


def _stored_arrays(question: Question, number: str) -> dict[str, NDArray[Any]]:
    """None of them while the database is down: the forecast itself does not need it."""
    registry = question.visit.registry
    try:
        version = registry.get("forecast", number)
        wanted = {file: checksum for file, checksum in version.manifest.checksums.items() if file.startswith(_ARRAYS)}
        return Artifact.load(
            registry.stores.model_folder(version.tag), replace(version.manifest, checksums=wanted)
        ).arrays
    except (UnavailableError, NotFoundError, ArtifactError):
        return {}


def _sold(arrays: dict[str, NDArray[Any]], shop_id: str, item_id: str) -> list[float]:
    """The units of each period up to the forecast's first."""
    if "recent_keys_values" not in arrays:
        return []
    key = cross_key(IdIndex(arrays["item_ids"]).rows([item_id]), IdIndex(arrays["shop_ids"]).row(shop_id))[0]
    keys, units = Ragged(arrays, "recent_keys"), Ragged(arrays, "recent_sold")
    return [float(units[period][keys[period] == key].sum()) for period in range(len(keys))]


def _plot(calendar: Calendar, sold: list[float], replies: list[pb.GetForecastResponse]) -> Markup:
    """Period 0 is the first that is forecast."""
    ahead = list(enumerate(replies))
    outline = [(x, reply.upper) for x, reply in ahead] + [(x, reply.lower) for x, reply in reversed(ahead)]
    series = [
        Series("Sold", GREY, list(enumerate(sold, -len(sold))), dotted=True),
        Series("Forecast", BLUE, [(x, reply.units) for x, reply in ahead], dotted=True),
        Series("Likely range, 8 times in 10", BAND, outline),
    ]
    labels = {float(x): period_name(calendar.start(x), calendar.unit) for x in range(-len(sold), len(replies))}
    return chart("", f"Units a {calendar.unit}", series, x_labels=spaced(labels), width=460)
