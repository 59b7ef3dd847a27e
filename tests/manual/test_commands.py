"""Runs each page's commands and Python, in order, beside a synthetic shop's files, registry and server."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from endcap_cli.exits import REFUSED
from endcap_services.registry.backup import back_up
from endcap_services.registry.registry import Registry
from tests.manual.exports import write_exports
from tests.manual.pages import PAGES, blocks_in, commands_of
from tests.support.processes import eventually, free_port, running
from tests.support.registries import register_copy

#: What is not run here, and why.
ELSEWHERE = {
    r"docker |cd deploy|cp ~/exports|kubectl |curl -H": "needs a container engine; tests/deploy runs the services",
    r"^make |^pip install|\.venv/bin/": "installs or tests Endcap itself, as CI does",
    r"benchmarks[/.]": "is a benchmark",
}
if not os.environ.get("ENDCAP_TEST_ENCODER"):
    ELSEWHERE["--encoder"] = "downloads a model"
#: Commands that keep running, and what their output says once they are at work.
SERVICES = {
    "endcap serve": "Listening",
    "--every": "Deleted",
    "bentoml serve": "initialized",
    "dask scheduler": "Scheduler at",
    "dask worker": "Registered to",
}
PORTS = ("50051", "8888", "8889", "8786", "8787", "3000")


def steps_of(page):
    """Shell commands. Another test follows the page on new families, whose Python is whole modules."""
    for language, text in blocks_in(page):
        if language == "python" and page.name != "new-family.md":
            yield f"python -c {shlex.quote(text)}"
        elif language == "toml":
            yield f"printf %s {shlex.quote(text)} > jobs.toml"
        yield from (one for one in commands_of(language, text) if not any(re.search(rule, one) for rule in ELSEWHERE))


class Terminal:
    """Runs commands as written, but on this machine's free ports, and with every path inside one folder."""

    def __init__(self, folder, stack, places):
        ports = {port: str(free_port()) for port in PORTS}
        self.places = places | {f":{port}": f":{own}" for port, own in ports.items()}
        self.places |= {f"--port {port}": f"--port {own}" for port, own in ports.items()}
        self.places |= dict.fromkeys(("0.0.0.0", "10.0.0.1", "10.0.0.2"), "127.0.0.1")
        self.places |= {f" /{name}/": f" {folder}/{name}/" for name in ("backups", "srv")}
        self.places["https://chat.example"] = f"http://127.0.0.1:{free_port()}"
        self.folder, self.stack, self.exports = folder, stack, []
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("ENDCAP_")} | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(folder),
            "HF_HOME": os.environ.get("HF_HOME", str(Path("~/.cache/huggingface").expanduser())),
            "ENDCAP_GRPC": f"127.0.0.1:{ports['50051']}",
            "ENDCAP_HTTP": f"127.0.0.1:{ports['8888']}",
            "ENDCAP_TARGET": f"127.0.0.1:{ports['50051']}",
            "ENDCAP_WORKERS": "1",
            "no_proxy": "127.0.0.1",
        }

    def run(self, command):
        for written, own in self.places.items():
            command = command.replace(written, own)
        if command.startswith("export "):
            self.exports.append(command)
            return
        # Without --fail, curl takes any reply for success.
        script = "\n".join([*self.exports, "exec " + re.sub("^curl ", "curl --fail ", command)])
        log = self.folder / f"{len(list(self.folder.glob('*.log')))}.log"
        sign = next((sign for words, sign in SERVICES.items() if words in command), None)
        with log.open("w") as output:
            options = {"cwd": self.folder, "env": self.environment, "stdout": output, "stderr": subprocess.STDOUT}
            if sign:
                service = self.stack.enter_context(running(["bash", "-c", script], **options))
                eventually(lambda: sign in log.read_text() or service.poll() is not None, 180)
                is_sound = service.poll() is None
            else:
                status = subprocess.run(["bash", "-c", script], timeout=600, **options).returncode
                # Whether a load test's p99 is met depends on the machine.
                is_sound = status == 0 or (status == REFUSED and "--max-p99" in command)
        assert is_sound and "Traceback" not in log.read_text(), f"{command}\n{log.read_text()}"  # noqa: PT018


@pytest.fixture
def folder(once, shop_home, tmp_path):
    """The files, and a registry that has each model and a second version of bundles."""

    def build(folder):
        write_exports(folder)
        back_up(Registry(shop_home), folder / ".endcap")
        register_copy(folder / ".endcap", "bundles", held_out="a copy")

    return shutil.copytree(once("manual", build), tmp_path / "user")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if any(steps_of(page))], ids=lambda page: page.name)
def test_the_commands_work(page, folder, request):
    steps, places = list(steps_of(page)), {}
    if any("ENDCAP_DATABASE_URL" in step for step in steps):
        location = request.getfixturevalue("shared").location
        places = {
            "postgresql://endcap:PASSWORD@db.internal/endcap": shlex.quote(location.database_url),
            "s3://shop-models/endcap": location.artifact_url,
        }
    with ExitStack() as stack:
        terminal = Terminal(folder, stack, places)
        if not any(step.startswith("endcap serve") for step in steps):
            terminal.run("endcap serve")
        for step in steps:
            terminal.run(step)


def test_every_endcap_command_in_the_manual_is_run():
    shown = [one for page in PAGES for block in blocks_in(page) for one in commands_of(*block)]
    shown = {one for one in shown if one.startswith("endcap ") and "--encoder" not in one}
    assert len(shown) > 40
    assert shown <= {step for page in PAGES for step in steps_of(page)}
