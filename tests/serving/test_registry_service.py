import pytest

from endcap.client import Client
from endcap.v1 import registry_pb2 as pb
from endcap_services.api.methods import methods_of
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import Registry
from endcap_services.serving import registry_service
from tests.support.processes import eventually
from tests.support.servers import TOKEN, refusal, serving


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


def test_a_release_through_the_api(home):
    change = {"change": {"actor": "deploy job", "reason": "weekly"}}
    with serving(home) as served:
        registry = served.grpc.registry
        registry.SetAlias(pb.SetAliasRequest(name="bundles", alias="candidate", version="2"))
        comparison = registry.CompareVersions(pb.CompareVersionsRequest(name="bundles", second="candidate"))
        assert (comparison.first.version, comparison.second.parent_version, len(comparison.gates)) == ("1", "1", 5)
        registry.StartExperiment(pb.StartExperimentRequest(name="bundles", version="2", plan={"percent": 5}))
        assert (
            registry.StopExperiment(pb.StopExperimentRequest(name="bundles", **change)).experiment.end_reason
            == "weekly"
        )
        assert (
            "production"
            in registry.Promote(pb.PromoteRequest(name="bundles", version="candidate", **change)).version.aliases
        )
        eventually(
            lambda: [m.version for w in registry.ListServers(pb.ListServersRequest()).workers for m in w.models].count(
                "2"
            )
        )
        assert registry.Rollback(pb.RollbackRequest(name="bundles", **change)).version.version == "1"

        page = registry.ListHistory(pb.ListHistoryRequest(name="bundles", page_size=2))
        rest = registry.ListHistory(pb.ListHistoryRequest(name="bundles", page_token=page.next_page_token))
        actions = ["rollback", "promote", "stop experiment", "start experiment", "set alias", "first version"]
        assert [entry.action for entry in (*page.entries, *rest.entries)] == actions
        assert page.hold == "rolled back from version 2 by deploy job (by API): weekly"
        registry.SetFreeze(pb.SetFreezeRequest(name="bundles", frozen=False))
        assert not registry.ListHistory(pb.ListHistoryRequest(name="bundles")).hold
        assert [version.version for version in registry.Prune(pb.PruneRequest(keep=0)).removed] == ["3"]


def test_a_version_streams_from_one_server_to_another(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(registry_service, "CHUNK_BYTES", 10_000)
    pieces = shop.grpc.registry.ExportVersion(pb.ExportVersionRequest(name="prices", version="production"))
    with serving(tmp_path) as other:
        imported = other.grpc.registry.ImportVersion(
            pb.ImportVersionRequest(chunk=piece.chunk) for piece in pieces
        ).version
        assert (
            imported.imported_from
            == shop.grpc.registry.GetVersion(pb.GetVersionRequest(name="prices")).version.bento_tag
        )
        eventually(lambda: other.model("prices").version == "1")
        assert refusal(other.grpc.registry.ImportVersion, iter([]))[0] == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("server_token", "sent", "code", "http_code"),
    [
        (TOKEN, "", "UNAUTHENTICATED", 401),
        (TOKEN, TOKEN[:-1], "UNAUTHENTICATED", 401),
        ("", "", "PERMISSION_DENIED", 403),
    ],
)
def test_nothing_changes_or_leaves_the_registry_without_the_admin_token(home, server_token, sent, code, http_code):
    methods = [
        m
        for m in methods_of(registry_service.RegistryService.service)
        if not m.name.startswith(("Get", "List", "Compare"))
    ]
    with serving(home, admin_token=server_token) as served, Client(served.address, token=sent) as client:
        for method in methods:
            call, request = getattr(client.registry, method.name), method.request_type()
            assert (
                refusal(lambda r, call=call: list(call(r)), iter([request]) if method.takes_stream else request)[0]
                == code
            )
            if method.is_unary:
                headers = {"authorization": f"Bearer {sent}".strip()}
                assert served.http.post(method.path, json={}, headers=headers).status_code == http_code
    assert len(methods) == 10
