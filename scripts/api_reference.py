"""Print docs/api.md, from the protos' descriptors and comments."""

from collections.abc import Iterator

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor, MethodDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto

from endcap.services import services
from endcap_services.serving.openapi.comments import comment_on

PACKAGE = "endcap.v1."
HEAD = """\
# API

`make stubs` writes this page from the [protos](../protos/endcap/v1). Over HTTP, each method that does not stream is
`POST /endcap.v1.SERVICE/METHOD`. [Serving](serving.md#errors) lists the errors.
"""

Type = Descriptor | EnumDescriptor


def lines() -> Iterator[str]:
    types: dict[str, Type] = {}
    yield HEAD
    for service in services().values():
        yield from (f"## {service.name}\n", comment_on(service.full_name) + "\n", "| Method | Request | Reply | |")
        yield "|---|---|---|---|"
        for method in service.methods:
            yield _method(method)
            _gather(method.input_type, types)
            _gather(method.output_type, types)
        yield ""
    yield "## Messages"
    for name, kind in sorted(types.items()):
        yield from (f"\n### {name.removeprefix(PACKAGE)}\n", comment_on(name))
        if isinstance(kind, EnumDescriptor):
            yield "\n| Value | |\n|---|---|"
            yield from (f"| `{value.name}` | {_cell(f'{name}.{value.name}')} |" for value in kind.values)
        elif kind.fields:
            yield "\n| Field | Type | |\n|---|---|---|"
            yield from (f"| `{field.name}` | {_type_of(field)} | {_cell(field.full_name)} |" for field in kind.fields)


def _method(method: MethodDescriptor) -> str:
    request = "stream of " * method.client_streaming + _link(method.input_type)
    reply = "stream of " * method.server_streaming + _link(method.output_type)
    return f"| `{method.name}` | {request} | {reply} | {_cell(method.full_name)} |"


def _gather(kind: Type, types: dict[str, Type]) -> None:
    if kind.full_name.startswith(PACKAGE) and kind.full_name not in types:
        if not _is_map(kind):
            types[kind.full_name] = kind
        for field in getattr(kind, "fields", ()):
            if inner := field.message_type or field.enum_type:
                _gather(inner, types)


def _type_of(field: FieldDescriptor) -> str:
    inner = field.message_type or field.enum_type
    if inner and _is_map(inner):
        return "map of " + " to ".join(map(_type_of, inner.fields))
    name = _link(inner) if inner else FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    return "list of " * field.is_repeated + name


def _is_map(kind: Type) -> bool:
    return isinstance(kind, Descriptor) and kind.GetOptions().map_entry


def _link(kind: Type) -> str:
    name = kind.full_name.removeprefix(PACKAGE)
    return f"[{name}](#{name.replace('.', '').lower()})" if kind.full_name.startswith(PACKAGE) else kind.name


def _cell(full_name: str) -> str:
    return comment_on(full_name).replace("\n\n", " ").replace("|", "\\|")


if __name__ == "__main__":
    print("\n".join(lines()))
