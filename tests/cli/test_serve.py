import json
import os
import signal
import socket

import pytest

from endcap.client import Client
from endcap.v1.bundles_pb2 import GetBundleRequest
from tests.support.processes import endcap, eventually, listening
from tests.support.servers import server_process


def test_the_load_tester_calls_every_method_of_a_served_model(home):
    with server_process(home, workers=1) as (process, port, _):
        options = ("--target", f"127.0.0.1:{port}", "--duration", 0.1, "--concurrency", 2, "--requests", 10, "--json")
        results = {result["method"]: result for result in json.loads(endcap("loadtest", *options, home=home).stdout)}
    assert {"GetBundle", "CompleteCart", "BatchGetBundles"} < results.keys()
    assert all(r["calls"] and not r["errors"] and r["p50_ms"] <= r["p99_ms"] for r in results.values())
    assert process.returncode == 0


def test_the_load_tester_fails_when_calls_do(home, shop_home):
    with server_process(home, workers=1) as (_, port, _):
        options = ("--target", f"127.0.0.1:{port}", "--duration", 0.1, "--method", "GetForecast")
        done = endcap("loadtest", *options, home=shop_home, check=False)
    assert done.returncode == 1
    assert "FAILED_PRECONDITION" in done.stdout


def test_workers_are_replaced_keep_their_port_and_end_with_the_supervisor(home):
    with server_process(home, workers=2) as (process, port, started):
        second = endcap(
            "serve", "--grpc", f"127.0.0.1:{port}", "--http", "127.0.0.1:0", "--workers", 2, home=home, check=False
        )
        assert f"cannot listen on 127.0.0.1:{port}" in second.stderr

        os.kill(started()[0], signal.SIGKILL)
        eventually(lambda: len(started()) == 3)
        with Client(f"127.0.0.1:{port}") as client:
            assert client.bundles.GetBundle(GetBundleRequest(item_id="1001")).items
        process.kill()
        eventually(lambda: not listening(port))


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [("ENDCAP_GRPC", "50051", "--grpc"), ("ENDCAP_REDIS", "secret@cache", "--redis"), ("ENDCAP_HTTP", "", "in use")],
)
def test_a_bad_setting_stops_the_start(home, setting, value, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = dict.fromkeys(["ENDCAP_GRPC", "ENDCAP_HTTP"], "127.0.0.1:0")
        settings[setting] = value or f"127.0.0.1:{taken.getsockname()[1]}"
        done = endcap("serve", home=home, check=False, **settings)
    assert done.returncode == 1
    assert message in done.stderr
    assert "secret" not in done.stderr
