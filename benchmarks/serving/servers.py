"""Starts each server on loopback, held to one core."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from tests.support.processes import endcap_command, environment, eventually, free_port, listening

SERVER_CORE, GENERATOR_CORE = sorted(os.sched_getaffinity(0))[:2]
MLSERVER_PATH = "/inference.GRPCInferenceService/ModelInfer"
_PEERS, _MLSERVER = Path(__file__).with_name("peers"), Path(__file__).with_name(".mlserver")
# pip finds no solution whenever the newest releases of MLServer's two tracing packages differ.
_MLSERVER_PINS = ["mlserver==1.7.1", *(f"opentelemetry-instrumentation-{name}==0.66b2" for name in ("fastapi", "grpc"))]
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS")}


class Server(NamedTuple):
    process: psutil.Process
    grpc: str = ""
    http: str = ""

    def cpu_seconds(self) -> float:
        return sum(sum(p.cpu_times()[:2]) for p in (self.process, *self.process.children(recursive=True)))


@contextmanager
def floor(scratch: Path, reply: bytes) -> Iterator[Server]:
    port = free_port()
    (scratch / "reply").write_bytes(reply)
    with _started([sys.executable, _PEERS / "floor.py", port, scratch / "reply"], port) as process:
        yield Server(process, f"127.0.0.1:{port}")


@contextmanager
def endcap(home: Path, *options: object, workers: int = 1, core: int | None = SERVER_CORE) -> Iterator[Server]:
    grpc, http = f"127.0.0.1:{free_port()}", f"127.0.0.1:{(port := free_port())}"
    command = endcap_command("serve", "--grpc", grpc, "--http", http, "--workers", workers, *options)
    with _started(command, port, environment(home), core) as process:
        _await_ok(f"http://{http}/healthz")
        yield Server(process, grpc, http)


@contextmanager
def redis() -> Iterator[str]:
    port = free_port()
    with _started(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""], port, core=GENERATOR_CORE):
        yield f"redis://127.0.0.1:{port}"


@contextmanager
def bentoml(home: Path, tag: str) -> Iterator[Server]:
    port = free_port()
    command = [sys.executable, "-m", "bentoml", "serve", tag, "--host", "127.0.0.1", "--port", port]
    settings = {"BENTOML_HOME": str(home / "bentoml"), "BENTOML_DO_NOT_TRACK": "True"}
    settings["BENTOML_CONFIG_OPTIONS"] = "services.logging.access.enabled=false"
    with _started(command, port, environment(home, **settings, **_ONE_THREAD)) as process:
        _await_ok(f"http://127.0.0.1:{port}/readyz")
        yield Server(process, http=f"127.0.0.1:{port}")


@contextmanager
def mlserver(scratch: Path, models: Mapping[str, Path]) -> Iterator[Server]:
    """`models` is each method's model folder. With no worker pool and no access log, as it is quickest on one core."""
    ports = {name: free_port() for name in ("grpc_port", "http_port", "metrics_port")}
    (root := scratch / "mlserver").mkdir()
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
    (root / "settings.json").write_text(json.dumps(settings))
    for name, folder in models.items():
        (root / name).mkdir()
        model = {"name": name, "implementation": "mlserver_runtime.Runtime", "parameters": {"uri": str(folder)}}
        (root / name / "model-settings.json").write_text(json.dumps(model))
    sources = [_PEERS, *(_PEERS.parents[2] / folder for folder in ("protos", "services"))]
    # MLServer needs protobuf 6, which reads our stubs once it is told not to mind that they are newer.
    variables = {"PYTHONPATH": os.pathsep.join(map(str, sources)), "TEMPORARILY_DISABLE_PROTOBUF_VERSION_CHECK": "true"}
    command = [_mlserver_program("mlserver"), "start", root]
    with _started(command, ports["grpc_port"], os.environ | variables | _ONE_THREAD, folder=root) as process:
        for name in models:
            _await_ok(f"http://127.0.0.1:{ports['http_port']}/v2/models/{name}/ready")
        yield Server(process, f"127.0.0.1:{ports['grpc_port']}")


def for_mlserver(method: str, requests: Sequence[bytes]) -> list[bytes]:
    different = list(set(requests))
    command = [_mlserver_program("python"), _PEERS / "mlserver_requests.py", method]
    lines = subprocess.check_output(command, input="\n".join(request.hex() for request in different), text=True)
    wrapped = dict(zip(different, map(bytes.fromhex, lines.split()), strict=True))
    return [wrapped[request] for request in requests]


def _mlserver_program(name: str) -> Path:
    if not (_MLSERVER / "bin/mlserver").exists():
        subprocess.run([sys.executable, "-m", "venv", _MLSERVER], check=True)
        same = [f"{library}=={version(library)}" for library in ("grpcio", "lightgbm", "numpy", "scipy")]
        subprocess.run([_MLSERVER / "bin/pip", "install", "--quiet", *_MLSERVER_PINS, *same], check=True)
    return _MLSERVER / "bin" / name


def _await_ok(url: str) -> None:
    def is_ok() -> bool:
        try:
            return client.get(url).is_success
        except httpx.TransportError:
            return False

    with httpx.Client(trust_env=False, timeout=60) as client:
        eventually(is_ok)


@contextmanager
def _started(
    command: Sequence[object],
    port: int,
    variables: Mapping[str, str] | None = None,
    core: int | None = SERVER_CORE,
    folder: Path | None = None,
) -> Iterator[psutil.Process]:
    cores = f"{SERVER_CORE},{GENERATOR_CORE}" if core is None else str(core)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(["taskset", "-c", cores, *map(str, command)], env=variables, cwd=folder, **quiet)
    try:
        eventually(lambda: listening(port) or (process.poll() is not None and sys.exit(f"This failed: {command}")))
        yield process
    finally:
        if process.poll() is None:
            family = [process, *process.children(recursive=True)]
            process.send_signal(signal.SIGTERM)
            for survivor in psutil.wait_procs(family, timeout=5)[1]:
                survivor.kill()
