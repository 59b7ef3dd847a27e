"""The RPCs of BundleService."""

import random
from collections.abc import Callable, Sequence
from copy import copy
from hashlib import blake2b
from typing import Any, NamedTuple

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer
from google.protobuf.message import Message

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api import fields
from endcap_services.api.base import ModelApi, Resources
from endcap_services.api.bundles.filters import NO_FILTER, Filter
from endcap_services.api.bundles.memo import Memo
from endcap_services.api.bundles.offers import Offers, Plan, carry_out
from endcap_services.api.bundles.pricing import USUAL_TERMS, Terms
from endcap_services.api.bundles.products import Products
from endcap_services.api.bundles.replies import add_bundle, add_items
from endcap_services.api.bundles.shelf import Shelf
from endcap_services.errors import InvalidArgumentError, NotFoundError
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.bundles import BundlePredictor
from endcap_services.predictors.ids import UNKNOWN, IdIndex

MAX_BATCH = 1000
DEFAULT_SIZE = 10
SAMPLE_BATCH = 20


class _Question(NamedTuple):
    """A personal request that has been checked."""

    plan: Plan
    shelf: Shelf
    unknown_item_ids: list[str]


class Api(ModelApi[BundlePredictor]):
    service = pb.DESCRIPTOR.services_by_name["BundleService"]
    predictor_type = BundlePredictor
    train_arguments = "--transactions FILE"

    def __init__(self, artifact: Artifact, version: str, data_end_date: str, resources: Resources) -> None:
        super().__init__(artifact, version, data_end_date, resources)
        self._products = Products(self.predictor)
        #: Parts of batches, serialized: by a digest of the catalogue's revision and the options, and by product.
        self._answers = Memo()

    def warm(self) -> None:
        self._products.at(self.resources.catalog())

    def people(self) -> IdIndex:
        return self.predictor.customers

    def revision(self) -> int:
        return self.resources.catalog().revision

    def offers(self, shop_id: str = "", wanted: pb.ItemFilter | None = None) -> Offers:
        shelf = Shelf(self._products, self.resources.catalog(), fields.optional_id("shop_id", shop_id))
        return Offers(shelf, NO_FILTER if wanted is None else Filter.parse(wanted, shelf), self.resources.rankings)

    def get_bundle(self, request: pb.GetBundleRequest) -> pb.GetBundleResponse:
        item_id = fields.required_id("item_id", request.item_id)
        reply = _bundler(self._offers_for(request), request)(item_id)
        _require_known(item_id, reply.source)
        return reply

    def batch_get_bundles(self, request: pb.BatchGetBundlesRequest) -> pb.BatchGetBundlesResponse:
        reply = pb.BatchGetBundlesResponse()
        self._fill_batch(request, reply.bundles, _bundler)
        return reply

    def list_similar_items(self, request: pb.ListSimilarItemsRequest) -> pb.ListSimilarItemsResponse:
        item_id = fields.required_id("item_id", request.item_id)
        reply = _substituter(self._offers_for(request), request)(item_id)
        _require_known(item_id, reply.source)
        return reply

    def batch_list_similar_items(self, request: pb.BatchListSimilarItemsRequest) -> pb.BatchListSimilarItemsResponse:
        reply = pb.BatchListSimilarItemsResponse()
        self._fill_batch(request, reply.responses, _substituter)
        return reply

    def complete_cart(self, request: pb.CompleteCartRequest) -> pb.CompleteCartResponse:
        reply = pb.CompleteCartResponse()
        self._fill_personal([self._cart(request)], [reply])
        return reply

    def batch_complete_carts(self, request: pb.BatchCompleteCartsRequest) -> pb.BatchCompleteCartsResponse:
        questions = fields.each("requests", request.requests, self._cart, MAX_BATCH)
        reply = pb.BatchCompleteCartsResponse()
        self._fill_personal(questions, [reply.responses.add() for _ in questions])
        return reply

    def predict_next_items(self, request: pb.PredictNextItemsRequest) -> pb.PredictNextItemsResponse:
        reply = pb.PredictNextItemsResponse()
        self._fill_personal([self._next_order(request)], [reply])
        return reply

    def batch_predict_next_items(self, request: pb.BatchPredictNextItemsRequest) -> pb.BatchPredictNextItemsResponse:
        questions = fields.each("requests", request.requests, self._next_order, MAX_BATCH)
        reply = pb.BatchPredictNextItemsResponse()
        self._fill_personal(questions, [reply.responses.add() for _ in questions])
        return reply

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

    def _offers_for(self, request: Any) -> Offers:
        return self.offers(request.shop_id, request.filter if request.HasField("filter") else None)

    def _fill_batch(
        self,
        request: pb.BatchGetBundlesRequest | pb.BatchListSimilarItemsRequest,
        replies: RepeatedCompositeFieldContainer[Any],
        answerer: Callable[[Offers, Any], Callable[[str], Message]],
    ) -> None:
        """Batches seldom repeat, so a server's cache misses them, but their products do."""
        item_ids, offers = fields.id_list("item_ids", request.item_ids, MAX_BATCH), self._offers_for(request)
        answer, options = answerer(offers, request), copy(request)
        options.ClearField("item_ids")
        scope = blake2b(options.SerializeToString(), digest_size=16)
        scope.update(f"{type(request).__name__} {offers.shelf.revision}".encode())
        digest, memo, add = scope.digest(), self._answers, replies.add
        for item_id in item_ids:
            if (encoded := memo.get((digest, item_id))) is None:
                encoded = answer(item_id).SerializeToString()
                memo.keep((digest, item_id), encoded)
            add().MergeFromString(encoded)

    def _cart(self, request: pb.CompleteCartRequest) -> _Question:
        return self._question(request, Offers.plan_cart, least=1)

    def _next_order(self, request: pb.PredictNextItemsRequest) -> _Question:
        if not request.item_ids and not request.customer_id.strip():
            raise InvalidArgumentError("item_ids", "is required where there is no customer_id")
        return self._question(request, Offers.plan_next_items, least=0)

    def _question(
        self,
        request: pb.CompleteCartRequest | pb.PredictNextItemsRequest,
        plan: Callable[[Offers, Sequence[int], int, int], Plan],
        least: int,
    ) -> _Question:
        item_ids = fields.id_list("item_ids", request.item_ids, fields.MAX_CART, least=least)
        customer = self.predictor.customers.row(fields.optional_id("customer_id", request.customer_id))
        offers, size = self._offers_for(request), fields.count("size", request.size, default=DEFAULT_SIZE)
        rows, unknown = list(map(offers.shelf.row, item_ids)), []
        if UNKNOWN in rows:
            unknown = list(dict.fromkeys(text for text, row in zip(item_ids, rows, strict=True) if row == UNKNOWN))
            rows = [row for row in rows if row != UNKNOWN]
        return _Question(plan(offers, rows, customer, size), offers.shelf, unknown)

    def _fill_personal(
        self, questions: Sequence[_Question], replies: Sequence[pb.CompleteCartResponse | pb.PredictNextItemsResponse]
    ) -> None:
        offers = carry_out([question.plan for question in questions], self.resources.rankings)
        for (_, shelf, unknown), (choices, source), reply in zip(questions, offers, replies, strict=True):
            add_items(reply.items, shelf, choices)
            reply.source = source
            if unknown:
                reply.unknown_item_ids.extend(unknown)


def _bundler(
    offers: Offers, request: pb.GetBundleRequest | pb.BatchGetBundlesRequest
) -> Callable[[str], pb.GetBundleResponse]:
    size = fields.count("size", request.size, default=0)
    terms = Terms.parse(request.pricing) if request.HasField("pricing") else USUAL_TERMS

    def answer(item_id: str) -> pb.GetBundleResponse:
        row, reply = offers.shelf.row(item_id), pb.GetBundleResponse()
        if row != UNKNOWN:
            choices, reply.source = offers.for_cart([row], UNKNOWN, size)
            add_bundle(reply, offers.shelf, row, choices, terms)
        else:
            reply.product.item_id = item_id
            choices, reply.source = offers.for_cart([], UNKNOWN, size) if request.allow_fallback else ([], "unknown")
            add_items(reply.items, offers.shelf, choices)
        return reply

    return answer


def _substituter(
    offers: Offers, request: pb.ListSimilarItemsRequest | pb.BatchListSimilarItemsRequest
) -> Callable[[str], pb.ListSimilarItemsResponse]:
    size = fields.count("size", request.size, default=DEFAULT_SIZE)

    def answer(item_id: str) -> pb.ListSimilarItemsResponse:
        rows, reply = [row] if (row := offers.shelf.row(item_id)) != UNKNOWN else [], pb.ListSimilarItemsResponse()
        choices, reply.source = offers.similar(rows, size) if rows or request.allow_fallback else ([], "unknown")
        add_items(reply.items, offers.shelf, choices)
        return reply

    return answer


def _require_known(item_id: str, source: str) -> None:
    if source == "unknown":
        raise NotFoundError(f"item_id: {item_id!r} is not a known product; set allow_fallback to get best sellers")
