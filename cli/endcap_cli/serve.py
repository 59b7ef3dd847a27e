"""`endcap serve`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from endcap_cli.options import Command, home_option, setting, stack
from endcap_services.serving import defaults

_FILE = click.Path(dir_okay=False, exists=True, path_type=Path)
_TOKENS = {
    "--token": "Callers send this. Required unless both ports are on loopback.",
    "--catalog-token": "Allows CatalogService alone.",
    "--metrics-token": "Allows /metrics alone.",
    "--admin-token": "Allows everything. Without one, no call can change the registry.",
}


def _token_settings(name: str, purpose: str) -> Callable[[Command], Command]:
    return stack(
        setting(name, default="", show_default=False, help=purpose),
        setting(f"{name}-file", type=_FILE, help="The same, one a line. Changes apply within a second."),
    )


@click.command()
@setting("--grpc", default="127.0.0.1:50051", metavar="HOST:PORT", help="Where gRPC listens.")
@setting("--http", default="127.0.0.1:8888", metavar="HOST:PORT", help="Where HTTP listens.")
@setting("--health", metavar="HOST:PORT", help="A further port, with no TLS, for /healthz and /livez alone.")
@setting("--workers", type=click.IntRange(1, 256), show_default="one a core", help="Serving processes.")
@setting("--engine", type=click.Choice(defaults.ENGINES), default=defaults.ENGINE, help="The gRPC server.")
@setting(
    "--max-queue", type=click.IntRange(1, 2000), default=defaults.MAX_QUEUE, help="Calls that may wait in a worker."
)
@setting(
    "--connection-age",
    "connection_age_seconds",
    type=click.IntRange(0, 10**6),
    show_default=str(defaults.CONNECTION_AGE_SECONDS),
    help="Seconds until a caller is asked to connect again, which spreads the load. Zero means never.",
)
@setting(
    "--drain",
    "drain_seconds",
    type=click.IntRange(0, 3600),
    default=0,
    help="Seconds to go on serving after SIGTERM, as not ready.",
)
@setting(
    "--grace",
    "grace_seconds",
    type=click.IntRange(1, 3600),
    default=defaults.GRACE_SECONDS,
    help="Seconds that calls in flight then get.",
)
@setting(
    "--redis", "redis_url", default="", metavar="URL", show_default=False, help="A Redis to cache recommendations in."
)
@setting("--redis-password-file", type=_FILE, help="Its password.")
@setting(
    "--redis-ttl",
    "redis_ttl_seconds",
    type=click.IntRange(1, 10**8),
    default=defaults.REDIS_TTL_SECONDS,
    help="The longest life of a Redis key, in seconds.",
)
@setting(
    "--cache-mb",
    "cache_megabytes",
    type=click.IntRange(0),
    default=defaults.CACHE_MEGABYTES,
    help="Each worker's in-process cache. Zero turns it off.",
)
@stack(*(_token_settings(*token) for token in _TOKENS.items()))
@setting("--tls-cert", type=_FILE, help="A PEM certificate chain, which turns on TLS for both ports.")
@setting("--tls-key", type=_FILE, help="Its key.")
@setting("--tls-client-ca", type=_FILE, help="Callers must show a certificate from this authority.")
@setting("--log-format", type=click.Choice(["text", "json"]), show_default="text on a terminal, else json")
@setting("--access-log", is_flag=True, help="Log every call.")
@setting("--otlp-endpoint", default="", metavar="URL", show_default=False, help="An OTLP/HTTP collector for traces.")
@home_option
def serve(**options: Any) -> None:
    """Serve the production models over gRPC and HTTP, and follow their promotions."""
    from endcap_services.serving import supervisor
    from endcap_services.serving.settings import Address, Settings
    from endcap_services.serving.tls import Tls
    from endcap_services.tokens import Role, Secret

    for name in ("grpc", "http", "health"):
        if options[name] is not None:
            options[name] = Address.parse(f"--{name}", options[name])
    names = {role: role.value.removeprefix("--").replace("-", "_") for role in Role}
    options["tokens"] = {role: Secret(options.pop(name), options.pop(f"{name}_file")) for role, name in names.items()}
    options["tls"] = Tls.of(*map(options.pop, ("tls_cert", "tls_key", "tls_client_ca")))
    options["log_format"] = options["log_format"] or ("text" if sys.stderr.isatty() else "json")
    if not options["workers"]:
        from loky import cpu_count  # It heeds a container's quota, which the standard library does not.

        options["workers"] = cpu_count()
    supervisor.serve(Settings(**options))
