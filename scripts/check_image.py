"""Build both images with buildah, and serve the demo's models from them as their own user.

It needs no container engine. Run it as root on Debian.
The base image is made with mmdebstrap, unless BASE_IMAGE names one.
"""

import json
import os
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from endcap.client import Client
from endcap.v1.bundles_pb2 import GetBundleRequest
from endcap.v1.registry_pb2 import GetServerStatusRequest, PromoteRequest
from endcap_services.families import FAMILIES
from endcap_training.data.synthetic.orders import orders

PROJECT = Path(__file__).parent.parent
USER = 10001
TRAINING_LIBRARIES = ("bentoml", "gensim", "implicit", "optuna", "polars", "sklearn")
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


class Images:
    """Everything is kept under `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._buildah = ["buildah", f"--root={folder / 'storage'}", f"--runroot={folder / 'run'}"]
        self._volumes = []
        for name, place in (("home", "/var/lib/endcap"), ("tokens", "/secrets/tokens")):
            (folder / name).mkdir()
            os.chown(folder / name, USER, USER)
            self._volumes.append(f"--volume={folder / name}:{place}")

    def buildah(self, *arguments: object) -> str:
        return subprocess.check_output([*self._buildah, *map(str, arguments)], text=True).strip()

    def make_base(self) -> str:
        """Debian with Python, which trusts the same authorities as this machine."""
        archive, trusted = self.folder / "base.tar", ssl.get_default_verify_paths().cafile or CERTIFICATES
        options = [
            "--include=python3,python3-venv,ca-certificates",
            f"--customize-hook=upload {trusted} {CERTIFICATES}",
        ]
        subprocess.run(["mmdebstrap", "--quiet", "--variant=minbase", *options, "bookworm", archive], check=True)
        container = self.buildah("from", "scratch")
        self.buildah("add", container, archive, "/")
        self.buildah("config", "--env=PATH=/usr/sbin:/usr/bin:/sbin:/bin", f"--env=PIP_CERT={CERTIFICATES}", container)
        self.buildah("commit", "--quiet", "--rm", container, "base")
        return "localhost/base"

    def build(self, target: str, base: str) -> None:
        options = ["--isolation=chroot", "--layers", f"--target={target}", f"--build-arg=BASE_IMAGE={base}"]
        self.buildah("build", *options, f"--tag={target}", f"--file={PROJECT / 'deploy/Dockerfile'}", PROJECT)
        self.buildah("from", f"--name={target}", f"localhost/{target}")
        # Otherwise buildah may mount an empty volume of its own over the one that it is given.
        self.buildah("config", "--volume=/var/lib/endcap-", target)

    def command(self, target: str, *arguments: str) -> list[str]:
        return [*self._buildah, "run", "--isolation=chroot", *self._volumes, target, "--", *arguments]

    def run(self, target: str, *arguments: str) -> str:
        return subprocess.check_output(self.command(target, *arguments), text=True).strip()


def check_contents(images: Images) -> None:
    found = f"from importlib.util import find_spec; print(list(filter(find_spec, {TRAINING_LIBRARIES})))"
    assert images.run("serving", "python3", "-c", found) == "[]"
    for target in ("serving", "full"):
        assert images.run(target, "id", "-u") == str(USER)
        print(f"{target}: {images.run(target, 'du', '-sm', '/opt/endcap').split()[0]} MB of Python packages")


def check_serving(images: Images) -> None:
    print(images.run("full", "endcap", "fill", "/data"))
    images.run("serving", "endcap", "secrets", "create", "/secrets/tokens/caller", "/secrets/tokens/admin")
    token, admin = ((images.folder / "tokens" / name).read_text().strip() for name in ("caller", "admin"))
    grpc, http, health = free_port(), free_port(), free_port()
    ports = [f"--grpc=0.0.0.0:{grpc}", f"--http=0.0.0.0:{http}", f"--health=0.0.0.0:{health}"]
    tokens = ["--token-file=/secrets/tokens/caller", "--admin-token-file=/secrets/tokens/admin"]
    with (
        subprocess.Popen(images.command("serving", "endcap", "serve", "--workers=2", *ports, *tokens)) as runner,
        Client(f"127.0.0.1:{grpc}", token=admin) as client,
        httpx.Client(base_url=f"http://127.0.0.1:{http}", trust_env=False) as web,
    ):
        try:
            wait_until(lambda: web.get(f"http://127.0.0.1:{health}/healthz").is_success)
            assert {process.uids().effective for process in server_processes(runner)} == {USER}
            assert web.get("/bundles/1001").status_code == 401
            web.headers["authorization"] = f"Bearer {token}"
            assert all(web.get(path).is_success for path in ("/bundles/1001", "/docs", "/metrics"))
            assert len(client.registry.GetServerStatus(GetServerStatusRequest()).models) == len(FAMILIES)

            loadtest = ["endcap", "loadtest", f"--target=127.0.0.1:{grpc}", tokens[0], "--duration=0.2", "--json"]
            results = json.loads(images.run("serving", *loadtest))
            print(f"{len(results)} methods answered {sum(result['calls_sent'] for result in results):,} calls")

            # A version that the other image trains displaces the demo's, and the server has to follow.
            orders().write_csv(images.folder / "home" / "orders.csv")
            options = ["--transactions=/var/lib/endcap/orders.csv", "--method=linear", "--trials=0"]
            images.run("full", "endcap", "train", "bundles", *options)
            wait_until(lambda: client.bundles.GetBundle(GetBundleRequest(item_id="1001")).model_version == "2")
            client.registry.Promote(PromoteRequest(name="bundles", version="1", overrides={"force": True}))
            wait_until(lambda: client.bundles.GetBundle(GetBundleRequest(item_id="1001")).model_version == "1")
        finally:
            for process in server_processes(runner)[:1]:
                process.terminate()
    assert runner.returncode == 0


def server_processes(runner: "subprocess.Popen[bytes]") -> list[psutil.Process]:
    """The supervisor first."""
    below = psutil.Process(runner.pid).children(recursive=True)
    return [process for process in below if process.cmdline()[0].startswith("/opt/endcap")]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(condition: Callable[[], bool]) -> None:
    for _ in range(600):
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.2)
    sys.exit("The server did not get there in two minutes.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        built = Images(Path(scratch))
        try:
            base_image = os.environ.get("BASE_IMAGE") or built.make_base()
            for stage in ("serving", "full"):
                built.build(stage, base_image)
            check_contents(built)
            check_serving(built)
        finally:
            built.buildah("rm", "--all")
    print(f"Both images work, as user {USER}.")
