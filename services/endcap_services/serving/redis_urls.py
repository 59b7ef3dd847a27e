"""A Redis URL as a way to connect: to one server, through Sentinel, or to a cluster."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from redis import Redis, RedisCluster, Sentinel
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from endcap_services.errors import InvalidArgumentError
from endcap_services.serving.settings import Address
from endcap_services.tokens import newest_in

#: redis-py's own timeouts and retries would hold a call for seconds.
TIMEOUT_SECONDS = 0.1
_CONNECT_SECONDS = 0.5
_FORMS = "redis://HOST:PORT/DB, redis+sentinel://HOST:PORT,HOST:PORT/MASTER/DB or redis+cluster://HOST:PORT"


def connector(url: str, password_file: Path | None) -> Callable[[], Redis | RedisCluster]:
    """Checks the settings now. The password file is read at each connection, so that it can change."""
    scheme, _, rest = url.partition("://")
    scheme, _, kind = scheme.partition("+")

    def options() -> dict[str, Any]:
        given = {"socket_timeout": TIMEOUT_SECONDS, "socket_connect_timeout": _CONNECT_SECONDS}
        password = {"password": newest_in(password_file, "--redis-password-file")} if password_file else {}
        return {**given, **password, "retry": Retry(NoBackoff(), 0)}

    options()
    try:
        if kind == "sentinel":
            return _through_sentinels(scheme, rest, options)
        parse_url(url := f"{scheme}://{rest}")
        client_type = {"": Redis, "cluster": RedisCluster}[kind]
    except (ValueError, KeyError, InvalidArgumentError):
        # The URL may hold a password, so the message leaves it out.
        raise InvalidArgumentError("--redis", f"must be a URL such as {_FORMS}") from None
    return lambda: client_type.from_url(url, **options())  # type: ignore[attr-defined]


def _through_sentinels(scheme: str, rest: str, options: Callable[[], dict[str, Any]]) -> Callable[[], Redis]:
    parts = urlsplit(f"//{rest}")
    credentials, at, hosts = parts.netloc.rpartition("@")
    sentinels = [Address.parse("--redis", host) for host in hosts.split(",")]
    master, _, database = parts.path.removeprefix("/").partition("/")
    if not master:
        raise ValueError
    common = parse_url(f"{scheme}://{credentials}{at}/{database}?{parts.query}")
    common["ssl"] = bool(common.pop("connection_class", None))
    password = common.pop("sentinel_password", None)
    own = {name: value for name, value in common.items() if name.startswith("ssl")} | {"password": password}

    def connect() -> Redis:
        sentinel = Sentinel(sentinels, sentinel_kwargs=options() | own, **options() | common)
        client: Redis = sentinel.master_for(master)
        return client

    return connect
