import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from urllib.parse import quote

import pytest
from click.testing import CliRunner

from endcap_cli.models import models
from endcap_services.console import families, live
from endcap_services.console import models as model_pages
from endcap_services.console.rendering import _lead
from endcap_services.errors import UnavailableError
from endcap_services.families import FAMILIES
from endcap_services.predictors.manifest import Score
from endcap_services.registry.records import Change
from endcap_services.registry.registry import Registry
from endcap_services.registry.releases import Releases
from endcap_services.registry.sqlite import SqliteDatabase
from tests.console.pages import SCRIPT, Page, read, report_purchases, rewrite, spoil
from tests.support.processes import eventually
from tests.support.registries import model_file, promote, start_experiment
from tests.support.servers import serving

PLOTS = {
    "forecast": ["Backtests", "Coverage of the ranges", "Errors by segment", "Methods compared", "Feature importance"],
    "bundles": ["Coverage of the range"],
    "prices": ["How close the estimates come"],
    "visits": ["ROC", "Calibration", "Feature importance", "Methods compared: visits"],
}


def saved_report(home, file, *arguments):
    done = CliRunner().invoke(models, ["report", *arguments, "--output", file, "--home", home], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return Page(file.read_text())


def test_every_link_leads_to_a_guarded_page_of_this_server(shop):
    waiting, seen = ["/"], set()
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            page = read(reply := shop.http.get(path))
            assert all(link.startswith(("/", "data:")) for link in page.links)
            assert reply.headers["cache-control"] == "no-store"
            assert {"default-src 'none'", "frame-ancestors 'none'"} < {
                *reply.headers["content-security-policy"].split("; ")
            }
            waiting += [link for link in page.links if link[0] == "/" and "?" not in link and link != "/docs"]
    assert {"/live", "/experiments", *(f"/models/{name}/versions/1" for name in FAMILIES)} < seen


def test_an_empty_server_says_what_to_do(tmp_path):
    with serving(tmp_path) as served:
        for path, status, words in [
            ("/", 200, "There are no models yet"),
            ("/models/bundles", 200, "endcap train bundles --transactions FILE"),
            ("/try", 412, "There is no bundles model yet"),
            ("/experiments", 200, "no experiment yet"),
            ("/live", 200, "Nothing has called this server yet"),
            ("/models/bundles/rollback", 412, "There is no bundles model yet"),
        ]:
            assert words in read(served.http.get(path), status).text


@pytest.mark.parametrize(
    "bad", ["nothing", "9" * 5000, "-1", "²", "\0", '"><img src=x onerror=alert(1)>'], ids=range(6)
)
def test_a_bad_name_or_number_gets_a_page_that_explains(shop, bad):
    paths = "/models/{} /models/bundles?before={} /models/bundles/versions/{} /models/bundles/promote/{} "
    for path in (paths + "/models/{}/rollback /experiments/bundles/{} /experiments/{}/1 /try/{}").split():
        reply = shop.http.get(path.format(quote(bad, safe="")))
        assert reply.status_code in (400, 404), path
        assert "Back to the models" in (page := Page(reply.text)).text
        assert "img" not in page.tags


def test_versions_aliases_history_and_gates(home, monkeypatch):
    Releases(Registry(home), Change(SCRIPT, f"{{0}} {SCRIPT}")).set_alias("bundles", "candidate", "3")
    spoil(home, 2)
    promote(home, 2, force=True)
    with serving(home) as served:
        text = read(served.http.get("/models/bundles")).text
        for words in ("Version 3 candidate", "Version 2 production", "Serving version 2", "baseline forced"):
            assert words in text
        assert f"Version 3 was named candidate {{0}} {SCRIPT} {SCRIPT}" in text
        assert "did worse than the baseline" in read(served.http.get("/models/bundles/versions/production")).text

        monkeypatch.setattr(model_pages, "HISTORY_PAGE", 2)
        newer = read(served.http.get("/models/bundles"))
        older = read(served.http.get("/models/bundles" + next(link for link in newer.links if "before" in link)))
        assert ["as the first" in page.text for page in (newer, older)] == [False, True]
        assert ["was named" in page.text for page in (newer, older)] == [True, False]


def test_a_version_that_does_not_load_is_pointed_out(home):
    promote(home, 2)
    model_file(home, "bundles", "2").write_bytes(b"damaged")
    with serving(home) as served:
        assert all("is damaged" in read(served.http.get(path)).text for path in ("/", "/live"))
        assert "Needs attention" in read(served.http.get("/")).text


def test_without_the_database_live_and_try_it_still_work(shop, monkeypatch):
    def down(*_, **__):
        raise UnavailableError("the database is down")

    with monkeypatch.context() as patch:
        patch.setattr(SqliteDatabase, "reading", down)
        assert "The database is down" in read(shop.http.get("/"), 503).text
        assert "Only this worker is shown" in read(shop.http.get("/live")).text
        assert "Expected units" in read(shop.http.get("/try/forecast")).text
    eventually(lambda: not shop.model("bundles").problem)


@pytest.mark.parametrize("name", PLOTS)
def test_a_saved_report_has_its_scores_and_plots_and_needs_nothing(shop_home, tmp_path, name):
    page, manifest = saved_report(shop_home, tmp_path / "a.html", name), Registry(shop_home).get(name).manifest
    assert not page.links
    assert not {"script", "img", "link"} & set(page.tags)
    assert "has no data for" not in page.text
    assert all(title in page.text for title in PLOTS[name])
    assert all(f"{score.value:.3f}" in page.text for score in manifest.scores if score.value < 10)
    assert f"Rows read {manifest.inputs[0]['rows_read']:,}" in page.text


def test_the_curves_agree_with_the_scores(shop_home):
    visits, forecast = (Registry(shop_home).get(name).manifest for name in ("visits", "forecast"))
    for key, auc in (("model", visits.scores[0].value), ("popularity", visits.scores[0].baseline_value)):
        points = visits.model["curves"]["roc"][key]
        area = sum((x2 - x1) * (y1 + y2) / 2 for (x1, y1), (x2, y2) in pairwise(points))
        assert area == pytest.approx(auc, abs=0.005)
    (low, rare), *_, (high, common) = visits.model["curves"]["calibration"]
    assert (rare, common) == pytest.approx((low, high), abs=0.15)
    assert dict(forecast.model["curves"]["coverage"])[0.8] == forecast.scores[-1].value


def test_a_report_compares_with_production_and_names_the_plots_that_it_lacks(home, tmp_path):
    manifest = Registry(home).get("bundles").manifest
    early = {task: {"chosen": "blend", "compared": {"ease": 0.205, "blend": 0.239}} for task in ("bundles", "carts")}
    scores = [replace(manifest.scores[0], value=0.987)]
    inputs = [manifest.inputs[0] | {"file": SCRIPT, "dropped": [{"reason": "returns", "rows": 1200, "lines": [7, 9]}]}]
    rewrite(home, 2, model=early | {"method": "auto"}, scores=scores, inputs=inputs, data_fingerprint="other")
    text = saved_report(home, tmp_path / "a.html", "bundles", "2").text
    assert f"by chance {manifest.scores[0].value:.3f}" in text.partition("0.987")[2]
    for words in ("no data for: Coverage of the range.", "scored on other data", "lines 7, 9 −1,200", SCRIPT):
        assert words in text
    assert text.count("blend 0.239 ease 0.205") == 2


def test_a_family_with_no_pages_of_its_own_is_listed_and_reported(shop, monkeypatch):
    monkeypatch.setattr(families, "find_spec", lambda _: None)
    families.family_of.cache_clear()
    try:
        assert "/models/prices/versions/1" in read(shop.http.get("/")).links
        assert "Prices, version 1" in read(shop.http.get("/models/prices/versions/1")).text
        assert "no page to try it on" in read(shop.http.get("/try/prices"), 404).text
    finally:
        families.family_of.cache_clear()


@pytest.mark.parametrize(
    ("value", "baseline", "higher_is_better", "words"),
    [
        (0.8, 1, False, "20% better"),
        (0.8, 1, True, "20% worse"),
        (3, 1, True, "3.0× as good"),
        (3, 1, False, "3.0× as bad"),
        (1.001, 1, True, "level"),
        (0, 0, True, "level"),
        (1, 0, True, "better"),
        (-1, -2, True, "50% better"),
    ],
)
def test_a_lead_in_words(value, baseline, higher_is_better, words):
    assert _lead(Score("", value, "", baseline, higher_is_better)) == words


def test_experiment_results_in_plain_words(home):
    shadow = start_experiment(home, 3, kind="EXPERIMENT_KIND_SHADOW", percent=100)
    Releases(Registry(home)).stop_experiment("bundles")
    split = start_experiment(home, 2, percent=50, min_customers=100)
    with serving(home) as served:
        paths = [link for link in read(served.http.get("/experiments")).links if link.startswith("/experiments/")]
        assert paths == [f"/experiments/bundles/{found.id}" for found in (split, shadow)]
        assert "in shadow on 100% of requests" in read(served.http.get(paths[1])).text
        early = read(served.http.get(paths[0]))
        report_purchases(home, split, buyers=(10, 50))
        won = read(served.http.get(paths[0]))
    assert "Too early to tell" in early.text
    assert "The version on trial wins" in won.text
    assert "revenue per customer by +4.00" in won.text
    assert ["/models/bundles/promote/2" in page.links for page in (early, won)] == [False, True]


def test_live_figures_follow_the_calls(home, monkeypatch):
    monkeypatch.setattr(live, "MIN_GAP_SECONDS", 1e-6)
    with serving(home) as served:
        assert "Measuring" in read(served.http.get("/live")).text
        for item_id in ("1001", "1001", "1001", "unknown"):
            served.http.get(f"/bundles/{item_id}")
            reply = served.http.get("/live")
        page = read(reply)
        for words in ("4 since start", "1 NOT_FOUND", "GetBundle", "Latency", served.address, "bundles version 1"):
            assert words in page.text
        assert ['"refresh"' in found.text for found in (reply, served.http.get("/live?paused"))] == [True, False]


def test_traffic_by_hand():
    def counts(quick, slow, hits):
        return Counter(
            {
                ("calls_total", "S", "M", "grpc", "OK"): quick,
                ("calls_total", "S", "Other", "http", "INTERNAL"): slow,
                ("call_seconds_bucket", "S", "M", "0.001"): quick,
                ("call_seconds_bucket", "S", "Other", "+Inf"): slow,
                ("cache_lookups_total", "local", "hit"): hits,
                ("cache_lookups_total", "local", "miss"): quick + slow - hits,
            }
        )

    traffic = live.Traffic.between(live.Sample(10, counts(500, 0, 0)), live.Sample(14, counts(598, 2, 75)))
    assert (traffic.rate, traffic.failures, traffic.hit_rate("local")) == (25, {"INTERNAL": 2}, 0.75)
    assert (traffic.milliseconds(0.5), traffic.milliseconds(0.99)) == (1, float("inf"))
    assert (traffic.of("S", "M").milliseconds(0.99), traffic.of("S", "None").milliseconds(0.5)) == (1, None)
    assert traffic.hit_rate("redis") is None


@pytest.mark.slow
def test_a_worker_imports_no_page_until_one_is_asked_for():
    script = "import sys, endcap_services.serving.worker; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "endcap_services.console.mounting" in modules
    assert not modules & {"jinja2", "pygal", "endcap_services.console.rendering"}
