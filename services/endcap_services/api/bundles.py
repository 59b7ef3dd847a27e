"""BundleService."""

import random

from google.protobuf.message import Message

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api import fields
from endcap_services.api.base import ModelApi
from endcap_services.errors import NotFoundError
from endcap_services.predictors.bundles import BundlePredictor
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.predictors.ranking import Ranking


class Api(ModelApi[BundlePredictor]):
    service = pb.DESCRIPTOR.services_by_name["BundleService"]
    predictor_type = BundlePredictor
    train_arguments = "--transactions FILE"

    def get_bundle(self, request: pb.GetBundleRequest) -> pb.GetBundleResponse:
        item_id = fields.required_id("item_id", request.item_id)
        size = fields.count("size", request.size, default=self.predictor.bundle_size)
        item = self.predictor.items.row(item_id)
        if item == UNKNOWN:
            raise NotFoundError(f"item_id: {item_id!r} is not a product that this model knows")
        return pb.GetBundleResponse(items=self._describe(self.predictor.bundle(item), size), source="model")

    def complete_cart(self, request: pb.CompleteCartRequest) -> pb.CompleteCartResponse:
        item_ids = fields.id_list("item_ids", request.item_ids, fields.MAX_CART)
        customer = self.predictor.customers.row(fields.optional_id("customer_id", request.customer_id))
        size = fields.count("size", request.size, default=10)
        rows = {item_id: self.predictor.items.row(item_id) for item_id in item_ids}
        cart = sorted(set(rows.values()) - {UNKNOWN})
        ranking = self.resources.rankings.fetch(
            ("cart", cart, customer), lambda: self.predictor.complete_cart(cart, customer)
        )
        return pb.CompleteCartResponse(
            items=self._describe(ranking, size),
            source="model" if cart else "popularity",
            unknown_item_ids=[item_id for item_id, row in rows.items() if row == UNKNOWN],
        )

    def sample_request(self, method: str, rng: random.Random) -> Message:
        items = self.predictor.items
        item_ids = [items[rng.randrange(len(items))] for _ in range(3)]
        if method == "GetBundle":
            return pb.GetBundleRequest(item_id=item_ids[0])
        return pb.CompleteCartRequest(item_ids=item_ids)

    def _describe(self, ranking: Ranking, size: int) -> list[pb.RecommendedItem]:
        return [
            pb.RecommendedItem(item_id=self.predictor.items[row], name=self.predictor.names[row], score=score)
            for row, score in zip(ranking.rows[:size].tolist(), ranking.scores[:size].tolist(), strict=True)
        ]
