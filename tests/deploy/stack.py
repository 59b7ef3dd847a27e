"""The services of the rendered compose file, started in the order that it gives."""

import json
import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from tests.deploy.containers import DEPLOY, IMAGE_ENTRYPOINT, IMAGE_ENVIRONMENT, Container, new_address
from tests.support.programs import program


def render(*overrides, **variables):
    files = [f"--file={DEPLOY / name}" for name in ("compose.yaml", *overrides)]
    command = [program("docker-compose"), *files, f"--env-file={os.devnull}", "--profile=*", "config", "--format=json"]
    # The rendered file still doubles the dollar signs that are meant for a shell.
    return json.loads(subprocess.check_output(command, env=variables, text=True).replace("$$", "$"))


class Stack(ExitStack):
    def __init__(self, folder, *overrides, **variables):
        super().__init__()
        self._folder = folder
        self.services = render(*overrides, ENDCAP_DATA=str(self.volume("data")), **variables)["services"]
        self.addresses = {
            name: [new_address() for _ in range(service.get("deploy", {}).get("replicas", 1))]
            for name, service in self.services.items()
        }
        #: Text in a command or a mounted file → what takes its place. Replicas are left for a name server to find.
        self.hosts = {f"{name}:": f"{one}:" for name, (one, *others) in self.addresses.items() if not others}
        self.containers, self._running, self._made = {}, {}, 0

    def volume(self, name):
        (folder := self._folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
        return folder

    def secret(self, path):
        return (self._folder / "volumes" / path).read_text().strip()

    def up(self, name):
        """Start a service after those that it depends on, and wait until it has ended well or is healthy."""
        if name not in self.containers:
            if "restart" in self.services[name]:
                self.containers[name] = [self._container(name, address) for address in self._ready_for(name)]
                for container in self.containers[name]:
                    self.start(name, container)
            else:
                self.containers[name] = [self.run(name)]
        return self.containers[name][0]

    def run(self, name, *arguments):
        """As `docker compose run`. Returns the output."""
        done = self._container(name, self._ready_for(name)[0], arguments).run()
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, name, container):
        healthy = container.started(lambda: time.sleep(0.3) or self.is_healthy(name, container))
        self._running[container] = self.enter_context(healthy)

    def stop(self, container):
        self._running[container].terminate()
        return self._running[container].wait(60)

    def is_healthy(self, name, container):
        kind, *check = self.services[name].get("healthcheck", {"test": ["CMD", "true"]})["test"]
        return container.run(["sh", "-c", *check] if kind == "CMD-SHELL" else check).returncode == 0

    def _ready_for(self, name):
        for other in self.services[name].get("depends_on", {}):
            self.up(other)
        return self.addresses[name]

    def _container(self, name, address, arguments=()):
        service, self._made = self.services[name], self._made + 1
        is_ours = "build" in service
        entrypoint = service["entrypoint"] or (IMAGE_ENTRYPOINT if is_ours else [])
        command = [*entrypoint, *(arguments or service["command"])]
        environment = (IMAGE_ENVIRONMENT if is_ours else {}) | service.get("environment", {})
        mounts = {
            mount["target"]: self.volume(mount["source"]) if mount["type"] == "volume" else Path(mount["source"])
            for mount in service.get("volumes", [])
        }
        return Container(self._folder / f"{name}-{self._made}", address, command, environment, mounts, self.hosts)
