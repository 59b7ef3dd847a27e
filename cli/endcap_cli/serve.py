"""`endcap serve`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from endcap_cli.options import Command, home_option


def _setting(name: str, **details: Any) -> Callable[[Command], Command]:
    """An option that can also be set as ENDCAP_NAME."""
    variable = "ENDCAP_" + name.removeprefix("--").upper().replace("-", "_")
    return click.option(name, envvar=variable, show_envvar=True, **details)


@click.command()
@_setting("--grpc", default="127.0.0.1:50051", metavar="HOST:PORT", help="Where gRPC listens.")
@_setting("--http", default="127.0.0.1:8888", metavar="HOST:PORT", help="Where HTTP listens.")
@_setting("--workers", type=click.IntRange(1, 256), default=1, help="Serving processes. Each can use one core.")
@_setting("--redis", default="", metavar="URL", show_default=False, help="A Redis to cache recommendations in.")
@_setting("--redis-ttl", type=click.IntRange(1), default=3600, help="The longest life of a Redis key, in seconds.")
@_setting("--cache-mb", type=click.IntRange(0), default=64, help="Each worker's in-process cache. Zero turns it off.")
@_setting(
    "--admin-token", default="", show_default=False, help="Lets its holders change the registry. Prefer the variable."
)
@home_option
def serve(
    grpc: str, http: str, workers: int, redis: str, redis_ttl: int, cache_mb: int, admin_token: str, home: Path
) -> None:
    """Serve the production models over gRPC and HTTP, and follow their promotions."""
    # Calls run side by side, so a thread pool inside each would only fight the others. Libraries read this on import.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")

    from endcap_services.serving import supervisor
    from endcap_services.serving.settings import Address, Settings

    addresses = Address.parse("--grpc", grpc), Address.parse("--http", http)
    supervisor.serve(Settings(home, *addresses, workers, redis, redis_ttl, cache_mb, admin_token))
