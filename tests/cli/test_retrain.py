import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest

from endcap_cli.retrain.config import read_config
from endcap_services.errors import InvalidArgumentError
from endcap_services.registry.locks import file_lock
from endcap_services.registry.registry import Registry
from endcap_services.registry.releases import Releases
from endcap_training.data.synthetic.products import products
from tests.support.processes import endcap


@pytest.fixture
def webhook():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", received
        server.shutdown()


@pytest.fixture
def shop_job(tmp_path, webhook):
    """`shop_job(factor)` scales the prices and runs the job. It gives the status, the announcements and production."""
    url, received = webhook

    def run(factor, options=""):
        if factor:
            products().select("item_id", "name", pl.col("price") * factor).write_csv(tmp_path / "list.csv")
        (tmp_path / "jobs.toml").write_text(f'webhook = "{url}"\n[prices]\ntransactions = "list.csv"\n{options}')
        received.clear()
        status = endcap("retrain", tmp_path / "jobs.toml", home=tmp_path / "home", check=False).returncode
        production = Registry(tmp_path / "home").names().get("prices", {}).get("production")
        return status, [(call["event"], call["message"]) for call in received], production

    return run


def test_a_failed_job_is_announced(shop_job):
    assert shop_job(None) == (1, [("failed", "cannot read list.csv: No such file or folder")], None)


def test_only_changed_data_is_trained_and_a_refusal_is_announced_once(shop_job):
    assert shop_job(1) == (0, [], 1)
    status, ((event, message),), production = shop_job(100)
    assert (status, event, production) == (3, "refused", 1)
    assert "mean price" in message
    assert shop_job(100) == (0, [], 1)
    assert shop_job(100, 'waive = ["shift"]') == (0, [], 2)


@pytest.mark.slow
def test_a_rollback_holds_promotion_and_its_version_never_returns(shop_job, tmp_path):
    releases = Releases(Registry(tmp_path / "home"))
    assert [shop_job(1), shop_job(1.1)] == [(0, [], 1), (0, [], 2)]
    releases.rollback("prices")
    releases.set_freeze("prices", False)
    assert shop_job(1.1) == (0, [], 1)
    releases.set_freeze("prices", True)
    status, ((event, _),), production = shop_job(1.2)
    assert (status, event, production) == (0, "held", 1)
    assert shop_job(1.2) == (0, [], 1)
    releases.set_freeze("prices", False)
    assert shop_job(1.2, "[prune]\nkeep = 0") == (0, [], 3)
    assert [version.number for version in Registry(tmp_path / "home").versions()] == [1, 3]


def test_runs_do_not_overlap(shop_job, tmp_path):
    with file_lock(Registry(tmp_path / "home").home / "retrain.lock"):
        assert shop_job(1) == (0, [], None)


def test_options_are_those_of_the_train_command(tmp_path):
    text = """
        [bundles]
        transactions = "-a b.csv"
        force = true
        waive = ["size", "shift"]
        column = {item = "Artikel"}
        date_order = "dmy"
    """
    (tmp_path / "jobs.toml").write_text(text)
    expected = [
        "--transactions=-a b.csv",
        "--force",
        "--waive=size",
        "--waive=shift",
        "--column=item=Artikel",
        "--date-order=dmy",
    ]
    assert read_config(tmp_path / "jobs.toml").jobs == {"bundles": expected}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[bundles", "is not TOML"),
        ("[weather]", "must have one or more of"),
        ("[bundles]", "--transactions"),
        ('[bundles]\ntransactions = "a"\ncolour = 1', "colour is not one of"),
        ('[bundles]\ntransactions = "a"\nseed = "x"', "--seed"),
        ('webhook = "file:///x"\n[bundles]\ntransactions = "a"', "http or https"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_anything_runs(tmp_path, text, message):
    (tmp_path / "jobs.toml").write_text(text)
    with pytest.raises(InvalidArgumentError, match=message):
        read_config(tmp_path / "jobs.toml")
