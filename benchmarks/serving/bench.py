"""Draws requests from real models, and measures servers side by side."""

import os
import random
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.serving import servers
from benchmarks.serving.servers import Server
from endcap.v1.bundles_pb2 import GetBundleRequest
from endcap_cli.loadtest import keys
from endcap_cli.loadtest.engine import ClosedLoop, Mode, Result, Target, run
from endcap_services.api.codecs import JSON, PROTOBUF
from endcap_services.api.methods import methods_of
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import Registry

IN_FLIGHT, CONNECTIONS = 32, 4
ROUNDS, SECONDS, WARM_UP = 3, 1.5, 0.5


@dataclass
class Load:
    """Each run takes up the requests where the last one stopped, so that all-different keys stay so."""

    server: Server
    path: str
    requests: Sequence[bytes]
    protocol: str = "grpc"
    mode: Mode = ClosedLoop(IN_FLIGHT)  # noqa: RUF009
    sent: int = 0

    def run(self, seconds: float, **options: float) -> tuple[Result, float]:
        """Also returns the server's CPU seconds a call."""
        target = Target(self.server.grpc if self.protocol == "grpc" else self.server.http, self.protocol)
        start, before = self.sent % len(self.requests), self.server.cpu_seconds()
        requests = [*self.requests[start:], *self.requests[:start]]
        options = {"warm_up": 0, "connections": CONNECTIONS} | options
        result = run(target, self.path, requests, self.mode, seconds=seconds, **options)
        self.sent += result.sent
        return result, (self.server.cpu_seconds() - before) / result.sent


class Figures(NamedTuple):
    """Medians of the rounds."""

    rate: float
    cpu_us: float
    p99_ms: float


class Bench(ExitStack):
    def __init__(self, home: Path, scratch: Path) -> None:
        super().__init__()
        self.home, self.scratch, self.registry = home.resolve(), scratch, Registry(home)
        self.apis = {family: self.registry.load(self.registry.get(family)) for family in FAMILIES}
        self.methods = {
            method.name: (family, method)
            for family, api in self.apis.items()
            for method in methods_of(api.service)
            if api.can_answer(method)
        }
        os.sched_setaffinity(0, {servers.GENERATOR_CORE})

    @cached_property
    def floor(self) -> Load:
        api, (_, method) = self.apis["bundles"], self.methods["GetBundle"]
        request = GetBundleRequest(item_id=api.sample_request("GetBundle", random.Random(0)).item_id, size=10)
        server = self.enter_context(servers.floor(self.scratch, PROTOBUF.encode(api.answer(method, request))))
        return Load(server, "/Floor/Call", [request.SerializeToString()])

    def endcap(self, *options: object) -> Server:
        return self.enter_context(servers.endcap(self.home, *options))

    def load(self, server: Server, name: str, requests: Sequence[bytes], protocol: str = "grpc") -> Load:
        _, method = self.methods[name]
        if protocol == "http":
            as_json = {request: JSON.encode(method.request_type.FromString(request)) for request in set(requests)}
            requests = [as_json[request] for request in requests]
        return Load(server, method.path, requests, protocol)

    def requests(self, name: str, mix: keys.Mix, count: int, size: int = 0, seed: int = 0) -> list[bytes]:
        api = self.apis[self.methods[name][0]]
        return keys.draw(lambda rng: api.sample_request(name, rng, size).SerializeToString(), mix, count, seed).sequence


def side_by_side(loads: Mapping[object, Load], rounds: int = ROUNDS, seconds: float = SECONDS) -> dict[object, Figures]:
    """The loads take turns in each round, so that a change in the machine's speed touches them alike."""
    for load in loads.values():
        load.run(min(seconds, WARM_UP))
    measured: dict[object, list[tuple[float, ...]]] = {name: [] for name in loads}
    for _ in range(rounds):
        for name, load in loads.items():
            result, cpu = load.run(seconds)
            if result.errors:
                raise SystemExit(f"{name}: {result.error_messages}")
            measured[name].append((result.calls_per_second, cpu * 1e6, result.latency.percentile_ms(99)))
    return {name: Figures(*map(median, zip(*figures, strict=True))) for name, figures in measured.items()}


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def cell(value: object) -> str:
        return (
            f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}" if isinstance(value, float) else str(value)
        )

    for row in (headers, ["---"] * len(headers)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(cell, row)), "|", flush=True)
    print()
