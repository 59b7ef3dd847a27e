import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from endcap.v1.bundles_pb2 import GetBundleRequest
from endcap.v1.catalog_pb2 import CatalogItem, GetItemsRequest, ItemIds, UpdateItemsRequest
from endcap_services.predictors.catalog import Fact
from endcap_services.registry.registry import Registry
from tests.support.processes import endcap, eventually
from tests.support.servers import refusal, serving

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def offered(served, **fields):
    return [item.item_id for item in served.grpc.bundles.GetBundle(GetBundleRequest(item_id="1001", **fields)).items]


def update(served, *items, **fields):
    reply = served.grpc.catalog.UpdateItems(UpdateItemsRequest(items=items, **fields))
    return reply.applied, reply.outdated


def stored(served, item_id, shop_id=""):
    return served.grpc.catalog.GetItems(GetItemsRequest(item_ids=[item_id], shop_id=shop_id)).items[0]


def test_an_update_reaches_every_server_past_its_caches_and_outlives_them(home, redis):
    with serving(home, redis_url=redis.url) as first, serving(home, redis_url=redis.url) as second:
        best = offered(first)[0]
        assert offered(second)[0] == best
        update(first, CatalogItem(item_id=best, stock=0))
        assert best not in offered(first)
        eventually(lambda: best not in offered(second))
    with serving(home) as restarted:
        assert best not in offered(restarted)
        update(restarted, CatalogItem(item_id=best, shop_id="north", stock=3))
        assert best in offered(restarted, shop_id="north")


def test_every_field_is_stored_and_can_be_cleared(home):
    item = CatalogItem(
        item_id="007",
        shop_id="north",
        stock=0,
        price="1.50",
        cost="0.3333",
        name="12",
        category="Чай",
        parent_id="P",
        blocked=False,
        pinned=ItemIds(item_ids=["2", "1"]),
        never_with=ItemIds(),
    )
    with serving(home) as served:
        assert update(served, item) == (9, 0)
        assert stored(served, "007", "north") == item
        assert stored(served, "007") == CatalogItem(item_id="007")
        update(served, CatalogItem(item_id="007", shop_id="north"), clear_fields=["price"])
        item.ClearField("price")
        assert stored(served, "007", "north") == item


def test_a_late_update_changes_only_the_fields_with_nothing_newer(home):
    with serving(home) as served:
        update(served, CatalogItem(item_id="1001", stock=5), as_of=NOON)
        late = update(served, CatalogItem(item_id="1001", stock=9, price="3"), as_of=NOON - timedelta(microseconds=1))
        assert late == (1, 1)
        assert stored(served, "1001") == CatalogItem(item_id="1001", stock=5, price="3.00")


@settings(max_examples=15)
@given(
    st.lists(st.integers(0, 3) | st.none(), min_size=2, max_size=6).flatmap(
        lambda v: st.permutations(list(enumerate(v)))
    )
)
def test_updates_in_any_order_end_in_the_latest_state(updates):
    with tempfile.TemporaryDirectory() as home:
        store = Registry(Path(home)).catalog
        for minute, units in updates:
            store.update([Fact("a", "", "stock", units)], NOON + timedelta(minutes=minute))
            store.refresh()
        _, latest = max(updates)
        assert store.current().layers("stock", "")[0][0] == (-1 if latest is None else latest)


def test_a_feed_that_repeats_itself_keeps_the_revision(tmp_path):
    store, revisions = Registry(tmp_path).catalog, []
    for units in (1, 1, 2):
        store.update([Fact("a", "", "stock", units), Fact("a", "", "name", "Tea")])
        store.refresh()
        revisions.append(store.current().revision)
    assert 0 < revisions[0] == revisions[1] < revisions[2]


@pytest.mark.parametrize(
    ("bad_item", "fields", "named"),
    [
        ({"item_id": ""}, {}, "items[1].item_id"),
        ({"item_id": "2", "stock": -1}, {}, "items[1].stock"),
        ({"item_id": "2", "price": "1.23456"}, {}, "items[1].price"),
        ({"item_id": "2", "pinned": {"item_ids": [""]}}, {}, "items[1].pinned.item_ids[0]"),
        ({"item_id": "2", "cost": "1"}, {"clear_fields": ["cost"]}, "items[1].cost"),
        ({"item_id": "2"}, {"clear_fields": ["colour"]}, "clear_fields"),
        ({"item_id": "2"}, {"as_of": datetime(2999, 1, 1)}, "as_of"),
        ({"item_id": "2"}, {"as_of": {"seconds": 2**60}}, "as_of"),
    ],
)
def test_one_bad_update_stores_none(shop, bad_item, fields, named):
    request = UpdateItemsRequest(items=[CatalogItem(item_id="1001", stock=0), bad_item], **fields)
    code, message = refusal(shop.grpc.catalog.UpdateItems, request)
    assert (code, message.partition(": ")[0]) == ("INVALID_ARGUMENT", named)
    assert stored(shop, "1001") == CatalogItem(item_id="1001")


def test_a_file_updates_the_catalogue_and_batch_answers_follow(home, tmp_path):
    feed, carts, answers = (tmp_path / name for name in ("feed.csv", "carts.csv", "answers.csv"))
    feed.write_text("SKU;Store;On hand;Price\n1006;;-2;\n1011;north;4;1.234,35\n")
    carts.write_text("cart_id,item_id\n1,1001\n")
    endcap("catalog", "update", feed, home=home)
    endcap("predict", "bundles", "--input", carts, "--output", answers, "--top", 5, home=home)
    assert ",1006," not in answers.read_text()
    with serving(home) as served:
        assert stored(served, "1011", "north") == CatalogItem(item_id="1011", shop_id="north", stock=4, price="1234.35")
