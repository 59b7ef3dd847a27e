import os
import signal
import socket

import pytest

from endcap.client import Client
from endcap.v1.bundles_pb2 import GetBundleRequest
from tests.support.processes import endcap, eventually, listening
from tests.support.servers import server_process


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
