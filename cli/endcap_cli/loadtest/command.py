"""`endcap loadtest`."""

import json
from pathlib import Path
from typing import Any

import click

from endcap_cli.options import home_option
from endcap_cli.terminal import print_table, progress

#: The share of a core past which the load tester, not the server, may be what sets the rate.
BUSY = 0.9


@click.command()
@click.option("--target", default="127.0.0.1:50051", metavar="HOST:PORT", help="The server's gRPC address.")
@click.option("--method", "methods", multiple=True, help="An RPC, such as GetBundle.  [default: each in turn]")
@click.option("--duration", type=click.FloatRange(0.1), default=3.0, help="Seconds for each method.")
@click.option("--concurrency", type=click.IntRange(1, 1000), default=16, help="Calls in flight.")
@click.option("--requests", type=click.IntRange(1), default=1000, help="How many requests to draw and cycle through.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@home_option
def loadtest(
    target: str, methods: tuple[str, ...], duration: float, concurrency: int, requests: int, as_json: bool, home: Path
) -> None:
    """Load a running server with ids drawn from its models. Fails if any call does."""
    from endcap_cli.loadtest.requests import draw_requests
    from endcap_cli.loadtest.runner import run
    from endcap_services.registry.registry import Registry

    step, results = progress(), []
    for method, drawn in draw_requests(Registry(home), methods, requests).items():
        step(f"Calling {method.name}")
        results.append(run(target, method, drawn, concurrency, duration).summary())
    if as_json:
        click.echo(json.dumps(results, indent=2))
    else:
        print_table(["Method", "Calls", "Calls/s", "p50 ms", "p90 ms", "p99 ms", "Errors"], map(_row, results))
    if busy := [result["method"] for result in results if result["generator_cpu"] > BUSY]:
        click.echo(f"The load tester used a whole core on {', '.join(busy)}, so the server may manage more.", err=True)
    if any(result["errors"] for result in results):
        raise click.ClickException("some calls failed")


def _row(result: dict[str, Any]) -> list[str]:
    latencies = [f"{value:.2f}" if (value := result[f"p{p}_ms"]) else "" for p in (50, 90, 99)]
    errors = ", ".join(f"{count:,} {status}" for status, count in result["errors"].items())
    return [result["method"], f"{result['calls']:,}", f"{result['calls_per_second']:,.0f}", *latencies, errors or "0"]
