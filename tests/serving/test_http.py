import pytest
from google.protobuf import json_format

from endcap.v1.bundles_pb2 import GetBundleRequest, GetBundleResponse, ItemFilter, Pricing
from endcap_services.api.codecs import MAX_MESSAGE_BYTES
from tests.support.servers import without_id

GET_BUNDLE = "/endcap.v1.BundleService/GetBundle"
JSON = {"content-type": "application/json"}


@pytest.mark.parametrize(
    ("query", "fields"),
    [
        ("", {}),
        ("?size=7", {"size": 7}),
        ("?pricing.discount_percent=10", {"pricing": Pricing(discount_percent="10")}),
        ("?filter.categories=Party", {"filter": ItemFilter(categories=["Party"])}),
        (
            "?filter.exclude_item_ids=1006&filter.exclude_item_ids=1011",
            {"filter": ItemFilter(exclude_item_ids=["1006", "1011"])},
        ),
    ],
)
def test_get_gives_the_grpc_answer(shop, query, fields):
    over_http = json_format.Parse(shop.http.get(f"/bundles/1001{query}").text, GetBundleResponse())
    assert without_id(over_http) == without_id(shop.grpc.bundles.GetBundle(GetBundleRequest(item_id="1001", **fields)))


@pytest.mark.parametrize(
    ("written", "item_id"), [("a%2Fb", "a/b"), ("a/b%20c", "a/b c"), ("%D1%87%D0%B0%D0%B9", "чай")]
)
def test_any_id_can_be_in_the_path(shop, written, item_id):
    assert shop.http.get(f"/bundles/{written}?allow_fallback=true").json()["product"]["item_id"] == item_id


@pytest.mark.parametrize(
    ("path", "status", "code", "named"),
    [
        ("/bundles/nothing", 404, "NOT_FOUND", "item_id"),
        ("/bundles/", 400, "INVALID_ARGUMENT", "item_id"),
        ("/bundles/1001?size=101", 400, "INVALID_ARGUMENT", "size"),
        ("/bundles/1001?size=many", 400, "INVALID_ARGUMENT", "size"),
        ("/bundles/1001?colour=red", 400, "INVALID_ARGUMENT", "colour"),
        ("/bundles/1001?size.x=1", 400, "INVALID_ARGUMENT", "size.x"),
        ("/bundles/1001?filter=1&filter.stock=1", 400, "INVALID_ARGUMENT", "filter"),
        ("/bundles/1001?allow_fallback=maybe", 400, "INVALID_ARGUMENT", "allow_fallback"),
        ("/elsewhere", 404, "UNIMPLEMENTED", "/bundles/"),
    ],
)
def test_errors_are_json_and_name_the_field(shop, path, status, code, named):
    reply = shop.http.get(path)
    assert (reply.status_code, reply.json()["code"]) == (status, code)
    assert named in reply.json()["message"]


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"{", b'{"item_id": 5}', b'{"item_id": "\xff"}', b'{"item_id": "\\ud800"}', b'{"a":' * 100_000],
    ids=lambda body: repr(body[:20]),
)
def test_bad_bodies_are_refused(shop, body):
    assert shop.http.post(GET_BUNDLE, content=body, headers=JSON).status_code == 400


def test_a_body_past_the_limit_is_refused(shop):
    reply = shop.http.post(GET_BUNDLE, content=b"{" + b" " * MAX_MESSAGE_BYTES + b"}", headers=JSON)
    assert "larger than" in reply.json()["message"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"content-type": "text/plain"}, 400),
        (JSON | {"host": "shop.example:8888"}, 403),
        (JSON | {"host": "127.0.0.1.shop.example"}, 403),
        (JSON | {"origin": "https://shop.example"}, 403),
        (JSON | {"origin": "null"}, 403),
        (JSON | {"sec-fetch-site": "same-site", "origin": "http://localhost:3000"}, 403),
        (JSON | {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 403),
        (JSON | {"sec-fetch-site": "same-origin"}, 200),
        (JSON | {"host": "localhost:8888", "origin": "http://localhost:8888"}, 200),
        (JSON | {"host": "[::1]:8888"}, 200),
    ],
)
def test_what_another_site_could_send_is_refused(shop, headers, status):
    assert shop.http.post(GET_BUNDLE, content=b'{"item_id": "1001"}', headers=headers).status_code == status


@pytest.mark.parametrize("path", ["/bundles/1001", "/metrics"])
@pytest.mark.parametrize(
    ("destination", "status"), [("image", 403), ("script", 403), ("iframe", 403), ("document", 200)]
)
def test_another_site_can_link_to_the_server_and_not_embed_it(shop, path, destination, status):
    headers = {"sec-fetch-site": "cross-site", "sec-fetch-dest": destination}
    assert shop.http.get(path, headers=headers).status_code == status
