"""ForecastService."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from endcap.v1 import forecast_pb2 as pb
from endcap_services.api import fields
from endcap_services.api.base import ModelApi
from endcap_services.errors import InvalidArgumentError, NotFoundError
from endcap_services.predictors.arrays import Rows
from endcap_services.predictors.forecast.predictor import ANSWER, ForecastPredictor, pairs_of, source_of
from endcap_services.predictors.forecast.quantiles import LEVELS
from endcap_services.predictors.ids import UNKNOWN

MAX_QUANTILES = 20
#: Pairs in a batch with quantiles, so that its reply fits in a message; and with drivers, so that it is quick.
MAX_WITH_QUANTILES, MAX_WITH_DRIVERS = 2_000, 100
#: Pairs that are not precomputed take about 18 seconds a million, and a total cannot be abandoned halfway.
MAX_IN_TOTAL = 2_000_000
STREAM_PART = 1_000

_Selection = pb.StreamForecastsRequest | pb.GetForecastTotalRequest
_Detailed = (
    pb.GetForecastRequest | pb.BatchGetForecastsRequest | pb.StreamForecastsRequest | pb.GetLaunchForecastRequest
)


class _Asked(NamedTuple):
    """What a request wants to know of each pair."""

    horizon: int
    levels: Sequence[float]
    drivers: bool


class Api(ModelApi[ForecastPredictor]):
    """The proto's enums are the predictor's plus one, as their zero means unspecified."""

    service = pb.DESCRIPTOR.services_by_name["ForecastService"]
    predictor_type = ForecastPredictor
    train_arguments = "--sales FILE"

    def get_forecast(self, request: pb.GetForecastRequest) -> pb.GetForecastResponse:
        shop_id = fields.required_id("shop_id", request.shop_id)
        item_id = fields.required_id("item_id", request.item_id)
        asked, predictor = self._asked(request), self.predictor
        shop, item = predictor.shops.row(shop_id), predictor.items.row(item_id)
        if UNKNOWN in (shop, item) and not request.allow_fallback:
            raise _unknown("shop_id", shop_id) if shop == UNKNOWN else _unknown("item_id", item_id)
        answer = predictor.forecast_one(shop, item, asked.horizon)
        units, lower, upper, segment, status, probability = answer
        reply: Any = pb.GetForecastResponse()
        reply.period_start, reply.period_end = predictor.periods[asked.horizon]
        reply.units, reply.lower, reply.upper, reply.sale_probability = units, lower, upper, probability
        reply.segment, reply.status, reply.source = segment + 1, status + 1, source_of(shop, item)
        if asked.levels or asked.drivers:
            self._add_details([reply], np.array([answer], ANSWER), np.array([shop]), np.array([item]), asked)
        return reply  # type: ignore[no-any-return]

    def batch_get_forecasts(self, request: pb.BatchGetForecastsRequest) -> pb.BatchGetForecastsResponse:
        asked = self._asked(request)
        most = MAX_WITH_DRIVERS if asked.drivers else MAX_WITH_QUANTILES if asked.levels else fields.MAX_BATCH
        fields.check_length("pairs", request.pairs, most)
        pairs = list(request.pairs)
        shop_ids = fields.id_column("pairs[{}].shop_id", [pair.shop_id for pair in pairs])
        item_ids = fields.id_column("pairs[{}].item_id", [pair.item_id for pair in pairs])
        shops, items = self.predictor.shops.rows(shop_ids), self.predictor.items.rows(item_ids)
        for field, ids, rows in (("shop_id", shop_ids, shops), ("item_id", item_ids, items)):
            if not request.allow_fallback and rows[place := rows.argmin()] == UNKNOWN:
                raise _unknown(f"pairs[{place}].{field}", ids[place])
        reply = pb.BatchGetForecastsResponse()
        self._fill(reply, (shop_ids, item_ids), shops, items, asked)
        return reply

    def stream_forecasts(self, request: pb.StreamForecastsRequest) -> Iterator[pb.StreamForecastsResponse]:
        asked, predictor = self._asked(request), self.predictor
        assortment = predictor.assortment(*self._selection(request), not_launched=request.include_not_launched)
        for shops, items in pairs_of(*assortment, MAX_WITH_DRIVERS if asked.drivers else STREAM_PART):
            reply = pb.StreamForecastsResponse()
            self._fill(reply, (predictor.shops.at(shops), predictor.items.at(items)), shops, items, asked)
            yield reply

    def get_forecast_total(self, request: pb.GetForecastTotalRequest) -> pb.GetForecastTotalResponse:
        shops, items = self.predictor.assortment(*self._selection(request))
        horizon = self._horizon(request.horizon)
        if (pairs := len(shops) * len(items)) > MAX_IN_TOTAL:
            problem = f"this total covers {pairs:,} pairs, and the limit is {MAX_IN_TOTAL:,}; ask by shop and category"
            raise InvalidArgumentError("category" if request.shop_id else "shop_id", problem)
        units = self.predictor.total(shops, items, horizon)
        reply = pb.GetForecastTotalResponse(units=units, shops=len(shops), items=len(items), source="model")
        reply.period_start, reply.period_end = self.predictor.periods[horizon]
        return reply

    def get_launch_forecast(self, request: pb.GetLaunchForecastRequest) -> pb.GetLaunchForecastResponse:
        name = fields.text("name", request.name, required=True)
        asked, predictor, shop = self._asked(request), self.predictor, self._shop(request.shop_id)
        if asked.drivers and shop is None:
            raise InvalidArgumentError("shop_id", "is required for drivers")
        described = predictor.describe(name, self._category(request.category))
        category, relatives = described["category"][0], described["relatives"][0]
        reply = pb.GetLaunchForecastResponse(
            category="" if category == UNKNOWN else predictor.categories[category],
            relative_item_ids=predictor.items.at(relatives[relatives != UNKNOWN]),
        )
        shops = predictor.open_shops if shop is None else np.array([shop])
        ids = predictor.shops.at(shops), [""] * len(shops)
        self._fill(reply, ids, shops, np.zeros_like(shops), asked, described)
        return reply

    def sample_request(self, method: str, rng: random.Random, size: int = 0) -> Message:
        predictor = self.predictor
        # A model of a business that has shut has no assortment, and still has to load.
        shops, items = (rows if len(rows) else np.zeros(1, int) for rows in predictor.assortment(None, None))

        def pair() -> dict[str, Any]:
            return {"shop_id": predictor.shops[rng.choice(shops)], "item_id": predictor.items[rng.choice(items)]}

        match method:
            case "BatchGetForecasts":
                return pb.BatchGetForecastsRequest(pairs=[pb.ShopItem(**pair()) for _ in range(size or 1000)])
            case "StreamForecasts":
                return pb.StreamForecastsRequest(shop_id=pair()["shop_id"])
            case "GetForecastTotal":
                return pb.GetForecastTotalRequest(shop_id=pair()["shop_id"])
            case "GetLaunchForecast":
                name = f"{predictor.names[rng.choice(items)]} {rng.randrange(2, 10)}"
                return pb.GetLaunchForecastRequest(name=name, shop_id=pair()["shop_id"])
        return pb.GetForecastRequest(**pair())

    def _horizon(self, horizon: int) -> int:
        return fields.count("horizon", horizon, default=1, most=len(self.predictor.periods))

    def _asked(self, request: _Detailed) -> _Asked:
        if levels := request.quantile_levels:
            fields.check_length("quantile_levels", levels, MAX_QUANTILES)
            for place, level in enumerate(levels):
                if not LEVELS[0] <= level <= LEVELS[-1]:
                    problem = f"must be from {LEVELS[0]} to {LEVELS[-1]}, not {level}"
                    raise InvalidArgumentError(f"quantile_levels[{place}]", problem)
        return _Asked(self._horizon(request.horizon), levels, request.with_drivers)

    def _selection(self, request: _Selection) -> tuple[int | None, int | None]:
        shop, category = self._shop(request.shop_id), self._category(request.category)
        if shop is None and category is None:
            raise InvalidArgumentError("shop_id", "is required, unless there is a category")
        return shop, category

    def _shop(self, given: str) -> int | None:
        if not (shop_id := fields.optional_id("shop_id", given)):
            return None
        if (row := self.predictor.shops.row(shop_id)) == UNKNOWN:
            raise _unknown("shop_id", shop_id)
        return row

    def _category(self, given: str) -> int | None:
        if not (category := fields.text("category", given)):
            return None
        if (row := self.predictor.category_row(category)) == UNKNOWN:
            raise _unknown("category", category[:200])
        return row

    def _fill(
        self,
        reply: Any,
        ids: tuple[list[str], list[str]],
        shops: Rows,
        items: Rows,
        asked: _Asked,
        described: NDArray[Any] | None = None,
    ) -> None:
        """Give `reply` its period, and a Forecast for each pair."""
        reply.period_start, reply.period_end = self.predictor.periods[asked.horizon]
        forecasts, add = self.predictor.forecast(shops, items, asked.horizon, described), reply.forecasts.add
        for shop_id, item_id, source, (units, lower, upper, segment, status, probability) in zip(
            *ids, map(source_of, shops.tolist(), items.tolist()), forecasts.tolist(), strict=True
        ):
            one = add()  # Setting fields costs half as much as passing them as keywords.
            one.shop_id, one.item_id, one.source = shop_id, item_id, source
            one.units, one.lower, one.upper, one.sale_probability = units, lower, upper, probability
            one.segment, one.status = segment + 1, status + 1
        self._add_details(reply.forecasts, forecasts, shops, items, asked, described)

    def _add_details(
        self,
        messages: Sequence[pb.Forecast | pb.GetForecastResponse],
        forecasts: NDArray[Any],
        shops: Rows,
        items: Rows,
        asked: _Asked,
        described: NDArray[Any] | None = None,
    ) -> None:
        for level in asked.levels:
            quantiles = self.predictor.model.quantile(level, forecasts, asked.horizon)
            for message, units in zip(messages, quantiles.tolist(), strict=True):
                quantile = message.quantiles.add()
                quantile.level, quantile.units = level, units
        for message, shop, item in zip(messages, shops, items, strict=True) if asked.drivers else ():
            drivers = self.predictor.drivers(shop, item, asked.horizon, message.units, described)
            for feature, group, value, units in drivers:
                message.drivers.add(
                    feature=feature, group=group, value=None if math.isnan(value) else value, units=units
                )


def _unknown(field: str, value: str) -> NotFoundError:
    return NotFoundError(f"{field}: the model does not know {value!r}")
