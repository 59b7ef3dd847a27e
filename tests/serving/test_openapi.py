import json
import random
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from google.protobuf import json_format
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc
from jsonschema import Draft202012Validator, ValidationError
from openapi_spec_validator import validate

import endcap
from endcap.services import services
from endcap_services.api.codecs import as_dict
from endcap_services.api.methods import methods_of
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import Registry
from endcap_services.serving.openapi import comments, document, page

METHODS = [method for service in services().values() for method in methods_of(service)]
JSON = "application/json"


@pytest.fixture(scope="module")
def api():
    return json.loads(json.dumps(document(METHODS)))


@pytest.fixture(scope="module")
def conforms(api):
    """Checks a value against a schema, and refuses any field that the document leaves out."""
    closed = {name: schema | {"additionalProperties": False} for name, schema in api["components"]["schemas"].items()}
    return lambda value, schema: Draft202012Validator(schema | {"components": {"schemas": closed}}).validate(value)


@pytest.fixture(scope="module")
def check_reply(api, conforms):
    def check(operation, reply):
        described = operation["responses"][str(reply.status_code)]
        described = api["components"]["responses"].get(described.get("$ref", "").rpartition("/")[2], described)
        conforms(reply.json(), described["content"][JSON]["schema"])

    return check


def test_the_document_is_valid_and_has_every_unary_method(api):
    validate(api)
    assert {path for path, verbs in api["paths"].items() if "post" in verbs} == {m.path for m in METHODS if m.is_unary}


@pytest.mark.parametrize("name", FAMILIES)
def test_real_requests_and_replies_conform(api, conforms, check_reply, shop, shop_home, name):
    registry = Registry(shop_home)
    handlers = registry.load(registry.get(name))
    for method in (method for method in methods_of(handlers.service) if method.is_unary):
        operation = api["paths"][method.path]["post"]
        request = as_dict(handlers.sample_request(method.name, random.Random(0)))
        conforms(request, operation["requestBody"]["content"][JSON]["schema"])
        reply = shop.http.post(method.path, json=request)
        assert reply.status_code == 200
        check_reply(operation, reply)
        check_reply(operation, shop.http.post(method.path, json={}))


@pytest.mark.parametrize("name", ["GetVersion", "ListVersions", "ListHistory", "GetServerStatus", "Promote"])
def test_times_maps_and_long_integers_conform(api, check_reply, shop, name):
    path = f"/endcap.v1.RegistryService/{name}"
    reply = shop.http.post(path, json={} if name == "GetServerStatus" else {"name": "bundles"})
    assert reply.status_code == (401 if name == "Promote" else 200)
    check_reply(api["paths"][path]["post"], reply)


def test_a_reply_that_differs_does_not_conform(api, conforms, shop):
    bundle = shop.http.get("/bundles/1001").json()
    schema = {"$ref": "#/components/schemas/GetBundleResponse"}
    conforms(bundle, schema)
    for wrong in ({"model_version": 1}, {"colour": "red"}, {"items": [{"score": "high"}]}):
        with pytest.raises(ValidationError):
            conforms(bundle | wrong, schema)


def test_the_server_knows_every_parameter_of_the_bundle_url(api, check_reply, shop):
    operation = api["paths"]["/bundles/{item_id}"]["get"]
    queries = [parameter["name"] for parameter in operation["parameters"] if parameter["in"] == "query"]
    assert "filter.categories" in queries
    for name in queries:
        reply = shop.http.get("/bundles/1001", params={name: "1"})
        assert not re.search("is not a field|is a message", reply.text)
        check_reply(operation, reply)


def test_every_example_is_a_request(api, conforms):
    for method in (method for method in METHODS if method.is_unary):
        body = api["paths"][method.path]["post"]["requestBody"]["content"][JSON]
        conforms(body["example"], body["schema"])
        json_format.ParseDict(body["example"], method.request_type())


def test_comments_are_those_that_protoc_finds(tmp_path):
    root, found = Path(endcap.__path__[0]).parent, tmp_path / "descriptors"
    includes = [f"-I{root}", f"-I{Path(protoc.__file__).with_name('_proto')}"]
    assert not protoc.main(["", *includes, "--include_source_info", f"-o{found}", *map(str, root.rglob("*.proto"))])
    expected = {}
    for file in FileDescriptorSet.FromString(found.read_bytes()).file:
        for location in (place for place in file.source_code_info.location if place.leading_comments):
            node, names = file, [file.package]
            for number, index in zip(location.path[::2], location.path[1::2], strict=True):
                node = getattr(node, node.DESCRIPTOR.fields_by_number[number].name)[index]
                names.append(node.name)
            expected[".".join(names)] = location.leading_comments.split()
    assert len(expected) > 400
    assert {name: comments.comment_on(name).split() for name in expected} == expected


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def test_the_page_loads_nothing_and_its_links_lead_somewhere():
    html = page(METHODS)
    elements = Elements(html).found
    ids = [attributes["id"] for _, attributes in elements if "id" in attributes]
    links = {attributes[name] for _, attributes in elements for name in ("href", "src") if name in attributes}
    assert len(ids) == len(set(ids))
    assert links - {f"#{id}" for id in ids} == {"openapi.json", "data:,"}
    assert not re.search(r"<script|url\(|@import", html)
    assert all(method.path in html for method in METHODS if method.is_unary)


def test_a_comment_stays_text(monkeypatch):
    monkeypatch.setitem(comments._comments(), "endcap.v1.PriceService", "<img src=x> and `<b>`")
    assert "<p>&lt;img src=x&gt; and <code>&lt;b&gt;</code></p>" in page(METHODS)
