"""`endcap loadtest`."""

import math
import os
import secrets
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from endcap_cli.connecting import Connection, connection_options
from endcap_cli.options import home_option, json_option, stack
from endcap_services.startup import import_lightgbm_alone

HTTP_TARGET = "127.0.0.1:8888"


class _Number(click.FloatRange):
    """A range alone lets NaN through, and no figure would ever miss that as a threshold."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = float(super().convert(value, param, ctx))
        return number if math.isfinite(number) else self.fail(f"{value} is not a number", param, ctx)


_POSITIVE = _Number(0, min_open=True)

_request_options = stack(
    click.option("--method", "methods", multiple=True, help="An RPC, such as GetBundle.  [default: each model's]"),
    click.option(
        "--transport",
        type=click.Choice(["grpc", "http", "http-get"]),
        default="grpc",
        help=f"http posts JSON, and http-get calls GET /bundles/ID. --target is then the HTTP address, {HTTP_TARGET} "
        "by default.",
    ),
    click.option("--batch-size", type=click.IntRange(1, 10_000), help="Entries in each batch.  [default: the model's]"),
    click.option(
        "--keys",
        type=click.Choice(["zipf", "uniform", "distinct"]),
        default="zipf",
        help="A few requests are popular, all are equally so, or none is sent twice.",
    ),
    click.option(
        "--requests",
        type=click.IntRange(1, 10_000_000),
        help="How many different requests to draw.  [default: 1000; for distinct keys, enough]",
    ),
    click.option("--seed", type=int, help="For the draw.  [default: 0; for distinct keys, a new one]"),
    click.option("--during-experiment", is_flag=True, help="Call a model although an experiment will count the calls."),
)

_load_options = stack(
    click.option("--rate", type=_Number(0.01, 1e6), help="Calls a second, sent whatever the server does."),
    click.option("--search", is_flag=True, help="Find the highest rate that meets --max-p99."),
    click.option("--concurrency", type=click.IntRange(1, 10_000), default=16, help="Calls in flight, with no --rate."),
    click.option("--max-in-flight", type=click.IntRange(1, 100_000), default=512, help="The most at a fixed rate."),
    click.option("--duration", type=_Number(0.1), default=3.0, help="Seconds for each method, or each rate tried."),
    click.option("--warm-up", type=_Number(0), help="Seconds before that, left out.  [default: 1, or --duration]"),
    click.option("--timeout", type=_Number(0.001, 1800), default=10.0, help="Each call's deadline, in seconds."),
    click.option("--connections", type=click.IntRange(1, 1000), default=16, help="Each reaches one server worker."),
    click.option("--processes", type=click.IntRange(1, 64), default=1, help="Processes that share the load."),
)

_threshold_options = stack(
    click.option("--max-p99", type=_POSITIVE, metavar="MS", help="Fail if p99 is above this."),
    click.option("--max-error-rate", type=_Number(0, 1), default=0.0, help="Fail if a larger share of calls does."),
    click.option("--min-rate", type=_POSITIVE, help="Fail if there are fewer good replies a second."),
)


@click.command()
@_request_options
@_load_options
@_threshold_options
@json_option
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page with plots.")
@home_option
@connection_options
def loadtest(
    connection: Connection,
    home: Path,
    methods: tuple[str, ...],
    transport: Any,
    batch_size: int | None,
    as_json: bool,
    html: Path | None,
    **options: Any,
) -> None:
    """Load a running server with ids drawn from the models that it serves. Exits with 3 if a threshold is missed."""
    context = click.get_current_context()
    _check_modes(context)
    if html and not (html.parent.is_dir() and os.access(html.parent, os.W_OK)):
        raise click.BadParameter(f"{html.parent} is not a folder that can be written to", param_hint="--html")
    if options["warm_up"] is None:
        options["warm_up"] = min(1.0, options["duration"])
    if options["seed"] is None:
        # The last run's requests may still be in the server's caches.
        options["seed"] = secrets.randbits(32) if options["keys"] == "distinct" else 0

    import_lightgbm_alone()
    from endcap_cli.loadtest.engine import Target
    from endcap_cli.loadtest.server import Server
    from endcap_cli.loadtest.session import load_each
    from endcap_cli.loadtest.settings import Settings
    from endcap_cli.loadtest.workloads import ServedModels, choose

    address = connection.target if transport == "grpc" or _given(context, "target") else HTTP_TARGET
    target = Target(address, transport, connection.token, connection.tls)
    workloads = choose(ServedModels(Server(target), home), methods, transport, batch_size or 0)
    context.exit(load_each(target, workloads, Settings(**options), as_json, html))


def _check_modes(context: click.Context) -> None:
    rate, search = context.params["rate"], context.params["search"]
    if rate and search:
        raise click.UsageError("give --rate or --search, not both")
    if search and not context.params["max_p99"]:
        raise click.UsageError("--search needs --max-p99")
    if rate and _given(context, "concurrency"):
        raise click.UsageError("--concurrency is for a closed loop; with --rate, the limit is --max-in-flight")
    if not (rate or search) and _given(context, "max_in_flight"):
        raise click.UsageError("--max-in-flight needs --rate or --search; a closed loop has --concurrency")


def _given(context: click.Context, name: str) -> bool:
    return context.get_parameter_source(name) != ParameterSource.DEFAULT
