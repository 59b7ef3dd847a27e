"""The OpenAPI document as one page, which has no script and loads nothing."""

import json
from collections.abc import Sequence

import jinja2
from markupsafe import Markup, escape

from endcap_services.api.methods import Method
from endcap_services.serving.openapi.operations import document


def page(methods: Sequence[Method]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"prose": _prose, "json": json.dumps}
    api = document(methods)
    operations = [
        operation | {"verb": verb.upper(), "path": path}
        for path, verbs in api["paths"].items()
        for verb, operation in verbs.items()
    ]
    by_tag = {tag["name"]: [each for each in operations if tag["name"] in each["tags"]] for tag in api["tags"]}
    return templates.get_template("page.html").render(api=api, operations=by_tag)


def _prose(text: str) -> Markup:
    """Paragraphs and `code`, which is all the markup that the protos' comments use."""
    return Markup().join(Markup("<p>{}</p>").format(_with_code(paragraph)) for paragraph in text.split("\n\n"))


def _with_code(text: str) -> Markup:
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if place % 2 else escape(part) for place, part in parts)
