"""VisitService."""

import random
import re
from zlib import crc32

from google.protobuf.message import Message

from endcap.v1 import visits_pb2 as pb
from endcap_services.api import fields
from endcap_services.api.base import ModelApi, Wanted
from endcap_services.errors import InvalidArgumentError
from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ranking import top_rows
from endcap_services.predictors.visits.places import MAX_PLACES, SOURCE_NAMES, category_key
from endcap_services.predictors.visits.predictor import BASE_RATE, VisitPredictor

MAX_CATEGORIES = 100
#: Rankings are cached at this length and at MAX_PLACES. Nearly every caller stops within the shorter.
_SHORT_RANKING = 64


class Api(ModelApi[VisitPredictor]):
    service = pb.DESCRIPTOR.services_by_name["VisitService"]
    predictor_type = VisitPredictor
    train_arguments = "--reviews FILE"

    def predict_visit(self, request: pb.PredictVisitRequest) -> pb.PredictVisitResponse:
        probabilities, sources = self.predictor.visits(*_one_pair(request), request.base_rate or BASE_RATE)
        probability = probabilities.item()
        return pb.PredictVisitResponse(probability=probability, will_visit=probability > 0.5, source=sources.item())

    def batch_predict_visits(self, request: pb.BatchPredictVisitsRequest) -> pb.BatchPredictVisitsResponse:
        fields.check_length("pairs", request.pairs, fields.MAX_BATCH)
        pairs = request.pairs[:]
        user_ids = fields.id_column("pairs[{}].user_id", [pair.user_id for pair in pairs])
        business_ids = fields.id_column("pairs[{}].business_id", [pair.business_id for pair in pairs])
        probabilities, sources = self.predictor.visits(user_ids, business_ids, request.base_rate or BASE_RATE)
        reply = pb.BatchPredictVisitsResponse()
        add = reply.predictions.add
        for probability, source in zip(probabilities.tolist(), sources.tolist(), strict=True):
            add(probability=probability, will_visit=probability > 0.5, source=source)
        return reply

    def recommend_businesses(self, request: pb.RecommendBusinessesRequest) -> pb.RecommendBusinessesResponse:
        predictor = self.predictor
        recent = fields.id_list("recent_business_ids", request.recent_business_ids, fields.MAX_CART, least=0)
        user_id = (fields.optional_id if recent else fields.required_id)("user_id", request.user_id)
        fields.check_length("categories", request.categories, MAX_CATEGORIES, least=0)
        names = [fields.text(f"categories[{n}]", name, required=True) for n, name in enumerate(request.categories)]
        categories = sorted(set(map(category_key, names)))
        reply = pb.RecommendBusinessesResponse(
            unknown_business_ids=[text for text in recent if predictor.businesses.row(text) == UNKNOWN],
            unknown_categories=[name for name in names if predictor.category_row(name) == UNKNOWN],
        )
        query = f"{crc32(ascii([user_id, recent, categories]).encode()):08x}"
        start = _page_start(request.page_token, query)
        end = start + fields.count("page_size", request.page_size, default=10)

        length = _SHORT_RANKING if end < _SHORT_RANKING else MAX_PLACES
        # Every unknown user has the same answer, and so shares one cache entry.
        user_id = user_id if predictor.users.row(user_id) != UNKNOWN else ""
        key = "places", user_id, recent, categories, length
        wanted = Wanted(key, lambda: predictor.places(user_id, length, recent, categories), user_id)
        (ranking,) = self.resources.rankings.fetch([wanted])
        rows, scores, reasons = ranking.take(slice(start, end))
        for business_id, score, reason in zip(
            predictor.businesses.at(rows), scores.tolist(), reasons.tolist(), strict=True
        ):
            reply.businesses.add(business_id=business_id, score=score, source=SOURCE_NAMES[reason])
        reply.source = SOURCE_NAMES[ranking.reasons[0]] if len(ranking.rows) else ""
        reply.next_page_token = f"{query}{end}" if end < len(ranking.rows) else ""
        return reply

    def predict_rating(self, request: pb.PredictRatingRequest) -> pb.PredictRatingResponse:
        ratings, sources = self.predictor.ratings(*_one_pair(request))
        return pb.PredictRatingResponse(rating=ratings.item(), source=sources.item())

    def predict_categories(self, request: pb.PredictCategoriesRequest) -> pb.PredictCategoriesResponse:
        user_id = fields.optional_id("user_id", request.user_id)
        text = fields.text("text", request.text, required=not user_id)
        count = fields.count("max_results", request.max_results, default=3)
        (probabilities,), sources = self.predictor.categories([text], [user_id])
        best = top_rows(probabilities, count).tolist()
        reply = pb.PredictCategoriesResponse(source=sources.item())
        for column, name in zip(best, self.predictor.category_names(best), strict=True):
            reply.categories.add(category=name, probability=probabilities[column])
        return reply

    def people(self) -> IdIndex:
        return self.predictor.users

    def sample_request(self, method: str, rng: random.Random, size: int = 0) -> Message:
        def user() -> str:
            return self.predictor.users[rng.randrange(len(self.predictor.users))]

        def business() -> str:
            return self.predictor.businesses[rng.randrange(len(self.predictor.businesses))]

        match method:
            case "PredictVisit":
                return pb.PredictVisitRequest(user_id=user(), business_id=business())
            case "BatchPredictVisits":
                pairs = [pb.VisitPair(user_id=user(), business_id=business()) for _ in range(size or 100)]
                return pb.BatchPredictVisitsRequest(pairs=pairs)
            case "RecommendBusinesses":
                return pb.RecommendBusinessesRequest(user_id=user())
            case "PredictRating":
                return pb.PredictRatingRequest(user_id=user(), business_id=business())
            case _:
                return pb.PredictCategoriesRequest(text="Friendly staff and good coffee.", user_id=user())


def _one_pair(request: pb.PredictVisitRequest | pb.PredictRatingRequest) -> tuple[list[str], list[str]]:
    return [fields.required_id("user_id", request.user_id)], [fields.required_id("business_id", request.business_id)]


def _page_start(token: str, query: str) -> int:
    """A token is the query's checksum and a position. It names no version, so paging goes on across a promotion."""
    if not token:
        return 0
    if not token.startswith(query) or not re.fullmatch("[0-9]{1,4}", position := token.removeprefix(query)):
        raise InvalidArgumentError("page_token", "is not from a reply about the same user, visits and categories")
    return int(position)
