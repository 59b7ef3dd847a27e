"""The options that say how to reach a running server."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.options import Command, setting
from endcap_services.tokens import newest_in

if TYPE_CHECKING:
    from endcap.channels import Tls
    from endcap.client import Client

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class Connection:
    """It can be pickled, and so handed to another process."""

    target: str
    token: str = field(default="", repr=False)
    tls: "Tls | None" = None

    def client(self, **options: Any) -> "Client":
        from endcap.client import Client

        return Client(self.target, token=self.token, tls=self.tls, **options)


def connection_options(command: Command) -> Command:
    """Adds the options for a server's address, token and TLS, and passes the command a `connection` in their place."""

    @setting("--target", default="127.0.0.1:50051", metavar="HOST:PORT", help="The server's gRPC address.")
    @setting("--token", default="", show_default=False, help="The token to call with. Prefer the variable, or a file.")
    @setting("--token-file", type=_FILE, help="A file whose first token is used.")
    @setting("--tls", is_flag=True, help="Use TLS. Each of the next four options implies it.")
    @setting("--tls-ca", type=_FILE, help="The authority that signed the server's certificate.")
    @setting("--tls-server-name", default="", show_default=False, help="The name in the server's certificate.")
    @setting("--client-cert", type=_FILE, help="The certificate to show, for mutual TLS.")
    @setting("--client-key", type=_FILE, help="Its private key.")
    @functools.wraps(command)
    def with_connection(
        target: str,
        token: str,
        token_file: Path | None,
        tls: bool,
        tls_ca: Path | None,
        tls_server_name: str,
        client_cert: Path | None,
        client_key: Path | None,
        **others: Any,
    ) -> None:
        from endcap.channels import Tls, bearer

        # One that was typed comes before a file that the environment names.
        token = token or (newest_in(token_file, "--token-file") if token_file else "")
        try:
            bearer(token)
            secured = Tls(tls_ca, client_cert, client_key, tls_server_name)
        except ValueError as error:
            raise click.UsageError(str(error)) from None
        command(connection=Connection(target, token, secured if tls or secured != Tls() else None), **others)

    return with_connection
