"""`endcap secrets`."""

import secrets
from pathlib import Path

import click

from endcap_services.files import replacing
from endcap_services.tokens import secrets_in

#: The group may read them too, which is how a container that runs as another user is given one.
MODE = 0o640

_existing_file = click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))


@click.group("secrets")
def secret_files() -> None:
    """Make and rotate files of tokens and passwords. Nothing here prints one."""


@secret_files.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path))
def create(files: tuple[Path, ...]) -> None:
    """Write a random secret to each of the FILES that does not exist yet."""
    for file in files:
        if not file.exists():
            _write(file, [_new()])
            click.echo(f"Made {file}")


@secret_files.command()
@_existing_file
def rotate(file: Path) -> None:
    """Put a new token on the first line of FILE. A server accepts the older ones too, until you retire them."""
    _write(file, [_new(), *secrets_in(file, "FILE")])
    click.echo(f"The new token is the first line of {file}.")


@secret_files.command()
@_existing_file
def retire(file: Path) -> None:
    """Keep only the first token in FILE."""
    tokens = secrets_in(file, "FILE")
    _write(file, tokens[:1])
    click.echo(f"Tokens retired: {len(tokens[1:])}")


def _new() -> str:
    return secrets.token_hex(32)


def _write(file: Path, tokens: list[str]) -> None:
    with replacing(file, file.stat().st_mode & 0o777 if file.exists() else MODE) as new:
        new.writelines(f"{token}\n".encode() for token in tokens)
