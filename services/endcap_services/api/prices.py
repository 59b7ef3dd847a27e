"""PriceService."""

import random
from collections.abc import Iterator, Sequence
from datetime import date

from google.protobuf.message import Message

from endcap.v1 import prices_pb2 as pb
from endcap_services.api import fields
from endcap_services.api.base import ModelApi
from endcap_services.predictors.prices import PricePredictor

MAX_BATCH = 1000
SIMILAR_PRODUCTS = 5


class Api(ModelApi[PricePredictor]):
    service = pb.DESCRIPTOR.services_by_name["PriceService"]
    predictor_type = PricePredictor
    train_arguments = "--transactions FILE"

    def predict_price(self, request: pb.PredictPriceRequest) -> pb.PredictPriceResponse:
        return next(self._replies([_question(request)]))

    def batch_predict_prices(self, request: pb.BatchPredictPricesRequest) -> pb.BatchPredictPricesResponse:
        questions = fields.each("requests", request.requests, _question, MAX_BATCH)
        return pb.BatchPredictPricesResponse(responses=self._replies(questions))

    def sample_request(self, method: str, rng: random.Random, size: int = 0) -> Message:
        names = self.predictor.names

        def product() -> pb.PredictPriceRequest:
            return pb.PredictPriceRequest(description=names[rng.randrange(len(names))][:200])

        return (
            product()
            if method == "PredictPrice"
            else pb.BatchPredictPricesRequest(requests=[product() for _ in range(size or 20)])
        )

    def _replies(self, questions: Sequence[tuple[str, date | None]]) -> Iterator[pb.PredictPriceResponse]:
        predictor = self.predictor
        prices, sources, neighbours, their_prices = predictor.predict(*zip(*questions, strict=True))
        money = f"{{:.{predictor.decimals}f}}".format
        closest = (array[:, :SIMILAR_PRODUCTS].tolist() for array in (*neighbours, their_prices))
        for (low, price, high), source, *similar in zip(prices.tolist(), sources.tolist(), *closest, strict=True):
            reply = pb.PredictPriceResponse(price=money(price), low=money(low), high=money(high), source=source)
            for row, similarity, usual in zip(*similar, strict=True):
                if similarity > 0:
                    reply.similar_products.add(
                        item_id=predictor.items[row],
                        description=predictor.names[row],
                        price=money(usual),
                        similarity=min(similarity, 1),
                    )
            yield reply


def _question(request: pb.PredictPriceRequest) -> tuple[str, date | None]:
    return fields.text("description", request.description, required=True), fields.optional_date("date", request.date)
