"""Puts a visitor's question to a model, through the endpoints that gRPC and HTTP call."""

import ipaddress
import json
import shlex
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlencode

from endcap_services.api.base import ModelApi
from endcap_services.api.codecs import JSON, PROTOBUF
from endcap_services.tokens import Role

if TYPE_CHECKING:  # A saved report has no use for a server.
    from endcap_services.console.visit import Visit

#: How many products are offered before a search, and after one.
SUGGESTIONS, MAX_MATCHES = 6, 12


class Choice(NamedTuple):
    id: str
    name: str


class Question:
    """One visit to a model's Try it page."""

    def __init__(self, visit: "Visit", name: str) -> None:
        self.visit, self.field = visit, visit.field
        model = visit.server.follower.models[name]
        self.routes = model.require_routes()
        #: The version that the form asks for, or production. Its ids and names fill the form's lists.
        self.api: ModelApi[Any] = model.pinned(self.routes, self.field("version") or "production")
        #: The grpcurl command of the first call.
        self.command = ""

    def ask(self, method: str, **request: Any) -> Any:
        """The reply to a request, whose fields are as in JSON. Empty ones are left out."""
        path = f"/{self.api.service.full_name}/{method}"
        endpoint = next(rpc.endpoint for rpc in self.visit.server.rpcs if rpc.endpoint.method.path == path)
        request.setdefault("model_version", self.field("version"))
        text = json.dumps({name: value for name, value in request.items() if value})
        self.command = self.command or grpcurl_command(self.visit, path, text)
        message = JSON.decode(text.encode(), endpoint.method.request_type)
        return PROTOBUF.decode(endpoint.compute(PROTOBUF, PROTOBUF.encode(message)), endpoint.method.reply_type)

    def chosen_item(self, matches: list[Choice]) -> str:
        """The product that was picked, unless the search has changed since; or else the first match."""
        is_current = self.field("found_by", self.field("q")) == self.field("q")
        return (is_current and self.field("item_id")) or (matches[0].id if matches else "")

    def link(self, **changes: str) -> str:
        """This page, with some fields changed."""
        return "?" + urlencode(
            {name: value for name, value in self.visit.given.items() if name != "found_by"} | changes
        )


def grpcurl_command(visit: "Visit", path: str, request: str) -> str:
    """It names a variable for the token, and never holds one."""
    server = visit.server
    address, tls = server.settings.grpc, server.settings.tls
    with suppress(ValueError):
        if ipaddress.ip_address(address.host).is_unspecified:
            address = address._replace(host=visit.request.url.hostname or "localhost")
    options = ["-plaintext"] if not tls else ["-cert client.pem -key client.key"] if tls.client_ca else []
    if not server.access.is_open(Role.CALLER):
        options.append('-H "authorization: Bearer $ENDCAP_TOKEN"')
    return " ".join(["grpcurl", *options, shlex.join(["-d", request, str(address), path[1:]])])


def find(query: str, choices: Iterable[Choice], exact: Choice | None) -> list[Choice]:
    """The product whose id was typed, and then the first whose names hold every word."""
    words = set(query.casefold().split())
    named = (one for one in choices if one != exact and all(map(one.name.casefold().__contains__, words)))
    return [*([exact] if exact else []), *islice(named, MAX_MATCHES if words else SUGGESTIONS)]
