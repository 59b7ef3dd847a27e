"""One of Endcap's methods as an MLServer model. Requests and replies travel whole, as one BYTES tensor."""

from pathlib import Path

from mlserver import MLModel
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput

from endcap_services.api.base import load_api
from endcap_services.api.codecs import PROTOBUF
from endcap_services.api.methods import methods_of
from endcap_services.predictors.manifest import Manifest


class Runtime(MLModel):
    async def load(self) -> bool:
        folder = Path(self.settings.parameters.uri)
        self._api = load_api(folder, Manifest.read(folder), "1")
        (self._method,) = (method for method in methods_of(self._api.service) if method.name == self.name)
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        request = PROTOBUF.decode(payload.inputs[0].data[0], self._method.request_type)
        reply = PROTOBUF.encode(self._api.answer(self._method, request))
        output = ResponseOutput(name="reply", datatype="BYTES", shape=[1], data=[reply])
        return InferenceResponse(model_name=self.name, outputs=[output])
