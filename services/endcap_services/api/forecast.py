"""ForecastService."""

import random

from google.protobuf.message import Message

from endcap.v1 import forecast_pb2 as pb
from endcap_services.api import fields
from endcap_services.api.base import ModelApi
from endcap_services.predictors.forecast import ForecastPredictor


class Api(ModelApi[ForecastPredictor]):
    service = pb.DESCRIPTOR.services_by_name["ForecastService"]
    predictor_type = ForecastPredictor
    train_arguments = "--sales FILE"

    def get_forecast(self, request: pb.GetForecastRequest) -> pb.GetForecastResponse:
        shop_id = fields.required_id("shop_id", request.shop_id)
        item_id = fields.required_id("item_id", request.item_id)
        units, sources = self.predictor.predict([shop_id], [item_id])
        return pb.GetForecastResponse(units=units[0], source=sources[0], period_start=self.predictor.period_start)

    def sample_request(self, method: str, rng: random.Random) -> Message:
        shops, items = self.predictor.shops, self.predictor.items
        return pb.GetForecastRequest(shop_id=shops[rng.randrange(len(shops))], item_id=items[rng.randrange(len(items))])
