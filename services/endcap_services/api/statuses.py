"""The one place where an exception becomes a status."""

import json
import logging
from typing import NamedTuple

from endcap_services import errors

log = logging.getLogger(__name__)

_CODES = {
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


def status_of(error: Exception) -> Status:
    """What to tell the caller. An unexpected error is logged with its traceback, and the caller gets none of it."""
    for kind, (code, http_code) in _CODES.items():
        if isinstance(error, kind):
            return Status(code, http_code, str(error))
    log.error("A call failed", exc_info=error)
    return Status("INTERNAL", 500, "internal error; the server's log has the cause")
