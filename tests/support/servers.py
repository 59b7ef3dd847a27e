import os
import re
import subprocess
from contextlib import contextmanager
from typing import NamedTuple

import grpc
import httpx
import pytest

from endcap.client import Client
from endcap.v1.registry_pb2 import GetServerStatusRequest
from endcap_services.serving.settings import Settings
from endcap_services.serving.worker import Worker
from endcap_services.tokens import Role, Secret
from tests.support.processes import endcap_command, environment, eventually, free_port, listening, running
from tests.support.programs import program

TOKEN = "a token for the tests"
#: `make test-native` runs the tests again with this set to `native`.
ENGINE = os.environ.get("ENDCAP_TEST_ENGINE", "grpcio")


class Served(NamedTuple):
    grpc: Client
    http: httpx.Client
    address: str

    def status(self):
        return self.grpc.registry.GetServerStatus(GetServerStatusRequest())

    def model(self, name):
        return next(model for model in self.status().models if model.name == name)


@contextmanager
def serving(home, admin_token=TOKEN, **settings):
    """A real server on loopback, in this process."""
    with (
        Worker(Settings(home, **{"engine": ENGINE, "tokens": {Role.ADMIN: Secret(admin_token)}} | settings)) as worker,
        Client(str(worker.grpc_address), token=TOKEN, timeout=30) as client,
        httpx.Client(base_url=f"http://{worker.http_address}", trust_env=False, timeout=30) as http,
    ):
        yield Served(client, http, str(worker.grpc_address))


@contextmanager
def server_process(home, workers, **settings):
    """`endcap serve`, its gRPC port, and a function that gives the ids of the workers that have started so far."""
    port, log = free_port(), home / "server.log"
    defaults = {"ENDCAP_HTTP": "127.0.0.1:0", "ENDCAP_ENGINE": ENGINE, "ENDCAP_LOG_FORMAT": "text"}
    settings = defaults | settings | {"ENDCAP_GRPC": f"127.0.0.1:{port}", "ENDCAP_WORKERS": str(workers)}

    def started():
        return [int(pid) for pid in re.findall(r"\[(\d+)\] Listening", log.read_text())]

    with (
        log.open("w") as file,
        running(endcap_command("serve"), env=environment(home, **settings), stderr=file) as process,
    ):
        eventually(lambda: len(started()) == workers)
        yield process, port, started


class RedisServer(NamedTuple):
    url: str
    port: int
    process: subprocess.Popen


@contextmanager
def redis_server(port=None):
    port = port or free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with running(command, stdout=subprocess.DEVNULL) as process:
        eventually(lambda: listening(port))
        yield RedisServer(f"redis://127.0.0.1:{port}/0", port, process)


def refusal(call, request):
    """The status name and message of a call that has to fail."""
    with pytest.raises(grpc.RpcError) as failure:
        call(request)
    return failure.value.code().name, failure.value.details()


def without_id(reply):
    """A reply without the one field that is new on each call."""
    if "recommendation_id" in reply.DESCRIPTOR.fields_by_name:
        assert reply.recommendation_id
        reply.ClearField("recommendation_id")
    return reply
