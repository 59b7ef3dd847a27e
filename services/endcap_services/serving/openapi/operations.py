"""The OpenAPI document."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from google.protobuf import descriptor_pool
from google.protobuf.descriptor import Descriptor, MethodDescriptor, ServiceDescriptor

from endcap_services.api.methods import Method
from endcap_services.serving.openapi.comments import comment_on
from endcap_services.serving.openapi.schemas import Json, Schemas, example_of, reference

_INTRODUCTION = """\
Each unary gRPC method, as JSON over HTTP. A reply has every plain field, even at its default. 64-bit integers and \
money are strings. A request with an unknown field is refused.

Send a token as `Authorization: Bearer TOKEN`. Changes to the registry always need the admin token. A server on \
loopback that has no tokens answers the rest without one."""

_ERROR = {
    "type": "object",
    "description": "Why a call failed.",
    "properties": {
        "code": {"type": "string", "description": "The name of a gRPC status, such as `NOT_FOUND`."},
        "message": {"type": "string", "description": "What is wrong and, where there is one, the cure."},
    },
    "required": ["code", "message"],
}
_FAILURES = {
    "400": "`INVALID_ARGUMENT`. The message starts with the field at fault.",
    "401": "`UNAUTHENTICATED`. The token is missing or wrong.",
    "403": "`PERMISSION_DENIED`. The token does not allow this call.",
    "404": "`NOT_FOUND`. There is no such product, model or version.",
    "412": "`FAILED_PRECONDITION`. Something has to be done first, such as training a model.",
    "429": "`RESOURCE_EXHAUSTED`. The server is overloaded.",
    "500": "`INTERNAL`. Only the server's log has the details.",
    "503": "`UNAVAILABLE`. Try again.",
}
_SERVER = {"name": "Server", "description": "For probes and monitoring."}


def document(methods: Sequence[Method]) -> Json:
    """An OpenAPI 3.1 document of those of the methods that HTTP serves, and of the server's other routes."""
    pool, schemas = descriptor_pool.Default(), Schemas()
    rpcs = {m.path: pool.FindMethodByName(m.path[1:].replace("/", ".")) for m in methods if m.is_unary}
    paths: Json = {}
    for path, rpc in rpcs.items():
        body = _json(schemas.of_message(rpc.input_type), example=example_of(rpc.input_type))
        paths[path] = {"post": _operation(rpc, schemas) | {"requestBody": {"required": True, "content": body}}}
        if rpc.name == "GetBundle":
            paths["/bundles/{item_id}"] = {"get": _get_bundle(rpc, schemas)}
    services = dict.fromkeys(rpc.containing_service for rpc in rpcs.values())
    failures = {
        f"Error{status}": {"description": meaning, "content": _json(reference("Error"))}
        for status, meaning in _FAILURES.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Endcap", "version": version("endcap"), "description": _INTRODUCTION},
        "tags": [*map(_tag, services), _SERVER],
        "security": [{"token": []}],
        "paths": paths | _server_routes(),
        "components": {
            "schemas": dict(sorted((schemas.by_name | {"Error": _ERROR}).items())),
            "responses": failures,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(rpc: MethodDescriptor, schemas: Schemas) -> Json:
    answer = {
        "description": comment_on(rpc.output_type.full_name),
        "content": _json(schemas.of_message(rpc.output_type)),
    }
    return {
        "operationId": f"{rpc.containing_service.name}_{rpc.name}",
        "summary": rpc.name,
        "description": comment_on(rpc.full_name),
        "tags": [rpc.containing_service.name],
        "responses": {"200": answer} | {code: {"$ref": f"#/components/responses/Error{code}"} for code in _FAILURES},
    }


def _get_bundle(rpc: MethodDescriptor, schemas: Schemas) -> Json:
    operation = _operation(rpc, schemas)
    return operation | {
        "operationId": f"{operation['operationId']}ByUrl",
        "summary": "GetBundle by URL",
        "parameters": [
            parameter | ({"in": "path", "required": True} if parameter["name"] == "item_id" else {"in": "query"})
            for parameter in _parameters(rpc.input_type, schemas)
        ],
    }


def _parameters(message: Descriptor, schemas: Schemas, prefix: str = "") -> Iterator[Json]:
    for field in message.fields:
        name = prefix + field.name
        if not field.message_type:
            yield {"name": name, "description": comment_on(field.full_name), "schema": schemas.of_field(field)}
        elif not field.is_repeated:
            yield from _parameters(field.message_type, schemas, f"{name}.")


def _tag(service: ServiceDescriptor) -> Json:
    streams = [f"`{rpc.name}`" for rpc in service.methods if rpc.server_streaming or rpc.client_streaming]
    note = f"\n\nOnly gRPC has streams: {', '.join(streams)}." if streams else ""
    return {"name": service.name, "description": comment_on(service.full_name) + note}


def _server_routes() -> Json:
    def route(name: str, description: str, responses: dict[str, str], **details: object) -> Json:
        described = {status: {"description": meaning} for status, meaning in responses.items()}
        words = {"operationId": name, "summary": name, "description": description, "tags": [_SERVER["name"]]}
        return {"get": words | {"responses": described} | details}

    readiness = {"200": "A model is loaded.", "503": "There is no model yet, or the server is stopping."}
    return {
        "/healthz": route(
            "Readiness", "200 once a model is loaded, or 503. It needs no token.", readiness, security=[]
        ),
        "/livez": route("Liveness", "200 while the server runs. It needs no token.", {"200": "It runs."}, security=[]),
        "/metrics": route("Metrics", "Summed over the workers, for Prometheus.", {"200": "Prometheus's text format."}),
    }


def _json(schema: Json, **details: object) -> Json:
    return {"application/json": {"schema": schema, **details}}
