"""What handlers keep between calls, and what a batch shares, never changes an answer."""

import random

import pytest

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api.base import NoRankingCache, Resources
from endcap_services.api.bundles import memo
from endcap_services.predictors.catalog import Catalog, Fact
from endcap_services.registry.registry import Registry

IDS = [str(number) for number in range(1001, 1021)] + ["new", "newer"]
SHOPS = ["", "north"]


@pytest.fixture(scope="module")
def load(trained):
    registry = Registry(trained("bundles"))
    return lambda **resources: registry.load(registry.get("bundles"), Resources(**resources))


def random_fact(rng):
    values = {
        **dict.fromkeys(["stock", "blocked"], rng.randrange(2)),
        **dict.fromkeys(["price", "cost"], rng.randrange(200_000)),
        **dict.fromkeys(["name", "category", "parent_id"], rng.choice(["Red Mug", "1001"])),
        **dict.fromkeys(["pinned", "never_with"], rng.sample(IDS, 3)),
    }
    name = rng.choice(sorted(values))
    return Fact(rng.choice(IDS), rng.choice(SHOPS), name, values[name] if rng.random() < 0.9 else None)


def test_batches_equal_the_single_answers_of_a_new_process_as_the_catalogue_changes(load):
    rng, catalog = random.Random(0), Catalog()
    running = load(catalog=lambda: catalog)
    filters = [{}, {"filter": {"max_price": "9"}}, {"size": 4, "allow_fallback": True}]
    for revision in range(1, 40):
        catalog = catalog.updated([random_fact(rng) for _ in range(rng.choice([1, 1, 6]))], revision)
        new = load(catalog=lambda catalog=catalog: catalog)
        for options in ({"shop_id": shop_id} | rng.choice(filters) for shop_id in SHOPS):
            known = [text for text in IDS if text.isdigit() or text in catalog.slots]
            similar = running.batch_list_similar_items(pb.BatchListSimilarItemsRequest(item_ids=known, **options))
            assert list(similar.responses) == [
                new.list_similar_items(pb.ListSimilarItemsRequest(item_id=text, **options)) for text in known
            ]
            options["pricing"] = {"discount_percent": "50"}
            bundles = running.batch_get_bundles(pb.BatchGetBundlesRequest(item_ids=known, **options))
            assert list(bundles.bundles) == [
                new.get_bundle(pb.GetBundleRequest(item_id=text, **options)) for text in known
            ]


def test_a_memo_stays_within_its_budget():
    kept = memo.Memo()
    for number in range(100):
        kept.keep(number, bytes(2**20))
        assert number in kept
        assert sum(map(len, kept.values())) <= memo.BUDGET_BYTES + 2**20


@pytest.mark.parametrize(
    ("batch", "batch_type", "single"),
    [
        ("batch_complete_carts", pb.BatchCompleteCartsRequest, "complete_cart"),
        ("batch_predict_next_items", pb.BatchPredictNextItemsRequest, "predict_next_items"),
    ],
)
def test_a_batch_fetches_its_rankings_at_once_and_gives_each_to_its_own_request(load, batch, batch_type, single):
    fetches = []

    class Counting(NoRankingCache):
        def fetch(self, wanted):
            fetches.append([one.person for one in wanted])
            return super().fetch(wanted)

    api = load(rankings=Counting())
    request = batch_type(
        requests=[
            {"item_ids": ["1001", "1006"], "customer_id": "C1"},
            {"item_ids": ["never heard of"]},
            {"item_ids": ["1050", "nor this", "1090"], "size": 3},
            {"item_ids": ["1001", "1006"], "customer_id": "C2"},
        ]
    )
    replies = getattr(api, batch)(request).responses
    assert fetches == [["C1", "", "C2"]]
    assert list(replies) == [getattr(api, single)(one) for one in request.requests]
