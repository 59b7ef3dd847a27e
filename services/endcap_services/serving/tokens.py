"""Checks the token of a call that changes the registry."""

import hmac

from endcap_services.errors import InvalidArgumentError, PermissionDeniedError, UnauthenticatedError

MIN_LENGTH = 16


class AdminToken:
    """With an empty token, nobody is an admin."""

    def __init__(self, token: str) -> None:
        if token and len(token) < MIN_LENGTH:
            raise InvalidArgumentError("--admin-token", f"must have at least {MIN_LENGTH} characters")
        self._token = token.encode()

    def check(self, authorization: str) -> None:
        if not self._token:
            raise PermissionDeniedError("this server has no admin token; start it with ENDCAP_ADMIN_TOKEN set")
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode(), self._token):
            raise UnauthenticatedError("authorization: must be `Bearer TOKEN`, with the server's admin token")
