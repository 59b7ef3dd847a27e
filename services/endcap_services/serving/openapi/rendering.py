"""The OpenAPI document as one page, which has no script and loads nothing."""

import json
from collections.abc import Sequence

import jinja2
from markupsafe import Markup

from endcap_services import pages
from endcap_services.api.methods import Method
from endcap_services.serving.openapi.operations import document


def page(methods: Sequence[Method]) -> str:
    templates = pages.environment(jinja2.PackageLoader(__package__, "."))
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
    return Markup().join(Markup("<p>{}</p>").format(pages.with_code(paragraph)) for paragraph in text.split("\n\n"))
