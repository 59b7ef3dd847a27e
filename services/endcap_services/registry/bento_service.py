"""The `service.py` of every Bento: the model's unary methods as JSON, at the paths where Endcap serves them.

It runs under stock `bentoml serve`, beside the source that the Bento carries, and calls the same handlers as Endcap's
own server. `endcap.json`, in the same folder, says which model to load.
"""

import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import bentoml
from google.protobuf.descriptor import Descriptor
from starlette.requests import Request
from starlette.responses import Response

from endcap_services.api.base import api_type, load_api
from endcap_services.api.codecs import JSON
from endcap_services.api.methods import Method, methods_of
from endcap_services.api.statuses import status_of
from endcap_services.errors import NotFoundError, PermissionDeniedError
from endcap_services.hosts import is_loopback
from endcap_services.predictors.manifest import Manifest
from endcap_services.tokens import Access, Role, Secret

NO_TRACKING = "BENTOML_DO_NOT_TRACK"
os.environ.setdefault(NO_TRACKING, "True")
SETTINGS = json.loads(Path(__file__).with_name("endcap.json").read_text())
#: In the protos, a person's id under this field number only picks their arm of an experiment.
ARM_FIELD = 14


class Service:
    model = bentoml.models.BentoModel(SETTINGS["tag"])

    def __init__(self) -> None:
        folder = Path(self.model.path)
        self.handlers = load_api(folder, Manifest.read(folder), SETTINGS["version"])
        file = os.environ.get("ENDCAP_TOKEN_FILE")
        self.access = Access({Role.CALLER: Secret(os.environ.get("ENDCAP_TOKEN", ""), Path(file) if file else None)})
        self.on_loopback = _listens_on_loopback()

    def _admit(self, request: Request, is_personal: bool) -> None:
        """With a token, every call needs it. Without one, only programs on this machine get personal answers."""
        self.access.check(Role.CALLER, request.headers.get("authorization", ""))
        if is_personal and self.access.is_open(Role.CALLER):
            # Browsers name the origin of every POST. Even this service's own page runs a third party's script.
            is_local = is_loopback(request.url.hostname or "") and "origin" not in request.headers
            if not (self.on_loopback and is_local):
                raise PermissionDeniedError(
                    "personal answers need a token: start this Bento with ENDCAP_TOKEN or ENDCAP_TOKEN_FILE set, "
                    "or with --host 127.0.0.1 for programs on the same machine"
                )


def _listens_on_loopback() -> bool:
    """BentoML tells a worker nothing of --host, but hands it the listening socket. In doubt, the answer is no."""
    with suppress(ValueError, OSError), socket.socket(fileno=os.dup(int(sys.argv[sys.argv.index("--fd") + 1]))) as own:
        return own.family != socket.AF_UNIX and is_loopback(own.getsockname()[0])
    return False


def _names_a_person(message: Descriptor) -> bool:
    return any(
        _names_a_person(field.message_type)
        if field.message_type
        else field.name in ("customer_id", "user_id") and field.number != ARM_FIELD
        for field in message.fields
    )


def _endpoint(method: Method) -> Any:
    descriptor: Any = method.request_type.DESCRIPTOR
    is_personal = _names_a_person(descriptor)

    def endpoint(self: Service, request: dict[str, Any], /, ctx: bentoml.Context) -> dict[str, Any]:
        try:
            self._admit(ctx.request, is_personal)
            message: Any = JSON.decode(json.dumps(request).encode(), method.request_type)
            if message.model_version not in ("", SETTINGS["version"]):
                raise NotFoundError(f"model_version: this Bento is version {SETTINGS['version']}, and has no other")
            reply = JSON.encode(self.handlers.answer(method, message))
        except Exception as error:
            status = status_of(error)
            ctx.response.status_code, reply = status.http_code, status.to_json()
        return Response(reply, media_type="application/json")  # type: ignore[return-value]

    endpoint.__name__ = method.handler
    endpoint.__doc__ = f"Takes {descriptor.full_name} as JSON: {', '.join(descriptor.fields_by_name)}."
    return bentoml.api(route=method.path)(endpoint)


for rpc in methods_of(api_type(SETTINGS["family"]).service):
    if not rpc.streams:
        setattr(Service, rpc.handler, _endpoint(rpc))

as_service = bentoml.service(name=f"endcap-{SETTINGS['family']}", envs=[{"name": NO_TRACKING, "value": "True"}])
Service = as_service(Service)  # type: ignore[misc]
