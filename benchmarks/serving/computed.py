"""Calls that the in-process cache does not hold, beside the floor."""

from dataclasses import replace

from benchmarks.serving import servers
from benchmarks.serving.bench import Bench, print_table, side_by_side
from endcap.v1.bundles_pb2 import BatchGetBundlesRequest
from endcap.v1.forecast_pb2 import StreamForecastsRequest
from endcap_cli.loadtest.engine import ClosedLoop, FixedRate

PERSONAL = ("CompleteCart", "RecommendBusinesses")
BATCH = 1000


def uncached(bench: Bench) -> None:
    """A miss in both tiers pays for Redis's read and write. A Redis hit is on a server with no in-process cache."""
    url = bench.enter_context(servers.redis())
    server, second = bench.endcap("--redis", url), bench.endcap("--redis", url, "--cache-mb", 0)
    names = ("GetBundle", "GetForecast", "PredictVisit", *PERSONAL)
    loads = {name: bench.load(server, name, bench.requests(name, "distinct", 40_000)) for name in names}
    loads["GetBundle"].server = second  # A shop has fewer products than a run has calls.
    for name in PERSONAL:
        # The ones that the warm-up of the uncached load has just put into Redis.
        loads[f"{name}, Redis hit"] = bench.load(second, name, loads[name].requests[:200])
    figures = side_by_side({"Floor": bench.floor} | loads)
    if repeated := [name for name in names[1:] if loads[name].sent > len(loads[name].requests)]:
        raise SystemExit(f"The models have too few keys to keep these uncached: {repeated}")
    rows = ([name, f.rate, f.cpu_us, f.cpu_us / figures["Floor"].cpu_us] for name, f in figures.items())
    print_table(["All-different keys", "Calls/s", "CPU, µs", "÷ Floor"], rows)


def batches(bench: Bench) -> None:
    server, names = bench.endcap(), ("BatchGetForecasts", "BatchGetBundles", "BatchPredictVisits")
    loads = {name: bench.load(server, name, bench.requests(name, "distinct", 50, BATCH)) for name in names}
    loads["StreamForecasts"] = stream = bench.load(
        server, "StreamForecasts", bench.requests("StreamForecasts", "distinct", 20)
    )
    family, method = bench.methods["StreamForecasts"]
    parts = (bench.apis[family].stream(method, StreamForecastsRequest.FromString(r)) for r in stream.requests)
    # A server remembers each product's bundle for each shop, so a new shop in each request defeats that.
    shops = [BatchGetBundlesRequest(shop_id=f"shop {number}").SerializeToString() for number in range(1000)]
    unseen = [loads["BatchGetBundles"].requests[0] + shop for shop in shops]
    loads["BatchGetBundles, none seen before"] = bench.load(server, "BatchGetBundles", unseen)
    sizes = dict.fromkeys(loads, BATCH)
    sizes["StreamForecasts"] = sum(len(part.forecasts) for reply in parts for part in reply) / len(stream.requests)
    figures = side_by_side(
        {"Floor": bench.floor} | {name: replace(load, mode=ClosedLoop(2)) for name, load in loads.items()}
    )
    rates = {name: figures[name].rate * size for name, size in sizes.items()}
    floor = figures["Floor"].rate
    print_table(
        ["Method", "Answers/s", f"÷ Floor's {floor:,.0f} calls/s"], ([n, r, r / floor] for n, r in rates.items())
    )


def latency(bench: Bench) -> None:
    """Each at half of its own top rate."""
    server, loads = bench.endcap(), {"Floor": bench.floor}
    for name in ("GetBundle", "GetForecast", "RecommendBusinesses"):
        loads[name] = bench.load(server, name, bench.requests(name, "zipf", 200))
    top = side_by_side(loads, rounds=1)
    halved = {name: replace(load, mode=FixedRate(top[name].rate / 2)) for name, load in loads.items()}
    figures = side_by_side(halved, rounds=5, seconds=2)
    rows = ([name, f.rate, f.p99_ms, f.p99_ms / figures["Floor"].p99_ms] for name, f in figures.items())
    print_table(["Hot keys", "Calls/s", "p99, ms", "÷ Floor"], rows)
