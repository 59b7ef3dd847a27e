from decimal import Decimal

import pytest

from endcap.v1 import bundles_pb2 as pb
from endcap_training.data.synthetic.products import products
from tests.support.servers import refusal, serving

SHELF = {product["item_id"]: product for product in products().iter_rows(named=True)}


@pytest.fixture(scope="module")
def bundles(trained):
    with serving(trained("bundles")) as served:
        yield served.grpc.bundles


def ids(reply):
    return [item.item_id for item in reply.items]


def test_a_bundle_is_the_planted_set_with_names_prices_and_reasons(bundles):
    bundle = bundles.GetBundle(pb.GetBundleRequest(item_id="1001", size=3))
    assert {item.name for item in bundle.items} == {"Blue Teacup", "Blue Tea Strainer", "Blue Milk Jug"}
    assert all(
        item.reason and Decimal(item.price) == Decimal(str(SHELF[item.item_id]["price"])) for item in bundle.items
    )
    assert (bundle.product.name, bundle.price.total, bundle.source) == ("Blue Teapot", "43.70", "model")


def test_a_discount_is_shared_out(bundles):
    bundle = bundles.GetBundle(pb.GetBundleRequest(item_id="1001", size=3, pricing=pb.Pricing(discount_percent="12.5")))
    assert (bundle.price.list_total, bundle.price.discount, bundle.price.total) == ("43.70", "5.46", "38.24")
    assert sum(Decimal(line.bundle_price) for line in (bundle.product, *bundle.items)) == Decimal("38.24")


def test_a_cart_is_completed_and_its_unknown_ids_are_listed(bundles):
    reply = bundles.CompleteCart(pb.CompleteCartRequest(item_ids=["1001", "gone", "1006", "1011", "gone"], size=1))
    assert (ids(reply), reply.unknown_item_ids, reply.source) == (["1016"], ["gone"], "model")


def test_a_cart_of_one_gets_that_products_bundle(bundles):
    cart = bundles.CompleteCart(pb.CompleteCartRequest(item_ids=["1001"], size=8))
    assert ids(cart) == ids(bundles.GetBundle(pb.GetBundleRequest(item_id="1001", size=8)))


def test_substitutes_are_the_same_kind_of_product(bundles):
    reply = bundles.ListSimilarItems(pb.ListSimilarItemsRequest(item_id="1001", size=2))
    assert ["Teapot" in item.name for item in reply.items] == [True, True]


def test_next_items_need_only_a_customer(bundles):
    first, second = (bundles.PredictNextItems(pb.PredictNextItemsRequest(customer_id=who)) for who in ("C1", "C2"))
    assert (first.source, len(first.items)) == ("model", 10)
    assert ids(first) != ids(second)
    assert bundles.PredictNextItems(pb.PredictNextItemsRequest(customer_id="a stranger")).source == "popularity"


@pytest.mark.parametrize("method", ["GetBundle", "ListSimilarItems"])
def test_an_unknown_product_is_not_found_unless_a_fallback_is_allowed(bundles, method):
    call, request = getattr(bundles, method), getattr(pb, f"{method}Request")
    assert refusal(call, request(item_id="gone"))[0] == "NOT_FOUND"
    fallback = call(request(item_id="gone", size=4, allow_fallback=True))
    assert (fallback.source, [item.reason for item in fallback.items]) == ("popularity", [pb.REASON_POPULAR] * 4)


def test_a_batch_gives_the_single_answers_in_order(bundles):
    item_ids, options = ["1050", "1001", "1050"], {"filter": pb.ItemFilter(max_price="10"), "size": 4}
    carts = [{"item_ids": [item_id, "1100"], "customer_id": "C3", **options} for item_id in item_ids]
    singles = [{"item_id": item_id, **options} for item_id in item_ids]
    for batch, content, single, requests in [
        ("BatchGetBundles", {"item_ids": item_ids, **options}, "GetBundle", singles),
        ("BatchListSimilarItems", {"item_ids": item_ids, **options}, "ListSimilarItems", singles),
        ("BatchCompleteCarts", {"requests": carts}, "CompleteCart", carts),
        ("BatchPredictNextItems", {"requests": carts}, "PredictNextItems", carts),
    ]:
        (_, answers), *_ = getattr(bundles, batch)(getattr(pb, f"{batch}Request")(**content)).ListFields()
        alone = [getattr(bundles, single)(getattr(pb, f"{single}Request")(**request)) for request in requests]
        assert [list(answer.items) for answer in answers] == [list(answer.items) for answer in alone]


def test_an_unknown_product_does_not_fail_its_batch(bundles):
    reply = bundles.BatchGetBundles(pb.BatchGetBundlesRequest(item_ids=["gone", "1001"]))
    summary = [(bundle.product.item_id, bundle.source, bool(bundle.items)) for bundle in reply.bundles]
    assert summary == [("gone", "unknown", False), ("1001", "model", True)]


@pytest.mark.parametrize(
    ("method", "content", "field"),
    [
        ("GetBundle", {"item_id": " "}, "item_id"),
        ("GetBundle", {"item_id": "x" * 129}, "item_id"),
        ("GetBundle", {"item_id": "1001\x00"}, "item_id"),
        ("GetBundle", {"item_id": "1001", "size": -1}, "size"),
        ("GetBundle", {"item_id": "1001", "filter": {"min_price": "NaN"}}, "filter.min_price"),
        ("GetBundle", {"item_id": "1001", "filter": {"min_price": "5", "max_price": "4"}}, "filter.min_price"),
        ("GetBundle", {"item_id": "1001", "filter": {"stock": 9}}, "filter.stock"),
        ("GetBundle", {"item_id": "1001", "pricing": {"discount_percent": "100.01"}}, "pricing.discount_percent"),
        ("GetBundle", {"item_id": "1001", "pricing": {"decimals": 5}}, "pricing.decimals"),
        ("CompleteCart", {"item_ids": ["1001", ""]}, "item_ids[1]"),
        ("CompleteCart", {"item_ids": ["1001"] * 501}, "item_ids"),
        ("BatchGetBundles", {"item_ids": ["1001"] * 1001}, "item_ids"),
        (
            "BatchCompleteCarts",
            {"requests": [{"item_ids": ["1"]}, {"item_ids": ["1"], "size": 101}]},
            "requests[1].size",
        ),
    ],
)
def test_a_bad_request_names_its_field(bundles, method, content, field):
    code, message = refusal(getattr(bundles, method), getattr(pb, f"{method}Request")(**content))
    assert (code, message.partition(": ")[0]) == ("INVALID_ARGUMENT", field)
