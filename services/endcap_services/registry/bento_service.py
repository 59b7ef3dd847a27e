"""The `service.py` of every Bento: the model's unary methods as JSON, at the paths where Endcap serves them.

It runs under stock `bentoml serve`, beside the source that the Bento carries, and calls the same handlers as Endcap's
own server. `endcap.json`, in the same folder, says which model to load.
"""

import json
import os
from pathlib import Path
from typing import Any

import bentoml
import pydantic
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from endcap_services.api.base import ModelApi, api_type, load_api
from endcap_services.api.codecs import JSON
from endcap_services.api.methods import Method, methods_of
from endcap_services.api.statuses import status_of
from endcap_services.predictors.manifest import Manifest

NO_TRACKING = "BENTOML_DO_NOT_TRACK"
os.environ.setdefault(NO_TRACKING, "True")
SETTINGS = json.loads(Path(__file__).with_name("endcap.json").read_text())


class Service:
    model = bentoml.models.BentoModel(SETTINGS["tag"])

    def __init__(self) -> None:
        folder = Path(self.model.path)
        self.handlers = load_api(folder, Manifest.read(folder), SETTINGS["version"])


def _respond(handlers: ModelApi[Any], method: Method, body: bytes) -> tuple[int, bytes]:
    try:
        return 200, JSON.encode(handlers.answer(method, JSON.decode(body, method.request_type)))
    except Exception as error:
        status = status_of(error)
        return status.http_code, status.to_json()


def _endpoint(method: Method) -> Any:
    async def endpoint(self: Service, ctx: bentoml.Context, **_: Any) -> dict[str, Any]:
        body = await ctx.request.body()
        ctx.response.status_code, reply = await run_in_threadpool(_respond, self.handlers, method, body)
        return Response(reply, media_type="application/json")  # type: ignore[return-value]

    # This only names the fields for BentoML's client and docs page. Protobuf checks the body.
    names: dict[str, Any] = {field.name: (Any, None) for field in method.request_type.DESCRIPTOR.fields}
    request = pydantic.create_model(method.request_type.__name__, __base__=bentoml.IODescriptor, **names)
    endpoint.__name__ = method.handler
    return bentoml.api(route=method.path, input_spec=request)(endpoint)


for rpc in methods_of(api_type(SETTINGS["family"]).service):
    if not rpc.streams:
        setattr(Service, rpc.handler, _endpoint(rpc))

as_service = bentoml.service(name=f"endcap-{SETTINGS['family']}", envs=[{"name": NO_TRACKING, "value": "True"}])
Service = as_service(Service)  # type: ignore[misc]
