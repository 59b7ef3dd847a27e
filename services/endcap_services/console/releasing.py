"""Promotion and rollback: a page that says what will happen, and the form that it posts.

The form can carry the admin token, so that a browser which signed in as a caller never holds on to it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.responses import Response

from endcap_services.api import fields
from endcap_services.api.statuses import status_of
from endcap_services.console.models import running_experiment
from endcap_services.console.rendering import page
from endcap_services.console.visit import Visit
from endcap_services.errors import (
    EndcapError,
    InvalidArgumentError,
    PermissionDeniedError,
    PreconditionError,
    RefusedError,
    UnauthenticatedError,
)
from endcap_services.registry import QUALITY_GATES
from endcap_services.registry.gates import Overrides, run_gates
from endcap_services.registry.records import Change, Version
from endcap_services.registry.releases import Releases
from endcap_services.tokens import Role


def confirm_promotion(visit: Visit, name: str, version: str, error: EndcapError | None = None) -> Response:
    chosen, production = visit.registry.get(name, fields.required_id("version", version)), visit.registry.get(name)
    if chosen.number == production.number:
        raise PreconditionError(f"{name} version {chosen.number} is already production")
    gates = run_gates(visit.registry, chosen, production, Overrides())
    return _confirmation(visit, "promote.html", chosen, production, error, gates=gates)


def promote(visit: Visit, name: str, version: str) -> Response:
    confirm_again = partial(confirm_promotion, visit, name, version)
    if not _is_admin(visit):
        return _refuse(visit, confirm_again)
    version, replacing = fields.required_id("version", version), _confirmed(visit, "production")
    overrides = Overrides([gate for gate in QUALITY_GATES if visit.field(f"waive_{gate}")])
    try:
        promoted, gates = _releases(visit).promote(name, version, overrides, replacing=replacing)
    except RefusedError as error:
        return confirm_again(error)
    return page("released.html", version=promoted, gates=gates, rolled_back=False)


def confirm_rollback(visit: Visit, name: str, error: EndcapError | None = None) -> Response:
    previous = Releases(visit.registry).previous(name)
    return _confirmation(visit, "rollback.html", previous, visit.registry.get(name), error)


def roll_back(visit: Visit, name: str) -> Response:
    if not _is_admin(visit):
        return _refuse(visit, partial(confirm_rollback, visit, name))
    expected = _confirmed(visit, "production"), _confirmed(visit, "chosen")
    return page("released.html", version=_releases(visit).rollback(name, expected=expected), gates=[], rolled_back=True)


def _confirmation(
    visit: Visit, template: str, chosen: Version, production: Version, error: EndcapError | None, **values: Any
) -> Response:
    return page(
        template,
        status_of(error).http_code if error else 200,
        chosen=chosen,
        production=production,
        experiment=running_experiment(visit.registry, chosen.name),
        problem=str(error or ""),
        has_admin=bool(visit.server.settings.tokens.get(Role.ADMIN)),
        needs_token=not _is_admin(visit),
        field=visit.field,
        **values,
    )


def _is_admin(visit: Visit) -> bool:
    typed = visit.field("token") if visit.request.method == "POST" else ""
    authorization = f"Bearer {typed}" if typed else visit.request.headers.get("authorization", "")
    try:
        visit.server.access.check(Role.ADMIN, authorization)
    except (PermissionDeniedError, UnauthenticatedError):
        return False
    return True


def _refuse(visit: Visit, confirm_again: Callable[[EndcapError], Response]) -> Response:
    """Someone who mistyped the token gets their form back."""
    if not visit.field("token"):
        raise PermissionDeniedError("nothing was changed: this needs the server's `--admin-token`")
    return confirm_again(PermissionDeniedError("nothing was changed: that is not the admin token"))


def _confirmed(visit: Visit, name: str) -> int:
    """The number of a version that the confirmation showed."""
    if (number := fields.serial_number(visit.field(name))) is None:
        raise InvalidArgumentError(name, "must be the version that the confirmation page showed")
    return number


def _releases(visit: Visit) -> Releases:
    return Releases(visit.registry, Change.claimed(visit.field("actor"), visit.field("reason"), "console"))
