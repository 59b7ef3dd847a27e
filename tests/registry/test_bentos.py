"""A version is an ordinary Bento, which stock BentoML can move and serve without Endcap."""

import json
import os
import random
import subprocess
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest
from google.protobuf import json_format

from endcap_services.api.methods import methods_of
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import Registry
from tests.support.processes import eventually, free_port, running
from tests.support.registries import register_copy


@pytest.fixture(scope="module")
def stock_python(tmp_path_factory):
    """An interpreter that has this one's libraries, less Endcap and all that only Endcap's own commands need."""
    root = tmp_path_factory.mktemp("stock")
    venv.create(root, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": root}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(
            name in entry.name.lower() for name in ("endcap", "grpc", "redis", "polars", "sqlalchemy", "implicit")
        ):
            (packages / entry.name).symlink_to(entry)
    python = root / "bin" / "python"
    assert subprocess.run([python, "-I", "-c", "import endcap_services"], capture_output=True).returncode
    return python


def stock_bentoml(python, store, *arguments):
    settings = {"BENTOML_HOME": str(store), "BENTOML_DO_NOT_TRACK": "True", "OMP_NUM_THREADS": "1"}
    return {"command": [python, "-m", "bentoml", *arguments], "env": settings, "cwd": python.parent}


def run(command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def ready(http):
    try:
        return http.get("/readyz").is_success
    except httpx.TransportError:
        return False


def assert_served_alike(python, store, registry, version):
    api, port = registry.load(version), free_port()
    serve = stock_bentoml(python, store, "serve", version.tag, "--host", "127.0.0.1", "--port", port)
    with (
        running(**serve) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as http,
    ):
        eventually(lambda: server.poll() is not None or ready(http), 120)
        for method in (method for method in methods_of(api.service) if not method.streams):
            request = api.sample_request(method.name, random.Random(1))
            expected = api.answer(method, request)
            reply = http.post(method.path, json=json_format.MessageToDict(request))
            assert json_format.Parse(reply.text, type(expected)()) == expected
            assert expected.model_version == str(version.number)
            refusal = http.post(method.path, json={})
            assert (refusal.status_code, refusal.json()["code"]) == (400, "INVALID_ARGUMENT")


@pytest.mark.slow
def test_the_second_version_built_in_a_process_travels_and_serves(stock_python, trained, tmp_path):
    home, elsewhere, archive = tmp_path / "home", tmp_path / "elsewhere", tmp_path / "version.bento"
    first = register_copy(home, "visits", trained("visits"))
    register_copy(home, "bundles", trained("bundles"), held_out="the first")
    second = register_copy(home, "bundles", trained("bundles"), held_out="the second")

    listed = json.loads(run(**stock_bentoml(stock_python, home / "bentoml", "list", "--output", "json")))
    assert {first.tag, second.tag} < {bento["tag"] for bento in listed}
    run(**stock_bentoml(stock_python, home / "bentoml", "export", second.tag, archive))
    run(**stock_bentoml(stock_python, elsewhere, "import", archive))

    (manifest,) = elsewhere.glob("models/*/*/manifest.json")
    assert json.loads(manifest.read_text())["held_out"] == "the second"
    (requirements,) = elsewhere.glob("bentos/*/*/env/python/requirements.txt")
    assert "numpy==" in requirements.read_text()
    assert "endcap" not in requirements.read_text().lower()
    assert_served_alike(stock_python, elsewhere, Registry(home), second)


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "bundles"])
@pytest.mark.slow
def test_every_other_family_serves_too(stock_python, trained, name):
    registry = Registry(trained(name))
    assert_served_alike(stock_python, registry.stores.root, registry, registry.get(name))


def test_building_opens_no_connection_and_starts_no_installer(trained, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        f"log = open({str(tmp_path / 'events')!r}, 'a', buffering=1)\n"
        "def record(event, details):\n"
        "    if event in ('socket.connect', 'socket.getaddrinfo', 'subprocess.Popen'):\n"
        "        print(event, details[:2], file=log)\n"
        "sys.addaudithook(record)\n"
    )
    source = trained("bundles")
    monkeypatch.setenv("PYTHONPATH", os.fspath(tmp_path))
    register_copy(tmp_path / "home", "bundles", source)
    events = (tmp_path / "events").read_text()
    assert not [word for word in ("socket.", "'pip'", "uv'") if word in events]
