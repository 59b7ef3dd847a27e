"""The Try it pages."""

from typing import Any

from starlette.responses import Response

from endcap_services.api.statuses import status_of
from endcap_services.console.asking import Question
from endcap_services.console.families import Interactive, family_of
from endcap_services.console.rendering import page
from endcap_services.console.visit import Visit
from endcap_services.errors import EndcapError, NotFoundError
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import known_name


def first(visit: Visit) -> Response:
    """That of the first model that is being served."""
    names = _interactive()
    return try_it(visit, next((name for name in names if visit.server.follower.models[name].routes), names[0]))


def try_it(visit: Visit, name: str) -> Response:
    """What goes wrong is said on the page, with as much of the form as there is."""
    family = family_of(known_name(name))
    if not isinstance(family, Interactive):
        raise NotFoundError(f"{name} has no page to try it on; the API page describes its calls")
    values: dict[str, Any] = {"name": name, "names": _interactive(), "form": None, "answer": None, "problem": ""}
    try:
        question = values["question"] = Question(visit, name)
        values["form"] = family.form(question)
        values["answer"] = family.answer(question, values["form"])
    except EndcapError as error:
        return page(f"families/{name}.html", status_of(error).http_code, **values | {"problem": str(error)})
    return page(f"families/{name}.html", **values)


def _interactive() -> list[str]:
    return sorted(name for name in FAMILIES if isinstance(family_of(name), Interactive))
