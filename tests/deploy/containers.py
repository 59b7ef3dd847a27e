"""Runs a container's real command, environment and health check as a plain process.

Each gets a loopback address and a folder of its own. Only addresses and mounted paths are rewritten, so a command that
uses a path which its container does not mount fails here too.
"""

import json
import os
import random
import re
import subprocess
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from tests.support.processes import eventually, running

DEPLOY = Path(__file__).parents[2] / "deploy"
_DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"\b((?:ENDCAP|BENTOML)_\w+)=(\S+)", _DOCKERFILE))
IMAGE_ENTRYPOINT = json.loads(re.search("^ENTRYPOINT (.*)", _DOCKERFILE, re.MULTILINE)[1])


def new_address():
    return "127." + ".".join(str(random.SystemRandom().randrange(1, 255)) for _ in range(3))


class Container:
    """`mounts` gives the file or folder for each path, and `hosts` what stands for each other host that it names."""

    def __init__(self, root, address, command, environment, mounts, hosts):
        self.address, self.log = address, root / "log"
        self._root, self._mounts, self._hosts = root, mounts, hosts
        root.mkdir(parents=True, exist_ok=True)
        for target, source in mounts.items():
            place = root / target.lstrip("/")
            place.parent.mkdir(parents=True, exist_ok=True)
            if source.is_file():
                place.write_text(self._local(source.read_text()))
            else:
                place.symlink_to(source)
        self._command = list(map(self._local, command))
        own = {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"], "OMP_NUM_THREADS": "1"}
        self._options = {"env": own | {name: self._local(value) for name, value in environment.items()}, "cwd": root}

    def run(self, command=None):
        """Run its own command, or another beside it, to the end."""
        command = list(map(self._local, command)) if command else self._command
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **self._options)

    @contextmanager
    def started(self, is_ready):
        with self.log.open("a") as log, running(self._command, stdout=log, stderr=log, **self._options) as process:
            eventually(lambda: process.poll() is not None or is_ready(), 120)
            assert process.poll() is None, self.log.read_text()
            yield process

    def _local(self, text):
        text = re.sub(r"\b(0\.0\.0\.0|127\.0\.0\.1)\b", self.address, text)
        for host, address in self._hosts.items():
            text = re.sub(rf"(?<![\w.]){re.escape(host)}(?!/)", address, text)
        for target in self._mounts:
            text = re.sub(rf"(?<![\w/.-]){re.escape(target)}\b", f"{self._root}{target}", text)
        return text
