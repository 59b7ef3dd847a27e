"""Messages as JSON Schema, in protobuf's JSON mapping and under the protos' own field names."""

from typing import Any

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor

from endcap_services.serving.openapi.comments import comment_on

Json = dict[str, Any]

_F = FieldDescriptor
_SCALARS: dict[int, Json] = {
    _F.CPPTYPE_BOOL: {"type": "boolean"},
    _F.CPPTYPE_DOUBLE: {"type": "number", "format": "double"},
    _F.CPPTYPE_FLOAT: {"type": "number", "format": "float"},
    _F.CPPTYPE_INT32: {"type": "integer", "format": "int32"},
    _F.CPPTYPE_UINT32: {"type": "integer", "format": "uint32"},
    # JavaScript's numbers cannot hold these.
    _F.CPPTYPE_INT64: {"type": "string", "format": "int64"},
    _F.CPPTYPE_UINT64: {"type": "string", "format": "uint64"},
    _F.CPPTYPE_STRING: {"type": "string"},
}
_WELL_KNOWN: dict[str, Json] = {"google.protobuf.Timestamp": {"type": "string", "format": "date-time"}}


class Schemas:
    """Gathers the schema of each message and enum that is referred to."""

    def __init__(self) -> None:
        self.by_name: dict[str, Json] = {}

    def of_message(self, message: Descriptor) -> Json:
        if message.full_name in _WELL_KNOWN:
            return _WELL_KNOWN[message.full_name]
        if (name := _name(message)) not in self.by_name:
            schema = self.by_name[name] = {"type": "object", "description": comment_on(message.full_name)}
            schema["properties"] = {
                field.name: self.of_field(field) | {"description": comment_on(field.full_name)}
                for field in message.fields
            }
            if required := [field.name for field in message.fields if _is_required(field)]:
                schema["required"] = required
        return reference(name)

    def of_field(self, field: FieldDescriptor) -> Json:
        if field.message_type and field.message_type.GetOptions().map_entry:
            return {"type": "object", "additionalProperties": self.of_field(field.message_type.fields_by_name["value"])}
        if field.message_type:
            one = self.of_message(field.message_type)
        elif field.enum_type:
            one = self._of_enum(field.enum_type)
        elif field.type == _F.TYPE_BYTES:
            one = {"type": "string", "contentEncoding": "base64"}
        else:
            one = _SCALARS[field.cpp_type]
        return {"type": "array", "items": one} if field.is_repeated else one

    def _of_enum(self, enum: EnumDescriptor) -> Json:
        names = [value.name for value in enum.values]
        meanings = [f"`{name}`: {comment_on(f'{enum.full_name}.{name}')}" for name in names]
        description = "\n\n".join([comment_on(enum.full_name), *meanings])
        self.by_name[_name(enum)] = {"type": "string", "enum": names, "description": description}
        return reference(_name(enum))


def reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def example_of(message: Descriptor) -> Json:
    """The required fields, with a placeholder for each."""
    return {
        field.name: [_placeholder(field)] if field.is_repeated else _placeholder(field)
        for field in message.fields
        if _is_required(field)
    }


def _placeholder(field: FieldDescriptor) -> object:
    if field.message_type:
        return example_of(field.message_type)
    if field.enum_type:
        return field.enum_type.values[1].name
    if field.cpp_type == _F.CPPTYPE_STRING:
        return field.name.upper().removesuffix("S" if field.is_repeated else "")
    return {"boolean": True, "string": "1"}.get(_SCALARS[field.cpp_type]["type"], 1)


def _is_required(field: FieldDescriptor) -> bool:
    return comment_on(field.full_name).startswith("Required.")


def _name(type_: Descriptor | EnumDescriptor) -> str:
    return str(type_.full_name.removeprefix(f"{type_.file.package}."))
