"""`endcap loadtest`, against Endcap's own server."""

import json
import os
import re
import signal
import subprocess
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner

from endcap.services import services
from endcap.v1.bundles_pb2 import GetBundleResponse
from endcap_cli.loadtest import measuring
from endcap_cli.loadtest.command import loadtest
from endcap_services.api.base import api_type
from endcap_services.api.methods import methods_of
from endcap_services.errors import InvalidArgumentError
from endcap_services.families import FAMILIES
from endcap_services.tokens import Role, Secret
from tests.support.processes import endcap_command, environment, eventually, running
from tests.support.registries import dump, promote, register_copy, start_experiment
from tests.support.servers import serving

#: Exactly three calls for each method, however slow the machine.
FEW = ("--rate", 25, "--duration", 0.1, "--warm-up", 0, "--timeout", 60, "--requests", 3, "--connections", 1)
BUNDLE = ("--method", "GetBundle")
METHODS = [method for service in services().values() for method in methods_of(service)]
MODEL_METHODS = [method for family in FAMILIES for method in methods_of(api_type(family).service)]


def invoke(address, home, *options):
    return CliRunner().invoke(loadtest, list(map(str, ["--target", address, "--home", home, *options])))


def figures(address, home, *options, status=0):
    done = invoke(address, home, "--json", *options)
    assert done.exit_code == status, (done.stderr, done.exception)
    return {result["method"]: result for result in json.loads(done.stdout)}


def http_address(served):
    return served.http.base_url.netloc.decode()


def named(methods):
    return [word for method in methods for word in ("--method", method.name)]


@pytest.fixture
def hasty(monkeypatch):
    """A server with one worker gives its counts as they are now."""
    monkeypatch.setattr(measuring, "STALE_SECONDS", 0)


@pytest.mark.usefixtures("hasty")
@pytest.mark.parametrize("transport", ["grpc", pytest.param("http", marks=pytest.mark.slow), "http-get"])
def test_it_calls_every_method_that_the_transport_carries(shop, shop_home, transport):
    address = shop.address if transport == "grpc" else http_address(shop)
    results = figures(address, shop_home, "--transport", transport, "--batch-size", 7, *FEW)
    expected = {method.name for method in MODEL_METHODS if transport == "grpc" or method.is_unary}
    assert results.keys() == ({"GetBundle"} if transport == "http-get" else expected)
    for name, result in results.items():
        assert (result["calls"], result["calls_sent"], result["errors"]) == (3, 3, {})
        assert result["p50_ms"] <= result["p90_ms"] <= result["p99_ms"] <= result["max_ms"]
        assert result["batch_size"] == (7 if name.startswith("Batch") else None)


@pytest.mark.slow
@pytest.mark.usefixtures("hasty")
def test_every_other_read_can_be_named(shop, shop_home):
    reads = [m for m in METHODS if m.only_reads and m not in MODEL_METHODS and m.name != "GetExperimentReport"]
    assert figures(shop.address, shop_home, *named(reads), *FEW).keys() == {method.name for method in reads}


def test_a_method_that_writes_is_refused(shop, shop_home):
    for method in (method for method in METHODS if not method.only_reads):
        assert "changes nothing" in str(invoke(shop.address, shop_home, *named([method])).exception)


@pytest.mark.usefixtures("hasty")
def test_it_stores_nothing_and_keeps_out_of_an_experiment(home):
    def stored():
        return [line for line in dump(home) if not line.startswith('INSERT INTO "workers"')]

    with serving(home) as served:
        before = stored()
        figures(served.address, home, *FEW)
        assert stored() == before

        start_experiment(home, 2, percent=50)
        eventually(lambda: served.model("bundles").experiment_id)
        assert "--during-experiment" in str(invoke(served.address, home, *FEW).exception)
        figures(served.address, home, "--method", "GetExperimentReport", *FEW)
        figures(served.address, home, *BUNDLE, "--during-experiment", *FEW)


@pytest.mark.usefixtures("hasty")
def test_ids_come_from_the_very_version_that_is_served(home, trained, tmp_path):
    promote(home, 2, force=True)
    other = tmp_path / "other"
    for _ in range(2):
        register_copy(other, "bundles", trained("bundles"))
    with serving(home) as served:
        assert figures(served.address, home, *BUNDLE, *FEW)["GetBundle"]["model_version"] == "2"
        for wrong in (other, tmp_path / "absent"):
            assert re.search("bundles version 2 .* does not hold", str(invoke(served.address, wrong).exception))
        assert "serves no forecast model" in str(invoke(served.address, home, "--method", "GetForecast").exception)
    assert not (tmp_path / "absent").exists()


@pytest.mark.usefixtures("hasty")
def test_the_cache_hit_rate_follows_the_keys(home):
    with serving(home) as served:
        options = ("--method", "CompleteCart", "--rate", 100, "--duration", 0.195, "--warm-up", 0, "--max-in-flight", 1)
        for _ in range(2):
            cache = figures(served.address, home, *options, "--keys", "distinct")["CompleteCart"]["cache"]
            assert (cache["local_hits"], cache["local_misses"], cache["redis_hit_rate"]) == (0, 20, None)
        assert (
            figures(served.address, home, *options, "--requests", 1)["CompleteCart"]["cache"]["local_hit_rate"] == 0.95
        )


@pytest.mark.usefixtures("hasty")
def test_it_says_when_a_model_has_too_few_keys(shop, shop_home):
    options = ("--method", "GetForecastTotal", "--keys", "distinct", "--rate", 500, "--duration", 0.1, "--warm-up", 0)
    assert "Keys were repeated: the model has ids for only" in invoke(shop.address, shop_home, *options).stderr


@pytest.mark.usefixtures("hasty")
@pytest.mark.parametrize(
    ("options", "miss"),
    [
        ((*BUNDLE, "--max-p99", 120_000), ""),
        ((*BUNDLE, "--max-p99", 0.001), "p99 is"),
        ((*BUNDLE, "--min-rate", 1000), "below 1,000"),
        (("--method", "BatchGetBundles", "--batch-size", 1001), "3 of 3 calls failed"),
        (("--method", "BatchGetBundles", "--batch-size", 1001, "--max-error-rate", 1), ""),
        (("--method", "BatchGetBundles", "--batch-size", 1001, "--max-error-rate", 1, "--max-p99", 9), "no p99"),
        ((*BUNDLE, "--rate", 0.1, "--warm-up", 0.01), "no call started"),
    ],
)
def test_thresholds_set_the_exit_status(shop, shop_home, options, miss):
    done = invoke(shop.address, shop_home, *FEW, *options)
    assert done.exit_code == (3 if miss else 0)
    assert miss in done.stderr
    assert "Calls/s" in done.stdout


@pytest.mark.parametrize(
    "options",
    ["--search", "--search --max-p99 5 --rate 5", "--rate 5 --concurrency 2", "--max-in-flight 2", "--max-p99 nan"],
)
def test_options_that_cannot_be_met_are_refused_before_any_call(shop, shop_home, options):
    assert invoke(shop.address, shop_home, *options.split()).exit_code == 2


@pytest.mark.slow
@pytest.mark.usefixtures("hasty")
def test_the_token_reaches_the_server_and_no_report(home, tmp_path):
    (tmp_path / "token").write_text("a secret for callers\n")
    with serving(home, tokens={Role.CALLER: Secret("a secret for callers")}) as served:
        for address, transport in ((served.address, "grpc"), (http_address(served), "http")):
            options = (*BUNDLE, *FEW, "--transport", transport, "--json", "--html", tmp_path / "a.html")
            assert "ENDCAP_TOKEN" in str(invoke(address, home, *options).exception)
            done = invoke(address, home, *options, "--token-file", tmp_path / "token")
            assert done.exit_code == 0
            assert "secret" not in done.output + (tmp_path / "a.html").read_text()


@pytest.mark.slow
def test_the_cache_is_counted_from_the_end_of_the_warm_up(home):
    with serving(home) as served:
        options = ("--method", "CompleteCart", "--rate", 20, "--duration", 0.5, "--warm-up", 10, "--keys", "distinct")
        result = figures(served.address, home, *options)["CompleteCart"]
    assert result["calls"] <= result["cache"]["local_misses"] < result["calls_sent"] / 2


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


@pytest.mark.usefixtures("hasty")
def test_the_page_has_plots_loads_nothing_and_shows_a_servers_words_as_text(home, tmp_path, monkeypatch):
    words, calls = "<script>alert(1)</script>\x1b[31m", iter(range(1000))

    def get_bundle(_api, request):
        if request.item_id and next(calls) == 5:
            raise InvalidArgumentError("item_id", words)
        return GetBundleResponse()

    with serving(home) as served:
        monkeypatch.setattr(api_type("bundles"), "get_bundle", get_bundle)
        options = ("--rate", 40, "--duration", 0.5, "--warm-up", 0, "--keys", "distinct", "--html", tmp_path / "a.html")
        done = invoke(served.address, home, *BUNDLE, *options)
    page = Page((tmp_path / "a.html").read_text())
    assert (done.exit_code, page.tags.count("svg")) == (3, 3)
    assert words in page.text
    assert not {"script", "link", "img"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert not re.search(r"url\(|@import", page.text)
    assert "\\x1b" in done.stderr


@pytest.mark.slow
def test_a_search_reports_its_trials_and_fails_if_none_passes(shop, shop_home, tmp_path):
    options = (*BUNDLE, "--search", "--duration", 0.5, "--html", tmp_path / "a.html")
    found = figures(shop.address, shop_home, *options, "--max-p99", 5000)["GetBundle"]
    assert found["rate"] == max(trial["rate"] for trial in found["trials"] if trial["passed"])
    assert found["calls_sent"] > 2 * found["calls"]
    assert Page((tmp_path / "a.html").read_text()).tags.count("svg") == 4
    assert figures(shop.address, shop_home, *options, "--max-p99", 0.001, status=3)["GetBundle"]["rate"] is None


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 2])
def test_ctrl_c_reports_what_it_has(shop, shop_home, processes):
    options = ("--method", "CompleteCart", "--duration", 900, "--warm-up", 0, "--concurrency", 2, "--requests", 5)
    command = endcap_command(
        "loadtest", "--target", shop.address, *BUNDLE, *options, "--processes", processes, "--json"
    )
    hits = shop.status().cache.local_hits
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running(command, env=environment(shop_home), start_new_session=True, **pipes) as process:
        eventually(lambda: shop.status().cache.local_hits > hits + 50)
        os.killpg(process.pid, signal.SIGINT)
        output, remarks = process.communicate(timeout=60)
    (result,) = json.loads(output)
    assert (process.returncode, result["stopped"], result["errors"]) == (130, True, {})
    assert result["calls"] >= 50
    assert "Traceback" not in remarks
