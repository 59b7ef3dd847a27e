"""Hot keys, beside the floor and the peers."""

from collections.abc import Iterator
from urllib.parse import quote

from benchmarks.serving import servers
from benchmarks.serving.bench import Bench, Load, print_table, side_by_side
from endcap.v1.bundles_pb2 import GetBundleRequest

METHODS = ("GetBundle", "GetForecast", "RecommendBusinesses")
HOT_KEYS = 2000


def hot(bench: Bench) -> None:
    engines = {engine: bench.endcap("--engine", engine) for engine in ("grpcio", "native")}
    tags = {name: bench.registry.get(bench.methods[name][0]).tag for name in METHODS}
    folders = {name: bench.registry.stores.model_folder(tag).resolve() for name, tag in tags.items()}
    mlserver = bench.enter_context(servers.mlserver(bench.scratch, folders))

    def rows() -> Iterator[list[object]]:
        for name in METHODS:
            requests = bench.requests(name, "zipf", HOT_KEYS)
            loads = {engine: _warmed(bench.load(server, name, requests)) for engine, server in engines.items()}
            with servers.bentoml(bench.home, tags[name]) as bentoml:
                loads["mlserver"] = Load(mlserver, servers.MLSERVER_PATH, servers.for_mlserver(name, requests))
                loads["bentoml"] = bench.load(bentoml, name, requests, "http")
                rate = {key: figures.rate for key, figures in side_by_side(loads | {"floor": bench.floor}).items()}
            ratios = [rate["grpcio"] / rate[other] for other in ("floor", "mlserver", "bentoml")]
            shown = [rate[key] for key in ("floor", "mlserver", "bentoml", "grpcio")]
            yield [name, *shown, *ratios, rate["native"], rate["native"] / rate["mlserver"]]

    peers = ["Floor", "MLServer", "BentoML"]
    print_table(["Calls/s", *peers, "Endcap", *(f"÷ {peer}" for peer in peers), "Native", "÷ MLServer"], rows())


def http(bench: Bench) -> None:
    requests, server = bench.requests("GetBundle", "zipf", HOT_KEYS), bench.endcap()
    ids = [quote(GetBundleRequest.FromString(request).item_id, safe="").encode() for request in requests]
    bentoml = bench.enter_context(servers.bentoml(bench.home, bench.registry.get("bundles").tag))
    figures = side_by_side(
        {
            "BentoML, POST": bench.load(bentoml, "GetBundle", requests, "http"),
            "Endcap, POST": _warmed(bench.load(server, "GetBundle", requests, "http")),
            "Endcap, GET /bundles/{id}": _warmed(Load(server, "/bundles/", ids, "http-get")),
        }
    )
    peer = figures["BentoML, POST"].rate
    print_table(["GetBundle", "Calls/s", "÷ BentoML"], ([name, f.rate, f.rate / peer] for name, f in figures.items()))


def _warmed(load: Load) -> Load:
    every_key = Load(load.server, load.path, list(set(load.requests)), load.protocol)
    while every_key.sent < len(every_key.requests):
        every_key.run(0.3)
    return load
