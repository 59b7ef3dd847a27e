import pytest

from endcap.v1 import registry_pb2 as pb
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import Registry
from tests.support.servers import refusal, serving


def test_pages_list_each_version_once(home):
    with serving(home) as served:
        first = served.grpc.registry.ListVersions(pb.ListVersionsRequest(page_size=2))
        last = served.grpc.registry.ListVersions(pb.ListVersionsRequest(page_size=2, page_token=first.next_page_token))
    listed = [(version.version, list(version.aliases)) for version in (*first.versions, *last.versions)]
    assert listed == [("1", ["production"]), ("2", []), ("3", [])]
    assert not last.next_page_token


def test_a_version_has_its_tag_and_scores(shop, shop_home):
    stored = Registry(shop_home).get("bundles")
    version = shop.grpc.registry.GetVersion(pb.GetVersionRequest(name="bundles")).version
    assert (version.bento_tag, version.scores[0].value) == (stored.tag, stored.manifest.scores[0].value)


def test_status_shows_what_is_loaded(shop):
    assert [(m.name, m.version, m.problem) for m in shop.status().models] == [(name, "1", "") for name in FAMILIES]


@pytest.mark.parametrize(
    ("method", "request_", "code", "field"),
    [
        ("GetVersion", pb.GetVersionRequest(), "INVALID_ARGUMENT", "name"),
        ("GetVersion", pb.GetVersionRequest(name="weather"), "NOT_FOUND", "name"),
        ("GetVersion", pb.GetVersionRequest(name="bundles", version="9" * 30), "NOT_FOUND", "version"),
        ("ListVersions", pb.ListVersionsRequest(page_token="x"), "INVALID_ARGUMENT", "page_token"),
        ("ListVersions", pb.ListVersionsRequest(page_size=-1), "INVALID_ARGUMENT", "page_size"),
    ],
)
def test_errors_name_the_field(shop, method, request_, code, field):
    status, message = refusal(getattr(shop.grpc.registry, method), request_)
    assert (status, message.partition(":")[0]) == (code, field)
