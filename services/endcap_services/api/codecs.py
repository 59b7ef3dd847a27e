"""Messages to and from the two wire formats: protobuf for gRPC, and JSON for HTTP."""

import json
from collections.abc import Callable
from typing import NamedTuple

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from endcap_services.errors import InvalidArgumentError

MAX_MESSAGE_BYTES = 4 * 2**20


class Codec(NamedTuple):
    decode: Callable[[bytes, type[Message]], Message]
    encode: Callable[[Message], bytes]


def _from_protobuf(data: bytes, message_type: type[Message]) -> Message:
    try:
        return message_type.FromString(data)
    except DecodeError:
        raise InvalidArgumentError("request", f"is not a valid {message_type.__name__}") from None


def _from_json(data: bytes, message_type: type[Message]) -> Message:
    if not data.lstrip().startswith(b"{"):
        raise InvalidArgumentError("request", "must be a JSON object")
    try:
        return json_format.Parse(data, message_type())
    except (json_format.ParseError, UnicodeError) as error:
        raise InvalidArgumentError("request", str(error).partition("\n")[0][:300]) from None


def _to_json(message: Message) -> bytes:
    fields = json_format.MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    return json.dumps(fields, separators=(",", ":")).encode()


PROTOBUF = Codec(_from_protobuf, lambda message: message.SerializeToString())
JSON = Codec(_from_json, _to_json)
