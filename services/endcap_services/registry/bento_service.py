"""The `service.py` of every Bento: the model's unary methods as JSON, at the paths where Endcap serves them.

It runs under stock `bentoml serve`, beside the source that the Bento carries, and calls the same handlers as Endcap's
own server. `endcap.json`, in the same folder, says which model to load.
"""

import json
import os
from pathlib import Path
from typing import Any

import bentoml
from starlette.responses import Response

from endcap_services.api.base import api_type, load_api
from endcap_services.api.codecs import JSON
from endcap_services.api.methods import Method, methods_of
from endcap_services.api.statuses import status_of
from endcap_services.errors import NotFoundError
from endcap_services.predictors.manifest import Manifest

NO_TRACKING = "BENTOML_DO_NOT_TRACK"
os.environ.setdefault(NO_TRACKING, "True")
SETTINGS = json.loads(Path(__file__).with_name("endcap.json").read_text())


class Service:
    model = bentoml.models.BentoModel(SETTINGS["tag"])

    def __init__(self) -> None:
        folder = Path(self.model.path)
        self.handlers = load_api(folder, Manifest.read(folder), SETTINGS["version"])


def _endpoint(method: Method) -> Any:
    def endpoint(self: Service, request: dict[str, Any], /, ctx: bentoml.Context) -> dict[str, Any]:
        try:
            message: Any = JSON.decode(json.dumps(request).encode(), method.request_type)
            if message.model_version not in ("", SETTINGS["version"]):
                raise NotFoundError(f"model_version: this Bento is version {SETTINGS['version']}, and has no other")
            reply = JSON.encode(self.handlers.answer(method, message))
        except Exception as error:
            status = status_of(error)
            ctx.response.status_code, reply = status.http_code, status.to_json()
        return Response(reply, media_type="application/json")  # type: ignore[return-value]

    descriptor = method.request_type.DESCRIPTOR
    endpoint.__name__ = method.handler
    endpoint.__doc__ = f"Takes {descriptor.full_name} as JSON: {', '.join(descriptor.fields_by_name)}."
    return bentoml.api(route=method.path)(endpoint)


for rpc in methods_of(api_type(SETTINGS["family"]).service):
    if not rpc.streams:
        setattr(Service, rpc.handler, _endpoint(rpc))

as_service = bentoml.service(name=f"endcap-{SETTINGS['family']}", envs=[{"name": NO_TRACKING, "value": "True"}])
Service = as_service(Service)  # type: ignore[misc]
