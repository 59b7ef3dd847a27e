"""Keeps web pages from calling the server through the browser of someone who can reach it."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from endcap_services.errors import PermissionDeniedError
from endcap_services.hosts import is_loopback


def refuse_other_sites(headers: Mapping[str, str], *, is_get: bool = False) -> None:
    """Browsers say where a request comes from, and a page cannot change that. Other callers say nothing."""
    if site := headers.get("sec-fetch-site"):
        follows_link = is_get and headers.get("sec-fetch-dest") == "document"
        is_foreign = site not in ("same-origin", "none") and not follows_link
    else:
        origin = headers.get("origin")
        is_foreign = origin is not None and origin.partition("://")[2] != headers.get("host")
    if is_foreign:
        raise PermissionDeniedError("a web page of another site may not call this server")


@lru_cache(16)
def refuse_other_hosts(host_header: str) -> None:
    """Any web page can point a name of its own at this machine, and would then count as the same site."""
    try:
        host = urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        host = ""
    if not (is_loopback(host) or host.endswith(".localhost")):
        raise PermissionDeniedError("a server with no --token answers only to `localhost` and loopback addresses")
