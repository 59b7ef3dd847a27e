"""The certificate that both ports present, and the authority that callers' certificates must come from."""

import ssl
from dataclasses import dataclass
from pathlib import Path

from endcap_services.errors import InvalidArgumentError


@dataclass(frozen=True)
class Tls:
    """PEM files."""

    certificate: Path
    key: Path
    client_ca: Path | None = None

    @classmethod
    def of(cls, certificate: Path | None, key: Path | None, client_ca: Path | None) -> "Tls | None":
        if not (certificate or key or client_ca):
            return None
        if not (certificate and key):
            raise InvalidArgumentError("--tls-key" if certificate else "--tls-cert", "is required for TLS")
        tls = cls(certificate, key, client_ca)
        tls.context()
        return tls

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            problem = f"must be a PEM certificate, and --tls-key its key with no passphrase: {error.strerror}"
            raise InvalidArgumentError("--tls-cert", problem) from None
        if self.client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
            try:
                context.load_verify_locations(self.client_ca)
            except OSError as error:
                raise InvalidArgumentError("--tls-client-ca", f"must hold PEM certificates: {error.strerror}") from None
        return context
