import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

from endcap_cli.models import models
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import Registry
from endcap_services.tokens import Role, Secret
from endcap_training.bundles.trainer import BundleTrainer
from endcap_training.data.synthetic.orders import orders
from endcap_training.pipeline import train
from tests.console.pages import SCRIPT, rename, report_purchases, spoil
from tests.support.programs import program
from tests.support.registries import promote, start_experiment
from tests.support.servers import TOKEN, serving

pytestmark = pytest.mark.slow

CALLER_TOKEN = "the token of the callers"
TOKENS = {Role.CALLER: Secret(CALLER_TOKEN), Role.ADMIN: Secret(TOKEN)}
#: A name that is not `localhost`, to which browsers send no Sec-Fetch headers over plain HTTP.
SHOP_HOST = "shop.test"


@pytest.fixture(scope="module")
def browser():
    rules = f"--host-resolver-rules=MAP {SHOP_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=[rules, "--no-proxy-server"])


@contextmanager
def visiting(browser, served, host="127.0.0.1", password=None, width=1280):
    """A tab in which no script may open a dialog, no style may be refused, and nothing may be fetched elsewhere."""
    base = f"http://{host}:{served.http.base_url.port}"
    credentials = password and {"username": "anyone", "password": password}
    with browser.new_context(
        base_url=base, http_credentials=credentials, viewport={"width": width, "height": 800}
    ) as tabs:
        page, faults = tabs.new_page(), []
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(base) or faults.append(request.url))
        yield page
        assert not faults


def fits(page, *paths):
    for path in paths:
        assert page.goto(path).status == 200
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
        assert page.evaluate("getComputedStyle(document.body).margin") == "0px", "the stylesheet was refused"


@pytest.mark.parametrize("width", [1280, 360])
def test_every_page_fits_the_screen(browser, shop, home, width):
    with visiting(browser, shop, width=width) as page:
        fits(page, "/", "/live?paused", "/try/visits?user_id=U0", "/try/prices?description=Teapot")
        for name in FAMILIES:
            fits(page, f"/models/{name}", f"/models/{name}/versions/1", f"/try/{name}")
    promote(home, 3)
    spoil(home, 1)
    report_purchases(home, start_experiment(home, 2, percent=50, min_customers=100), buyers=(10, 50))
    with serving(home) as served, visiting(browser, served, width=width) as page:
        rename(served, "1001", "Teapot" * 30)
        fits(page, "/experiments", "/experiments/bundles/1", "/try/bundles?q=1001", "/models/bundles")
        fits(page, *(f"/models/bundles/{path}" for path in ("versions/2", "promote/1", "rollback")))


def test_a_product_named_like_a_script_is_shown_as_text(browser, tmp_path):
    lines = orders(baskets=600)
    lines.with_columns(lines["description"].replace("Blue Teapot", SCRIPT)).write_csv(tmp_path / "orders.csv")
    train(BundleTrainer(transactions=tmp_path / "orders.csv", method="cosine", trials=0), tmp_path)
    with serving(tmp_path) as served, visiting(browser, served) as page:
        page.goto("/")
        page.get_by_role("navigation").get_by_text("Try it").click()
        page.get_by_label("Product", exact=True).fill(SCRIPT)
        page.get_by_role("button", name="Show").click()
        expect(page.get_by_role("heading", level=2)).to_have_text(f"Goes with {SCRIPT}")
        expect(page.get_by_label("Product", exact=True)).to_have_value(SCRIPT)
        page.locator("#bundle a").first.click()
        expect(page.locator("#bundle").get_by_role("link", name=SCRIPT)).to_be_visible()
        assert page.locator("script").count() == 0


def test_empty_and_error_states(browser, tmp_path, shop):
    with serving(tmp_path) as served, visiting(browser, served) as page:
        for path, words in [
            ("/", "There are no models yet"),
            ("/try", "There is no bundles model yet"),
            ("/experiments", "There has been no experiment yet"),
            ("/live", "Nothing has called this server yet"),
            ("/models/bundles/versions/7", "has no version '7'"),
        ]:
            page.goto(path)
            expect(page.get_by_text(words)).to_be_visible()
    with visiting(browser, shop) as page:
        page.goto("/try/bundles?q=teapot")
        page.get_by_label("Discount").fill("150")
        page.get_by_role("button", name="Show").click()
        expect(page.get_by_role("alert")).to_contain_text("discount_percent")
        expect(page.get_by_label("Product", exact=True)).to_have_value("teapot")


def test_the_live_page_refreshes_by_itself(browser, home):
    with serving(home) as served, visiting(browser, served) as page:
        page.goto("/live")
        served.http.get("/bundles/1001")
        expect(page.get_by_role("rowheader", name="GetBundle")).to_be_visible(timeout=20_000)


@pytest.mark.parametrize("host", ["127.0.0.1", SHOP_HOST])
def test_sign_in_promote_and_roll_back(browser, home, host):
    spoil(home, 3)
    with serving(home, tokens=TOKENS) as served:
        with visiting(browser, served, host, "a wrong password") as page:
            assert page.goto("/").status == 401
            expect(page.get_by_role("heading")).to_have_text("Sign in")
        with visiting(browser, served, host, CALLER_TOKEN) as page:
            page.goto("/models/bundles")
            page.get_by_role("link", name="Promote version 3").click()
            page.get_by_label("Why").fill("a trial")
            for token, outcome, words in ((CALLER_TOKEN, "alert", "not the admin token"), (TOKEN, "status", "Done")):
                assert Registry(home).get("bundles").number == 1
                for waiver in page.get_by_role("checkbox").all():
                    waiver.check()
                page.get_by_label("Admin token").fill(token)
                page.get_by_role("button", name="Promote version 3").click()
                expect(page.get_by_role(outcome)).to_contain_text(words)
            page.get_by_role("link", name="Versions and history").click()
            expect(page.get_by_text("a trial")).to_be_visible()
            page.get_by_role("link", name="Roll back to version 1").click()
            page.get_by_label("Admin token").fill(TOKEN)
            page.get_by_role("button", name="Roll back").click()
            expect(page.get_by_role("heading")).to_contain_text("version 1 is production again")


@pytest.fixture
def other_site(tmp_path):
    """The port of another web server."""
    (folder := tmp_path / "site").mkdir()
    (folder / "index.html").write_text("<!doctype html><title>Another site</title>")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.mark.parametrize("host", ["127.0.0.1", SHOP_HOST])
def test_a_page_of_another_origin_gets_nothing_from_a_browser_signed_in_as_admin(browser, home, other_site, host):
    with (
        serving(home, tokens=TOKENS) as served,
        browser.new_context(http_credentials={"username": "", "password": TOKEN}) as tabs,
    ):
        page, base = tabs.new_page(), f"http://{host}:{served.http.base_url.port}"
        assert page.goto(base).status == 200
        page.goto(f"http://{host}:{other_site}")

        fetch = "([url, options]) => fetch(url, {credentials: 'include', ...options}).then(r => r.text(), () => null)"
        rpc = f"{base}/endcap.v1.RegistryService/Promote"
        post = {"method": "POST", "body": '{"name": "bundles", "version": "2"}'}
        assert page.evaluate(fetch, [f"{base}/try/bundles", {}]) is None
        assert page.evaluate(fetch, [f"{base}/bundles/1001", {}]) is None
        assert page.evaluate(fetch, [rpc, post | {"headers": {"content-type": "application/json"}}]) is None
        assert not page.evaluate(fetch, [rpc, post | {"mode": "no-cors"}])

        action = f"{base}/models/bundles/promote/2"
        form = f'<form method="post" action="{action}"><button name="production" value="1">Win</button></form>'
        page.set_content(f'<iframe src="{action}"></iframe>{form}')
        assert "Promote" not in page.frames[1].content()
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("another site")
        assert Registry(home).get("bundles").number == 1

        # The same form does work from the console's own page, with no token typed.
        page.goto(action)
        page.get_by_role("button").click()
        expect(page.get_by_role("status")).to_contain_text("Done")


def test_a_saved_report_draws_its_plots_offline(browser, shop_home, tmp_path):
    file = tmp_path / "report.html"
    assert not CliRunner().invoke(models, ["report", "visits", "--output", file, "--home", shop_home]).exit_code
    with browser.new_context(offline=True) as tabs:
        (page := tabs.new_page()).goto(file.as_uri())
        curve = page.locator("figure", has_text="ROC").locator(".series.blue path")
        expect(curve).to_have_css("stroke", "rgb(37, 99, 235)")
        assert curve.bounding_box()["width"] > 100
