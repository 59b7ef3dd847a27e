"""VisitService's handlers, on the demo model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from redis import Redis

from endcap.v1 import visits_pb2 as pb
from endcap_services.errors import InvalidArgumentError
from endcap_training.data.synthetic.reviews import KINDS, WORDS, kind_of
from tests.support.servers import serving
from tests.visits.logs import number

BUSINESSES = [f"B{n}" for n in range(200)]


def visit(api, user, business, **fields):
    return api.predict_visit(pb.PredictVisitRequest(user_id=user, business_id=business, **fields))


def places(api, **fields):
    return api.recommend_businesses(pb.RecommendBusinessesRequest(**fields))


def ids(reply):
    return [place.business_id for place in reply.businesses]


def test_a_batch_gives_the_answers_of_single_calls(api):
    pairs = [(user, business) for user in ("U0", "U77", "nobody") for business in [*BUSINESSES[::2], "nowhere"]]
    request = pb.BatchPredictVisitsRequest(pairs=[{"user_id": u, "business_id": b} for u, b in pairs], base_rate=0.3)
    for pair, answer in zip(pairs, api.batch_predict_visits(request).predictions, strict=True):
        single = visit(api, *pair, base_rate=0.3)
        assert (answer.probability, answer.source) == (single.probability, single.source)
        assert answer.will_visit == single.will_visit == (answer.probability > 0.5)


def test_a_base_rate_scales_the_odds(api):
    even, rare = (visit(api, "U0", "B16", base_rate=rate).probability for rate in (0, 0.01))
    assert rare / (1 - rare) == pytest.approx(even / (1 - even) / 99, rel=1e-4)


@pytest.mark.parametrize(
    ("user", "business", "visit_source", "rating_source"),
    [
        ("nobody", "B1", "business_popularity", "business_only"),
        ("U1", "nowhere", "user_activity", "user_only"),
        ("nobody", "nowhere", "base_rate", "overall_average"),
    ],
)
def test_unknown_ids_get_a_named_and_modest_fallback(api, user, business, visit_source, rating_source):
    answer = visit(api, user, business)
    assert answer.source == visit_source
    assert 0.2 < answer.probability < 0.8
    rating = api.predict_rating(pb.PredictRatingRequest(user_id=user, business_id=business))
    assert rating.source == rating_source
    assert 1.5 < rating.rating < 4.9


def test_two_unknown_ids_get_the_base_rate(api):
    assert visit(api, "nobody", "nowhere", base_rate=0.2).probability == pytest.approx(0.2)
    assert not visit(api, "nobody", "nowhere").will_visit


def test_ratings_stay_in_the_scale_and_know_a_favourite_kind(api):
    pairs = [(user, business) for user in range(320) for business in range(user % 8, 200, 8)]
    ratings = api.predictor.ratings([f"U{u}" for u, _ in pairs], [f"B{b}" for _, b in pairs]).ratings
    favourite = np.array([kind_of(user) == kind_of(business) for user, business in pairs])
    assert 1 <= ratings.min() < ratings.max() <= 5
    assert ratings[favourite].mean() - ratings[~favourite].mean() > 0.6


@given(
    user=st.sampled_from(["U0", "U201", "nobody"]),
    recent=st.lists(st.sampled_from(BUSINESSES), max_size=3),
    kinds=st.lists(st.sampled_from(KINDS), max_size=2),
    size=st.integers(30, 100),
)
def test_pages_hold_each_unvisited_place_of_the_categories_once(api, visited, user, recent, kinds, size):
    found, token = [], ""
    while token or not found:
        page = places(api, user_id=user, recent_business_ids=recent, categories=kinds, page_size=size, page_token=token)
        found, token = [*found, *page.businesses], page.next_page_token
        assert len(page.businesses) == size or not token
    wanted = {b for b in BUSINESSES if not kinds or kind_of(number(b)) in kinds} - visited.get(user, set()) - {*recent}
    assert sorted(place.business_id for place in found) == sorted(wanted)
    scores = [place.score for place in found]
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] <= scores[0] <= 1


def test_recent_visits_give_a_new_user_a_personal_answer(api):
    stranger = places(api, user_id="nobody")
    assert (stranger.source, len(stranger.businesses)) == ("popularity", 10)
    reply = places(api, recent_business_ids=["B3", "nowhere", "B11"])
    assert (reply.source, reply.unknown_business_ids) == ("model", ["nowhere"])
    assert {number(business) % 8 for business in ids(reply)} == {3}


def test_recent_visits_move_a_returning_user(api):
    before = places(api, user_id="U0")
    after = places(api, user_id="U0", recent_business_ids=BUSINESSES[3:120:8], page_size=20)
    assert {number(business) % 8 for business in ids(before)} == {0}
    assert {number(business) % 8 for business in ids(after)} == {0, 3}


def test_category_filters_ignore_case_and_name_what_they_do_not_know(api):
    reply = places(api, user_id="U0", categories=[" cafe ", "Zoo"])
    assert (ids(reply), reply.unknown_categories) == (ids(places(api, user_id="U0", categories=["Cafe"])), ["Zoo"])
    assert not places(api, user_id="U0", categories=["Zoo"]).businesses


def test_a_category_comes_from_the_text_and_names_its_evidence(api):
    def best(**fields):
        reply = api.predict_categories(pb.PredictCategoriesRequest(max_results=9, **fields))
        assert sum(category.probability for category in reply.categories) == pytest.approx(1)
        return reply.categories[0].category, reply.source

    for kind, words in WORDS.items():
        assert best(text=words.upper()) == (kind, "text_only")
        assert best(text=words, user_id="U0") == (kind, "model")
    assert best(user_id="U0", text="…")[1] == "author_only"
    assert best(user_id="nobody")[1] == "category_shares"


PAIR = {"user_id": "U0", "business_id": "B0"}


@pytest.mark.parametrize(
    ("handler", "request_", "field"),
    [
        *(
            ("predict_visit", pb.PredictVisitRequest(**PAIR, base_rate=rate), "base_rate")
            for rate in (-0.1, 1, float("nan"))
        ),
        ("predict_rating", pb.PredictRatingRequest(user_id="U0"), "business_id"),
        ("batch_predict_visits", pb.BatchPredictVisitsRequest(pairs=[PAIR, {"user_id": "U"}]), "pairs[1].business_id"),
        ("batch_predict_visits", pb.BatchPredictVisitsRequest(pairs=[PAIR] * 10_001), "pairs"),
        *(
            ("recommend_businesses", pb.RecommendBusinessesRequest(user_id="U0", **{name: value}), field)
            for name, value, field in (
                ("page_size", 101, "page_size"),
                ("page_size", -1, "page_size"),
                ("page_token", "10", "page_token"),
                ("categories", [" "], "categories[0]"),
                ("categories", ["Pub"] * 101, "categories"),
                ("recent_business_ids", ["B0"] * 501, "recent_business_ids"),
            )
        ),
        ("predict_categories", pb.PredictCategoriesRequest(text="a" * 20_001), "text"),
    ],
)
def test_a_bad_request_names_its_field(api, handler, request_, field):
    with pytest.raises(InvalidArgumentError) as refusal:
        getattr(api, handler)(request_)
    assert refusal.value.field == field


def test_a_page_token_serves_only_its_own_query(api):
    token = places(api, user_id="U0").next_page_token
    assert ids(places(api, user_id="U0", page_token=token)) == ids(places(api, user_id="U0", page_size=20))[10:]
    with pytest.raises(InvalidArgumentError, match="page_token"):
        places(api, user_id="U1", page_token=token)


def test_rankings_are_shared_through_redis_and_kept_apart_by_query(api, trained, redis):
    queries = [{}, {"user_id": "U1"}, {"categories": ["Pub"]}, {"recent_business_ids": ["B3"]}]
    with serving(trained("visits"), redis_url=redis.url) as served, Redis.from_url(redis.url) as store:
        store.flushall()
        store.config_resetstat()
        for size in (5, 7):
            for query in queries:
                request = pb.RecommendBusinessesRequest(**{"user_id": "U0", "page_size": size} | query)
                reply = served.grpc.visits.RecommendBusinesses(request)
                assert reply.businesses == api.recommend_businesses(request).businesses
        assert store.info("stats")["keyspace_hits"] == len(queries)
