"""Messages as JSON, in protobuf's own mapping.

`json_format` studies a field's descriptor again for each value, which costs more than most answers do. Here each
message type is studied once, the common kinds of field are handled directly, and the rest are left to the library.
"""

import json
from collections.abc import Callable
from functools import cache
from math import isfinite, isnan
from operator import attrgetter
from typing import Any

import numpy as np
import orjson
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from endcap_services.errors import InvalidArgumentError

#: No request allows a longer list. Refusing one here saves building its messages.
MAX_LIST = 150_000

#: Gives each object as a tuple of its pairs, so that a key given twice shows.
_decode = json.JSONDecoder(object_pairs_hook=tuple).decode
_Writer = Callable[[Any], Any]
#: The fields whose JSON value is the Python value too.
_PLAIN: dict[int, type] = {
    FieldDescriptor.TYPE_STRING: str,
    FieldDescriptor.TYPE_BOOL: bool,
    FieldDescriptor.TYPE_INT32: int,
}


def as_dict(message: Message) -> dict[str, Any]:
    """The message as JSON values, under the proto's own field names and with its defaults written out."""
    return json_format.MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def to_json(message: Message) -> bytes:
    """What `as_dict` gives, with the fields in the order of their numbers."""
    return orjson.dumps(_message_writer(message.DESCRIPTOR)(message), option=orjson.OPT_SERIALIZE_NUMPY)


def from_json(data: bytes, message_type: type[Message]) -> Message:
    try:
        pairs = _decode(data.decode())
    except ValueError as error:
        raise InvalidArgumentError("request", f"is not JSON in UTF-8: {str(error)[:200]}") from None
    except RecursionError:
        raise InvalidArgumentError("request", "is nested too deeply") from None
    message = message_type()
    try:
        _read_message(pairs, message)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(error.field.removeprefix(".") or "request", error.problem) from None
    return message


@cache
def _message_writer(descriptor: Any) -> _Writer:
    fields = sorted(descriptor.fields, key=attrgetter("number"))
    if len(fields) < 2 or _is_special(descriptor) or not all(map(_is_common, fields)):
        return as_dict
    names = [field.name for field in fields]
    values_of, optional = attrgetter(*names), [field.name for field in fields if field.has_presence]
    writers = [(field.name, writer) for field in fields if (writer := _field_writer(field))]

    def write(message: Message) -> dict[str, Any]:
        values = dict(zip(names, values_of(message)))  # noqa: B905, since `strict` doubles the cost of the call
        for name, writer in writers:
            values[name] = writer(values[name])
        for name in optional:
            if not message.HasField(name):
                del values[name]
        return values

    return write


def _is_special(descriptor: Any) -> bool:
    """Whether the message's JSON is other than an object of its fields."""
    return bool(descriptor.full_name.startswith("google.protobuf.") or descriptor.GetOptions().map_entry)


def _is_common(field: Any) -> bool:
    if field.message_type:
        return not _is_special(field.message_type)
    return field.type in (*_PLAIN, *_NUMBER_WRITERS, field.TYPE_ENUM)


def _field_writer(field: Any) -> _Writer | None:
    """None where the value can be written as it is."""
    one: _Writer
    if field.type in _PLAIN:
        return (lambda values: values[:]) if field.is_repeated else None
    if field.message_type:
        one = _message_writer(field.message_type)
    elif field.enum_type:
        one = _EnumNames({value.number: value.name for value in field.enum_type.values}).__getitem__
    else:
        one = _NUMBER_WRITERS[field.type]
    return (lambda values: list(map(one, values[:])) if values else ()) if field.is_repeated else one


class _EnumNames(dict[int, str | int]):
    def __missing__(self, number: int) -> int:
        return number


def _write_float(value: float) -> Any:
    """As a float32, it is written with only the digits that it holds."""
    return np.float32(value) if isfinite(value) else _write_double(value)


def _write_double(value: float) -> float | str:
    return value if isfinite(value) else "NaN" if isnan(value) else "Infinity" if value > 0 else "-Infinity"


_NUMBER_WRITERS: dict[int, _Writer] = {
    FieldDescriptor.TYPE_FLOAT: _write_float,
    FieldDescriptor.TYPE_DOUBLE: _write_double,
    FieldDescriptor.TYPE_INT64: str,
}


@cache
def _fields_by_key(descriptor: Any) -> dict[str, tuple[str, type | None, Any]]:
    """Each field's name, its type if it is one plain value, and its descriptor."""
    return {
        key: (field.name, None if field.is_repeated else _PLAIN.get(field.type), field)
        for field in descriptor.fields
        for key in (field.json_name, field.name)
    }


def _read_message(pairs: object, message: Message) -> None:
    """An error's field is a path from `message`, such as `.pairs[3].shop_id`."""
    if type(pairs) is not tuple:
        raise InvalidArgumentError("", "must be a JSON object")
    fields, seen = _fields_by_key(message.DESCRIPTOR), []
    for key, value in pairs:
        if key not in fields:
            known = ", ".join(message.DESCRIPTOR.fields_by_name)
            raise InvalidArgumentError("", f"has no field {key[:40]!r}; its fields are {known}")
        name, plain, field = fields[key]
        try:
            if name in seen:
                raise InvalidArgumentError("", "is given twice")
            seen.append(name)
            if type(value) is plain:
                setattr(message, name, value)
            elif value is not None:
                _read_field(value, field, message)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f".{name}{error.field}", error.problem) from None
        except Exception:  # For a bad value, protobuf raises anything from OverflowError to SystemError.
            raise InvalidArgumentError(f".{name}", f"must be {_expected(field)}") from None


def _read_field(value: Any, field: Any, message: Message) -> None:
    is_list = field.is_repeated and type(value) is list
    if is_list and len(value) > MAX_LIST:
        raise InvalidArgumentError("", f"has {len(value):,} entries, and no list may have over {MAX_LIST:,}")
    is_object = field.message_type and _is_common(field)
    if is_list and is_object:
        add = getattr(message, field.name).add
        for place, pairs in enumerate(value):
            try:
                _read_message(pairs, add())
            except InvalidArgumentError as error:
                raise InvalidArgumentError(f"[{place}]{error.field}", error.problem) from None
    elif is_list and set(map(type, value)) == {_PLAIN.get(field.type)}:
        getattr(message, field.name).extend(value)
    elif is_object and not field.is_repeated:
        (inner := getattr(message, field.name)).SetInParent()
        _read_message(value, inner)
    else:
        json_format.ParseDict({field.name: dict(value) if type(value) is tuple else value}, message)


def _expected(field: Any) -> str:
    if field.enum_type:
        kind = f"one of {', '.join(field.enum_type.values_by_name)}"
    elif field.message_type:
        kind = "a time such as 2030-01-31T09:00:00Z" if field.message_type.name == "Timestamp" else "an object"
    else:
        kinds = {
            field.TYPE_STRING: "a string of valid Unicode",
            field.TYPE_BYTES: "a string in base64",
            field.TYPE_BOOL: "true or false",
            field.TYPE_INT32: "a whole number of at most 32 bits",
            field.TYPE_INT64: "a whole number of at most 64 bits",
        }
        kind = kinds.get(field.type, "a finite number")
    return f"a list, each entry {kind}" if field.is_repeated else kind
