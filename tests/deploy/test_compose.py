"""The compose file's own commands, settings and health checks, with real Redis and Prometheus."""

import json
import re
import subprocess
import time

import httpx
import pytest
import redis
import yaml

from endcap.client import Client
from endcap.v1.catalog_pb2 import CatalogItem, UpdateItemsRequest
from endcap.v1.registry_pb2 import SetFreezeRequest
from endcap_services.families import FAMILIES
from endcap_training.data.synthetic.products import price_list
from tests.deploy.containers import DEPLOY
from tests.deploy.stack import Stack, render
from tests.support.processes import eventually
from tests.support.programs import program
from tests.support.servers import refusal

pytestmark = pytest.mark.slow

DASHBOARD = json.loads((DEPLOY / "grafana/endcap.json").read_text())


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """As after `docker compose --profile monitoring up` in a fresh clone, less Grafana."""
    for name in ("prometheus", "redis-server", "wget"):
        program(name)
    with Stack(tmp_path_factory.mktemp("compose"), ENDCAP_WORKERS="2") as started:
        started.up("server")
        started.up("prometheus")
        yield started


@pytest.fixture
def http(stack):
    headers = {"authorization": f"Bearer {stack.secret('tokens/caller')}"}
    with httpx.Client(base_url=f"http://{stack.up('server').address}:8888", headers=headers, trust_env=False) as client:
        yield client


@pytest.fixture
def prometheus(stack):
    with httpx.Client(base_url=f"http://{stack.up('prometheus').address}:9090/api/v1", trust_env=False) as client:
        yield client


def query(prometheus, expression):
    results = prometheus.get("/query", params={"query": expression}).raise_for_status().json()["data"]["result"]
    return {tuple(one["metric"].values()): float(one["value"][1]) for one in results if one["value"][1] != "NaN"}


@pytest.mark.parametrize("overrides", [(), ("compose.replicas.yaml",)])
def test_every_service_is_confined_and_pinned(overrides):
    services = render(*overrides)["services"]
    for name, service in services.items():
        assert service["cap_drop"] == ["ALL"]
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+", service["image"])
        assert "restart" not in service or "healthcheck" in service or name == "retrain"
    assert "ports" not in services["redis"] | services["prometheus"]
    holders = {name for name, one in services.items() if any(v["source"] == "tokens" for v in one["volumes"])}
    assert holders == {"secrets", "server", "loadtest"}


def test_a_first_start_serves_the_demo_to_holders_of_its_tokens(stack, http):
    assert {version["name"] for version in json.loads(stack.run("cli", "models", "list", "--json"))} == set(FAMILIES)
    assert http.get("/bundles/1001").json()["items"]
    assert http.get("/bundles/1001", headers={"authorization": ""}).status_code == 401

    target, thaw = f"{stack.up('server').address}:50051", SetFreezeRequest(name="bundles")
    with Client(target, token=stack.secret("tokens/catalog")) as feed:
        assert feed.catalog.UpdateItems(UpdateItemsRequest(items=[CatalogItem(item_id="1002", stock=9)])).applied == 1
        assert refusal(feed.registry.SetFreeze, thaw)[0] == "PERMISSION_DENIED"
    with Client(target, token=stack.secret("tokens/admin")) as admin:
        admin.registry.SetFreeze(thaw)


def test_a_second_start_keeps_the_secrets_and_the_models(stack):
    token = stack.secret("tokens/caller")
    assert stack.run("secrets") == ""
    assert stack.secret("tokens/caller") == token
    assert set(stack.run("train").splitlines()) == {f"{name}: version 1, of synthetic data" for name in FAMILIES}


def test_redis_is_bounded_and_needs_the_password_that_the_server_has(stack, http):
    address = stack.up("redis").address
    with pytest.raises(redis.AuthenticationError), redis.Redis(address, retry=None) as stranger:
        stranger.ping()
    http.post("/endcap.v1.BundleService/CompleteCart", json={"item_ids": ["1001", "1003"]}).raise_for_status()
    with redis.Redis(address, password=stack.secret("redis-secret/password")) as cache:
        assert cache.config_get("maxmemory") == {"maxmemory": str(256 * 2**20)}
        eventually(cache.dbsize)


def test_prometheus_counts_every_call_of_a_load_test_over_two_workers(stack, prometheus):
    totals = 'sum by (method) (endcap_calls_total{transport="grpc", service!~"(Registry|Catalog)Service"})'
    results = json.loads(stack.run("loadtest", "--duration=0.2", "--json"))
    sent = {(result["method"],): result["calls_sent"] for result in results}
    print(f"{sum(sent.values())} calls of {len(sent)} methods")
    assert len(sent) > 15
    eventually(lambda: query(prometheus, totals) == sent, 30)
    assert query(prometheus, "sum(endcap_workers)") == {(): 2}


def test_every_query_of_the_dashboard_returns_data_and_no_alert_is_raised(http, prometheus):
    def all_return_data():
        for item in ("1001", "unknown"):
            http.get(f"/bundles/{item}?allow_fallback=true").raise_for_status()
        time.sleep(0.5)
        return all(query(prometheus, re.sub(r"\$__\w+", "1m", expression)) for expression in expressions)

    expressions = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    eventually(all_return_data, 40)
    rules = (DEPLOY / "prometheus/alerts.yml").read_text()
    for metric in set(re.findall(r"endcap_\w+", rules + " ".join(expressions))):
        assert query(prometheus, metric), metric

    (group,) = prometheus.get("/rules").json()["data"]["groups"]
    assert len(group["rules"]) == rules.count("- alert:")
    assert not query(prometheus, 'ALERTS{alertstate="firing"}')


def test_grafana_is_given_the_dashboard_and_its_source():
    grafana = render()["services"]["grafana"]
    (source,) = yaml.safe_load((DEPLOY / "grafana/datasource.yml").read_text())["datasources"]
    (provider,) = yaml.safe_load((DEPLOY / "grafana/dashboards.yml").read_text())["providers"]
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"]} == {source["uid"]}
    assert f"{provider['options']['path']}/endcap.json" in {mount["target"] for mount in grafana["volumes"]}


@pytest.mark.parametrize(
    "arguments",
    ["check rules alerts.yml", "test rules alerts.test.yml", "check config --syntax-only ../replicas/prometheus.yml"],
)
def test_promtool_is_content(arguments):
    subprocess.run([program("promtool"), *arguments.split()], cwd=DEPLOY / "prometheus", check=True)


def test_retraining_displaces_a_synthetic_model_on_the_running_server(stack, http):
    def version():
        return http.post("/endcap.v1.PriceService/PredictPrice", json={"description": "Teapot"}).json()["model_version"]

    assert version() == "1"
    price_list().write_csv(stack.volume("data") / "list.csv")
    (stack.volume("data") / "jobs.toml").write_text('[prices]\ntransactions = "list.csv"\n')
    stack.up("retrain")
    eventually(lambda: version() == "2", 120)


def test_the_server_stops_cleanly_and_has_logged_no_secret(stack):
    server = stack.up("server")
    assert stack.stop(server) == 0
    assert not stack.is_healthy("server", server)
    logs = server.log.read_text() + stack.up("redis").log.read_text()
    secrets = ("tokens/caller", "tokens/catalog", "tokens/admin", "metrics-secret/token", "redis-secret/password")
    assert "Listening" in logs
    assert not [name for name in secrets if stack.secret(name) in logs]
