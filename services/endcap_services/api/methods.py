"""The RPCs of a service, read from its descriptor. Each transport builds its routes from these."""

import re
from dataclasses import dataclass

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass


@dataclass(frozen=True, slots=True)
class Method:
    #: Such as `GetBundle`.
    name: str
    #: Such as `get_bundle`.
    handler: str
    #: Such as `/endcap.v1.BundleService/GetBundle`, on gRPC and HTTP alike.
    path: str
    request_type: type[Message]
    reply_type: type[Message]
    #: Whether the server sends a stream, and whether the caller does.
    streams: bool
    takes_stream: bool
    only_reads: bool

    @property
    def is_batch(self) -> bool:
        return self.name.startswith("Batch")

    @property
    def is_unary(self) -> bool:
        return not (self.streams or self.takes_stream)


def methods_of(service: ServiceDescriptor) -> list[Method]:
    return [
        Method(
            name=rpc.name,
            handler=re.sub("(?<=.)([A-Z])", r"_\1", rpc.name).lower(),
            path=f"/{service.full_name}/{rpc.name}",
            request_type=GetMessageClass(rpc.input_type),
            reply_type=GetMessageClass(rpc.output_type),
            streams=rpc.server_streaming,
            takes_stream=rpc.client_streaming,
            only_reads=rpc.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS,
        )
        for rpc in service.methods
    ]
