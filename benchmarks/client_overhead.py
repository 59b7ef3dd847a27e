"""The processor time that a call costs its caller: through `Client`, and a bare stub with a deadline and token.

python benchmarks/client_overhead.py HOME
"""

import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import grpc

from endcap.channels import bearer
from endcap.client import Client
from endcap.v1.bundles_pb2 import GetBundleRequest
from endcap.v1.bundles_pb2_grpc import BundleServiceStub

ROUNDS, CALLS, TOKEN = 15, 300, "a token for the benchmark"
REQUEST = GetBundleRequest(item_id="1001", size=3, allow_fallback=True)


def microseconds(call: Callable[[GetBundleRequest], object]) -> float:
    start = time.process_time()
    for _ in range(CALLS):
        call(REQUEST)
    return (time.process_time() - start) / CALLS * 1e6


def compare(target: str) -> None:
    with grpc.insecure_channel(target) as channel, Client(target, token=TOKEN) as client:
        grpc.channel_ready_future(channel).result(60)
        bare = partial(BundleServiceStub(channel).GetBundle, timeout=5, metadata=bearer(TOKEN))
        rounds = [(microseconds(bare), microseconds(client.bundles.GetBundle)) for _ in range(ROUNDS)]
    floor, ours = map(statistics.median, zip(*rounds, strict=True))
    print(f"Bare stub: {floor:.0f} µs. Client: {ours:.0f} µs, or {ours / floor:.2f} times that.")


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    options = [f"--home={sys.argv[1]}", f"--grpc={address}", "--http=127.0.0.1:0", "--workers=1", f"--token={TOKEN}"]
    with subprocess.Popen([sys.executable, "-m", "endcap_cli", "serve", *options]) as server:
        try:
            compare(address)
        finally:
            server.terminate()
