"""Messages to and from the two wire formats: protobuf for gRPC, and JSON for HTTP."""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, cast

from google.protobuf.message import DecodeError, Message

from endcap_services.api.json_messages import as_dict as as_dict
from endcap_services.api.json_messages import from_json, to_json
from endcap_services.errors import InvalidArgumentError

MAX_MESSAGE_BYTES = 4 * 2**20


class Codec(NamedTuple):
    decode: Callable[[bytes, type[Message]], Message]
    encode: Callable[[Message], bytes]
    #: (an encoded reply whose `recommendation_id` is empty, an id) → the reply with that id.
    with_id: Callable[[bytes, bytes], bytes]


def _from_protobuf(data: bytes, message_type: type[Message]) -> Message:
    try:
        return message_type.FromString(data)
    except DecodeError:
        raise InvalidArgumentError("request", f"is not a valid {message_type.__name__}") from None


def query_as_json(pairs: Iterable[tuple[str, str]], message_type: type[Message]) -> bytes:
    """A URL's parameters as a JSON request. `a.b=1` sets a nested field, and a repeated field may be given again."""
    request: dict[str, Any] = {}
    for path, value in pairs:
        *outer, last = path.split(".")
        fields, descriptor = request, cast(Any, message_type.DESCRIPTOR)
        try:
            for name in outer:
                fields, descriptor = fields.setdefault(name, {}), descriptor.fields_by_name[name].message_type
            field = descriptor.fields_by_name[last]
        except (KeyError, AttributeError):
            raise InvalidArgumentError(path[:100], f"is not a field of {message_type.__name__}") from None
        if field.message_type:
            raise InvalidArgumentError(path, f"is a message; set its fields, as in {path}.NAME=VALUE")
        typed = {"true": True, "false": False}.get(value, value) if field.type == field.TYPE_BOOL else value
        fields[last] = [*fields.get(last, []), typed] if field.is_repeated else typed
    return json.dumps(request).encode()


def _protobuf_with_id(reply: bytes, identifier: bytes) -> bytes:
    """A message may be extended by appending a field. `z` opens field 15, which every `recommendation_id` is."""
    return b"%bz%c%b" % (reply, len(identifier), identifier)


def _json_with_id(reply: bytes, identifier: bytes) -> bytes:
    """The last such key is the outer reply's own, as it is the reply's last field."""
    before, _, after = reply.rpartition(b'"recommendation_id":""')
    return b'%b"recommendation_id":"%b"%b' % (before, identifier, after)


PROTOBUF = Codec(_from_protobuf, lambda message: message.SerializeToString(), _protobuf_with_id)
JSON = Codec(from_json, to_json, _json_with_id)
