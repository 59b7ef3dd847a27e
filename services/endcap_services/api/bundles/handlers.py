"""The RPCs of BundleService."""

import random
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from google.protobuf.message import Message

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api import fields
from endcap_services.api.base import ModelApi
from endcap_services.api.bundles.filters import NO_FILTER, Filter
from endcap_services.api.bundles.offers import Offer, Offers
from endcap_services.api.bundles.pricing import Terms
from endcap_services.api.bundles.replies import add_bundle, add_items
from endcap_services.api.bundles.shelf import Products, Shelf
from endcap_services.errors import InvalidArgumentError, NotFoundError
from endcap_services.predictors.bundles import BundlePredictor
from endcap_services.predictors.ids import UNKNOWN, IdIndex

MAX_BATCH = 1000
DEFAULT_SIZE = 10
SAMPLE_BATCH = 20


class Api(ModelApi[BundlePredictor]):
    service = pb.DESCRIPTOR.services_by_name["BundleService"]
    predictor_type = BundlePredictor
    train_arguments = "--transactions FILE"

    def people(self) -> IdIndex:
        return self.predictor.customers

    def revision(self) -> int:
        return self.resources.catalog().revision

    def offers(self, shop_id: str = "", wanted: pb.ItemFilter | None = None) -> Offers:
        shelf = Shelf(self._products, self.resources.catalog(), fields.optional_id("shop_id", shop_id))
        return Offers(shelf, NO_FILTER if wanted is None else Filter.parse(wanted, shelf), self.resources.rankings)

    def get_bundle(self, request: pb.GetBundleRequest) -> pb.GetBundleResponse:
        item_id, reply = fields.required_id("item_id", request.item_id), pb.GetBundleResponse()
        self._fill_bundles(request, [item_id], [reply])
        _require_known(item_id, reply.source)
        return reply

    def batch_get_bundles(self, request: pb.BatchGetBundlesRequest) -> pb.BatchGetBundlesResponse:
        item_ids, reply = fields.id_list("item_ids", request.item_ids, MAX_BATCH), pb.BatchGetBundlesResponse()
        self._fill_bundles(request, item_ids, [reply.bundles.add() for _ in item_ids])
        return reply

    def list_similar_items(self, request: pb.ListSimilarItemsRequest) -> pb.ListSimilarItemsResponse:
        item_id, reply = fields.required_id("item_id", request.item_id), pb.ListSimilarItemsResponse()
        self._fill_similar(request, [item_id], [reply])
        _require_known(item_id, reply.source)
        return reply

    def batch_list_similar_items(self, request: pb.BatchListSimilarItemsRequest) -> pb.BatchListSimilarItemsResponse:
        item_ids, reply = fields.id_list("item_ids", request.item_ids, MAX_BATCH), pb.BatchListSimilarItemsResponse()
        self._fill_similar(request, item_ids, [reply.responses.add() for _ in item_ids])
        return reply

    def complete_cart(self, request: pb.CompleteCartRequest) -> pb.CompleteCartResponse:
        fields.check_length("item_ids", request.item_ids, fields.MAX_CART)
        reply = pb.CompleteCartResponse()
        self._fill_personal(request, reply, Offers.for_cart)
        return reply

    def batch_complete_carts(self, request: pb.BatchCompleteCartsRequest) -> pb.BatchCompleteCartsResponse:
        responses = fields.each("requests", request.requests, self.complete_cart, MAX_BATCH)
        return pb.BatchCompleteCartsResponse(responses=responses)

    def predict_next_items(self, request: pb.PredictNextItemsRequest) -> pb.PredictNextItemsResponse:
        if not request.item_ids and not request.customer_id.strip():
            raise InvalidArgumentError("item_ids", "is required where there is no customer_id")
        reply = pb.PredictNextItemsResponse()
        self._fill_personal(request, reply, Offers.next_items)
        return reply

    def batch_predict_next_items(self, request: pb.BatchPredictNextItemsRequest) -> pb.BatchPredictNextItemsResponse:
        responses = fields.each("requests", request.requests, self.predict_next_items, MAX_BATCH)
        return pb.BatchPredictNextItemsResponse(responses=responses)

    def sample_request(self, method: str, rng: random.Random, size: int = 0) -> Message:
        items, customers = self.predictor.items, self.predictor.customers

        def item_ids(count: int) -> list[str]:
            return [items[rng.randrange(len(items))] for _ in range(count)]

        def visitor() -> dict[str, Any]:
            customer_id = customers[rng.randrange(len(customers))] if len(customers) else ""
            return {"item_ids": item_ids(rng.randint(1, 8)), "customer_id": customer_id}

        request_type: type[Message] = getattr(pb, f"{method}Request")
        content: dict[str, Any]
        match method:
            case "GetBundle" | "ListSimilarItems":
                content = {"item_id": item_ids(1)[0]}
            case "BatchGetBundles" | "BatchListSimilarItems":
                content = {"item_ids": item_ids(size or SAMPLE_BATCH)}
            case "CompleteCart" | "PredictNextItems":
                content = visitor()
            case _:
                content = {"requests": [visitor() for _ in range(size or SAMPLE_BATCH)]}
        return request_type(**content)

    @cached_property
    def _products(self) -> Products:
        return Products(self.predictor)

    def _offers_for(self, request: Any) -> Offers:
        return self.offers(request.shop_id, request.filter if request.HasField("filter") else None)

    def _fill_bundles(
        self,
        request: pb.GetBundleRequest | pb.BatchGetBundlesRequest,
        item_ids: Sequence[str],
        replies: Sequence[pb.GetBundleResponse],
    ) -> None:
        offers, size = self._offers_for(request), fields.count("size", request.size, default=0)
        terms = Terms.parse(request.pricing) if request.HasField("pricing") else Terms()
        for item_id, reply in zip(item_ids, replies, strict=True):
            row = offers.shelf.row(item_id)
            if row != UNKNOWN:
                choices, reply.source = offers.for_cart([row], UNKNOWN, size)
                add_bundle(reply, offers.shelf, row, choices, terms)
                continue
            reply.product.item_id = item_id
            choices, reply.source = offers.for_cart([], UNKNOWN, size) if request.allow_fallback else ([], "unknown")
            add_items(reply.items, offers.shelf, choices)

    def _fill_similar(
        self,
        request: pb.ListSimilarItemsRequest | pb.BatchListSimilarItemsRequest,
        item_ids: Sequence[str],
        replies: Sequence[pb.ListSimilarItemsResponse],
    ) -> None:
        offers, size = self._offers_for(request), fields.count("size", request.size, default=DEFAULT_SIZE)
        for item_id, reply in zip(item_ids, replies, strict=True):
            rows = [row] if (row := offers.shelf.row(item_id)) != UNKNOWN else []
            choices, reply.source = offers.similar(rows, size) if rows or request.allow_fallback else ([], "unknown")
            add_items(reply.items, offers.shelf, choices)

    def _fill_personal(
        self,
        request: pb.CompleteCartRequest | pb.PredictNextItemsRequest,
        reply: pb.CompleteCartResponse | pb.PredictNextItemsResponse,
        choose: Callable[[Offers, Sequence[int], int, int], Offer],
    ) -> None:
        item_ids = fields.id_list("item_ids", request.item_ids, fields.MAX_CART, least=0)
        customer = self.predictor.customers.row(fields.optional_id("customer_id", request.customer_id))
        offers, size = self._offers_for(request), fields.count("size", request.size, default=DEFAULT_SIZE)
        rows = {item_id: offers.shelf.row(item_id) for item_id in item_ids}
        choices, reply.source = choose(offers, [rows[i] for i in item_ids if rows[i] != UNKNOWN], customer, size)
        add_items(reply.items, offers.shelf, choices)
        reply.unknown_item_ids.extend(item_id for item_id, row in rows.items() if row == UNKNOWN)


def _require_known(item_id: str, source: str) -> None:
    if source == "unknown":
        raise NotFoundError(f"item_id: {item_id!r} is not a known product; set allow_fallback to get best sellers")
