import json
import shlex
import subprocess
from types import SimpleNamespace

import polars as pl
import pytest

from endcap_services.console.asking import grpcurl_command
from endcap_services.console.families.forecast import outlook
from endcap_services.predictors.artifact import Artifact
from endcap_services.registry.registry import Registry
from endcap_services.serving.settings import Address
from endcap_services.tokens import Access, Role, Secret
from endcap_training.data.synthetic.sales import sales
from tests.console.pages import SCRIPT, read, rename
from tests.support.programs import program
from tests.support.servers import TOKEN, serving


def tried(served, name, status=200, **fields):
    return read(served.http.get(f"/try/{name}", params=fields), status)


def same_call(served, page):
    """What the API answers to the request in the page's command."""
    *_, request, address, method = shlex.split(page.command)
    assert address == served.address
    return served.http.post(f"/{method}", json=json.loads(request)).json()


def test_a_product_found_by_name_has_the_bundle_that_the_api_gives(shop):
    page = tried(shop, "bundles", q="teaPOT blue", discount="25", size="3")
    reply = same_call(shop, page)
    assert (reply["product"]["name"], len(reply["items"])) == ("Blue Teapot", 3)
    for item in reply["items"]:
        assert (
            f"{item['name']} {item['item_id']} Often bought together {item['price']} {item['bundle_price']}"
            in page.text
        )
    assert "All together {list_total} {total}".format(**reply["price"]) in page.text
    assert float(reply["price"]["total"]) == pytest.approx(0.75 * float(reply["price"]["list_total"]), abs=0.01)


def test_a_chosen_product_lasts_until_the_search_changes(shop):
    form = tried(shop, "bundles", q="teapot", item_id="1007").hidden
    assert '"1007"' in tried(shop, "bundles", **form, q="teapot", discount="5").command
    assert '"1002"' in tried(shop, "bundles", **form, q="1002").command
    assert "No product has “zebra”" in tried(shop, "bundles", **form, q="zebra").text


def test_a_forecast_has_every_horizon_and_its_interval(shop):
    page = tried(shop, "forecast", q="1001", shop_id="2")
    reply = same_call(shop, page)
    assert "Jan 2025 {units:.1f} {lower:.0f} to {upper:.0f}".format(**reply) in page.text
    assert all(words in page.text for words in ("Mar 2025", "Sold", "Starting point"))


def test_a_pairs_history_is_what_the_file_says_it_sold(shop_home):
    registry = Registry(shop_home)
    version = registry.get("forecast")
    arrays = Artifact.load(registry.stores.model_folder(version.tag), version.manifest).arrays
    last_year = sales().filter(pl.col("date").dt.year() == 2024)
    for (shop_id, item_id), rows in list(last_year.group_by("shop_id", "item_id", maintain_order=True))[::20]:
        months = dict(rows.group_by(pl.col("date").dt.month()).agg(pl.sum("quantity")).iter_rows())
        assert outlook._sold(arrays, str(shop_id), str(item_id)) == [months.get(month, 0) for month in range(1, 13)]


def test_a_version_without_sales_history_says_so(shop, monkeypatch):
    monkeypatch.setattr(outlook, "_ARRAYS", ("shop_ids", "item_ids"))
    assert "Past sales cannot be shown" in tried(shop, "forecast").text


def test_next_places_are_those_that_the_api_gives(shop):
    page = tried(shop, "visits", user_id="U0")
    places = same_call(shop, page)["businesses"]
    assert len(places) == 10
    assert all(f"{rank}. {place['business_id']} " in page.text for rank, place in enumerate(places, 1))
    assert "knows nothing of this user" in tried(shop, "visits", user_id="a stranger").text


def test_a_price_is_the_one_that_the_api_gives(shop):
    page = tried(shop, "prices", description="Yellow Teapot")
    assert f"About {same_call(shop, page)['price']}" in page.text


@pytest.mark.parametrize(
    ("name", "fields", "status", "words"),
    [
        ("bundles", {"discount": "lots"}, 400, "discount_percent"),
        ("bundles", {"size": "1e99"}, 400, "size"),
        ("bundles", {"item_id": SCRIPT}, 404, SCRIPT),
        ("bundles", {"version": "7"}, 404, "no version '7'"),
        ("forecast", {"shop_id": "nowhere"}, 404, "does not know 'nowhere'"),
        ("visits", {"user_id": "x" * 200}, 400, "longer than"),
    ],
)
def test_a_bad_field_is_explained_on_the_page(shop, name, fields, status, words):
    page = tried(shop, name, status, **fields)
    assert words in page.text.replace("Size", "size")
    assert f"/try/{name}" in page.links


def test_a_name_in_the_live_catalogue_is_found_and_stays_text(home):
    with serving(home) as served:
        rename(served, "1001", SCRIPT)
        page = tried(served, "bundles", q="alert(1)", version="2")
    assert f"Goes with {SCRIPT}" in page.text
    assert "Answered by version 2" in page.text


def test_the_command_is_quoted_for_a_shell_and_holds_no_token(home):
    shop_id = 'it\'s "$(echo x)" `echo y`; \\ é'
    with serving(home, tokens={Role.CALLER: Secret(TOKEN)}) as served:
        reply = served.http.get("/try/bundles", params={"shop_id": shop_id}, auth=("", TOKEN))
    assert TOKEN not in reply.text
    script = 'ENDCAP_TOKEN=mine; grpcurl() { printf "%s\\n" "$@"; }; ' + read(reply).command
    words = subprocess.check_output(["sh", "-c", script], text=True).splitlines()
    assert words[:4] == ["-plaintext", "-H", "authorization: Bearer mine", "-d"]
    assert json.loads(words[4])["shop_id"] == shop_id


@pytest.mark.parametrize(
    ("host", "client_ca", "expected"),
    [
        ("0.0.0.0", None, "grpcurl -d '{}' shop.example:50051 S/M"),
        ("::1", "ca.pem", "grpcurl -cert client.pem -key client.key -d '{}' '[::1]:50051' S/M"),
    ],
)
def test_the_command_fits_the_servers_address_and_tls(host, client_ca, expected):
    settings = SimpleNamespace(grpc=Address(host, 50051), tls=SimpleNamespace(client_ca=client_ca))
    request = SimpleNamespace(url=SimpleNamespace(hostname="shop.example"))
    visit = SimpleNamespace(server=SimpleNamespace(settings=settings, access=Access({})), request=request)
    assert grpcurl_command(visit, "/S/M", "{}") == expected


@pytest.mark.slow
def test_each_command_runs_in_grpcurl(shop):
    program("grpcurl")
    for name, fields in (
        ("bundles", {}),
        ("forecast", {}),
        ("visits", {"user_id": "U0"}),
        ("prices", {"description": "Kid's cup"}),
    ):
        printed = subprocess.check_output(["sh", "-c", tried(shop, name, **fields).command], timeout=30)
        assert json.loads(printed)["model_version"] == "1"
