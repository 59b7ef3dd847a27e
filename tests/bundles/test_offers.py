"""Filters and merchandising rules, against a plain restatement of them."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api.base import Resources
from endcap_services.predictors.catalog import Catalog, Fact
from endcap_services.predictors.money import SCALE
from endcap_services.registry.registry import Registry
from endcap_training.data.synthetic.products import THEMES, products

SHELF = {product["item_id"]: product for product in products().iter_rows(named=True)}
item_ids = st.sampled_from(sorted(SHELF))


@pytest.fixture(scope="module")
def api_with(trained):
    registry = Registry(trained("bundles"))
    version = registry.get("bundles")

    def load(*updates):
        """Each update is a list of (item, shop, field, value)."""
        catalog = Catalog()
        api = registry.load(version, Resources(catalog=lambda: catalog))
        for revision, facts in enumerate(updates, 1):
            catalog = catalog.updated(map(Fact._make, facts), revision)
            api.offers()
        return api

    return load


def bundle(api, item_id="1001", **fields):
    return [item.item_id for item in api.get_bundle(pb.GetBundleRequest(item_id=item_id, **fields)).items]


@given(
    cart=st.lists(item_ids, min_size=1, max_size=3),
    size=st.integers(1, 100),
    excluded=st.lists(item_ids, max_size=60),
    categories=st.lists(st.sampled_from(sorted(THEMES)), max_size=2),
    max_price=st.sampled_from(["", "2.5", "10"]),
    stock_filter=st.sampled_from(pb.StockFilter.values()),
    stock=st.dictionaries(st.tuples(item_ids, st.sampled_from(["", "north", "south"])), st.integers(0, 2), max_size=80),
    blocked=st.lists(item_ids, max_size=20),
)
def test_an_answer_is_as_full_as_the_filter_allows_and_holds_nothing_else(
    api_with, cart, size, excluded, categories, max_price, stock_filter, stock, blocked
):
    api = api_with([(*key, "stock", units) for key, units in stock.items()], [(i, "", "blocked", 1) for i in blocked])

    def allowed(item_id):
        units = stock.get((item_id, "north"), stock.get((item_id, "")))
        return (
            item_id not in cart + excluded + blocked
            and SHELF[item_id]["category"] in (categories or THEMES)
            and Decimal(str(SHELF[item_id]["price"])) <= Decimal(max_price or "Infinity")
            and {pb.STOCK_FILTER_UNSPECIFIED: units != 0, pb.STOCK_FILTER_IN_STOCK: bool(units)}.get(stock_filter, True)
        )

    wanted = pb.ItemFilter(
        exclude_item_ids=excluded, categories=map(str.upper, categories), max_price=max_price, stock=stock_filter
    )
    options = {"size": size, "shop_id": "north", "filter": wanted}
    for reply in [
        api.complete_cart(pb.CompleteCartRequest(item_ids=cart, customer_id="C1", **options)),
        api.predict_next_items(pb.PredictNextItemsRequest(item_ids=cart, customer_id="C1", **options)),
    ]:
        offered = [item.item_id for item in reply.items]
        assert all(map(allowed, offered))
        assert len(set(offered)) == len(offered) == min(size, sum(map(allowed, SHELF)))


def test_a_filter_keeps_the_models_order(api_with):
    api = api_with()
    first, *others = bundle(api, size=6)
    assert bundle(api, size=5, filter=pb.ItemFilter(exclude_item_ids=[first])) == others


def test_pins_come_first_unless_they_cannot_be_sold(api_with):
    pins = ("1001", "", "pinned", ["1120", "never heard of", "1001", "1090", "1050"])
    api = api_with([pins, ("1090", "", "stock", 0)])
    reply = api.get_bundle(pb.GetBundleRequest(item_id="1001", size=3))
    assert [(item.item_id, item.reason == pb.REASON_PINNED) for item in reply.items[:2]] == [
        ("1120", True),
        ("1050", True),
    ]
    assert reply.items[2].item_id == bundle(api_with())[0]


def test_a_pair_block_works_from_either_side(api_with):
    api = api_with([("1006", "", "never_with", ["1001"])])
    assert "1006" not in bundle(api, "1001", size=100)
    assert "1001" not in bundle(api, "1006", size=100)
    assert len({"1001", "1006"} & set(bundle(api, "1011", size=3))) == 1


def test_variants_of_one_parent_never_meet(api_with):
    api = api_with(
        [("1006", "", "parent_id", "1001"), ("1011", "", "parent_id", "set"), ("1016", "", "parent_id", "set")]
    )
    offered = set(bundle(api, size=100))
    assert "1006" not in offered
    assert len({"1011", "1016"} & offered) == 1


def test_a_product_that_only_the_catalogue_knows_is_matched_by_name_and_can_be_pinned(api_with):
    new = [("new", "", "name", "Yellow Watering Can"), ("new", "", "price", 16 * SCALE)]
    api = api_with(new, [("1001", "", "pinned", ["new"]), ("nameless", "", "stock", 5)])
    similar = api.list_similar_items(pb.ListSimilarItemsRequest(item_id="new", size=3))
    assert (similar.source, ["Watering Can" in item.name for item in similar.items]) == ("content", [True] * 3)
    pinned = api.get_bundle(pb.GetBundleRequest(item_id="1001", size=1))
    assert (pinned.items[0].name, pinned.price.total) == ("Yellow Watering Can", "40.00")
    unpriced = api.get_bundle(pb.GetBundleRequest(item_id="nameless"))
    assert (unpriced.source, unpriced.HasField("price")) == ("popularity", False)


def test_a_shops_own_price_comes_before_the_chains_and_the_models(api_with):
    prices = [("1001", "", "price", 20 * SCALE), ("1001", "north", "price", 19 * SCALE)]

    def price(api, shop_id):
        return api.get_bundle(pb.GetBundleRequest(item_id="1001", shop_id=shop_id)).product.price

    assert [price(api_with(prices), shop_id) for shop_id in ("", "north", "south")] == ["20.00", "19.00", "20.00"]
    assert price(api_with(prices, [("1001", "north", "price", None)]), "north") == "20.00"
    assert price(api_with(prices, [("1001", "", "price", None)]), "south") == "24.00"
