"""The one place where an exception becomes a status."""

import json
import logging
import traceback
from pathlib import Path
from typing import NamedTuple

from endcap_services import errors

log = logging.getLogger(__name__)

_CODES: dict[type, tuple[str, int]] = {
    errors.InvalidArgumentError: ("INVALID_ARGUMENT", 400),
    errors.DataError: ("INVALID_ARGUMENT", 400),
    errors.UnauthenticatedError: ("UNAUTHENTICATED", 401),
    errors.PermissionDeniedError: ("PERMISSION_DENIED", 403),
    errors.NotFoundError: ("NOT_FOUND", 404),
    errors.PreconditionError: ("FAILED_PRECONDITION", 412),
    errors.ArtifactError: ("FAILED_PRECONDITION", 412),
    errors.OverloadedError: ("RESOURCE_EXHAUSTED", 429),
    errors.UnavailableError: ("UNAVAILABLE", 503),
    errors.DeadlineError: ("DEADLINE_EXCEEDED", 504),
}


class Status(NamedTuple):
    #: The name of a gRPC status code.
    code: str
    http_code: int
    message: str

    def to_json(self) -> bytes:
        return json.dumps({"code": self.code, "message": self.message}).encode()


OK = Status("OK", 200, "")


def status_of(error: Exception, request_id: str = "") -> Status:
    """What to tell the caller. An unexpected error is logged, and the caller gets none of it."""
    for kind in type(error).__mro__:
        if codes := _CODES.get(kind):
            return Status(*codes, str(error))
    log.error("Request %s failed: %s", request_id, trace_of(error), extra={"request_id": request_id})
    return Status("INTERNAL", 500, f"internal error; the server's log has the cause of request {request_id}".rstrip())


def trace_of(error: BaseException) -> str:
    """An error's type and where it was raised, innermost first. Its message could quote a customer's id."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    places = ", from ".join(f"{frame.name} ({Path(frame.filename).name}:{frame.lineno})" for frame in frames)
    return f"{type(error).__name__} in {places}" + (
        f"; caused by {trace_of(error.__cause__)}" if error.__cause__ else ""
    )
