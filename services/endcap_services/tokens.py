"""Who may call what. It needs only the standard library, so that a Bento can carry it."""

import base64
import hmac
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from endcap_services.errors import InvalidArgumentError, PermissionDeniedError, UnauthenticatedError

log = logging.getLogger(__name__)

MIN_LENGTH = 16
#: How soon a change to a token file takes effect.
REREAD_SECONDS = 1.0


class Role(Enum):
    """The value is the option that gives the role's token."""

    CALLER = "--token"
    CATALOG = "--catalog-token"
    METRICS = "--metrics-token"
    ADMIN = "--admin-token"


#: What a call needs → whose tokens will do. None is a call that only describes the API.
_ACCEPTED = {
    Role.CALLER: (Role.CALLER, Role.ADMIN),
    Role.CATALOG: (Role.CATALOG, Role.ADMIN),
    Role.METRICS: (Role.METRICS, Role.CALLER, Role.ADMIN),
    Role.ADMIN: (Role.ADMIN,),
    None: tuple(Role),
}


def secrets_in(file: Path, option: str) -> list[str]:
    """The tokens or passwords in a file, which has one on each line and the newest first."""
    try:
        return [secret for line in file.read_text("utf-8-sig").splitlines() if (secret := line.strip())]
    except (OSError, UnicodeError) as error:
        raise InvalidArgumentError(
            option, f"cannot read {file}: {getattr(error, 'strerror', 'it is not text')}"
        ) from None


def newest_in(file: Path, option: str) -> str:
    if not (found := secrets_in(file, option)):
        raise InvalidArgumentError(option, f"{file} is empty")
    return found[0]


@dataclass(frozen=True)
class Secret:
    """A token, a file with one token a line, or both."""

    token: str = field(default="", repr=False)
    file: Path | None = None

    def __bool__(self) -> bool:
        return bool(self.token or self.file)

    def read(self, option: str) -> list[bytes]:
        tokens = [*filter(None, [self.token.strip()]), *(secrets_in(self.file, f"{option}-file") if self.file else ())]
        if not tokens or not all(len(t) >= MIN_LENGTH and t.isascii() and t.isprintable() for t in tokens):
            name = f"{option}-file" if self.file else option
            raise InvalidArgumentError(name, f"a token must have at least {MIN_LENGTH} characters, all plain ASCII")
        return [token.encode() for token in tokens]


class Access:
    """With no caller token, a role that has no token of its own is open to all, except the admin's. Thread-safe."""

    def __init__(self, secrets: Mapping[Role, Secret]) -> None:
        self._secrets = {role: secret for role, secret in secrets.items() if secret}
        self._tokens = {role: secret.read(role.value) for role, secret in self._secrets.items()}
        self._reread_at = time.monotonic() + REREAD_SECONDS

    def is_open(self, needed: Role | None) -> bool:
        return needed is not Role.ADMIN and self._secrets.keys().isdisjoint((Role.CALLER, needed))

    def check(self, needed: Role | None, authorization: str) -> None:
        """Raise unless the `authorization` header allows a call that needs this role."""
        if self.is_open(needed):
            return
        if time.monotonic() > self._reread_at:
            self._reread()
        given = _token_in(authorization)
        held = [role for role, tokens in self._tokens.items() for known in tokens if hmac.compare_digest(given, known)]
        accepted = _ACCEPTED[needed]
        if any(role in accepted for role in held):
            return
        wanted = accepted[0].value
        if held or self._secrets.keys().isdisjoint(accepted):
            lack = "" if accepted[0] in self._secrets else ", and this server was started without one"
            raise PermissionDeniedError(f"this call needs the server's {wanted}{lack}")
        raise UnauthenticatedError(f"authorization: must be `Bearer TOKEN`, with the server's {wanted}")

    def _reread(self) -> None:
        self._reread_at = time.monotonic() + REREAD_SECONDS
        for role, secret in self._secrets.items():
            try:
                self._tokens[role] = secret.read(role.value)
            except InvalidArgumentError as error:
                # Emptying or deleting a file is how its tokens are revoked.
                remaining = [secret.token.strip().encode()] if secret.token.strip() else []
                if self._tokens[role] != remaining:
                    log.error("%s. No token from that file is accepted until it is put right.", error)
                self._tokens[role] = remaining


def _token_in(authorization: str) -> bytes:
    """A browser can send a token only as the password of basic authentication."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode(errors="replace") if scheme.lower() == "bearer" else b""
