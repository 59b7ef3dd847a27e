"""The commands that move aliases."""

from typing import TYPE_CHECKING

import click

from endcap_cli.options import gate_options, releases_options
from endcap_cli.reports import print_gates

if TYPE_CHECKING:
    from endcap_services.registry.gates import Overrides
    from endcap_services.registry.releases import Releases


@click.command()
@click.argument("name")
@click.argument("version")
@gate_options
@releases_options
def promote(name: str, version: str, overrides: "Overrides", releases: "Releases") -> None:
    """Make VERSION the production version of NAME, if it passes the gates. Running servers follow."""
    promoted, gates = releases.promote(name, version, overrides)
    print_gates(gates)
    click.echo(f"{name} version {promoted.number} is {'now' if gates else 'already'} production.")


@click.command()
@click.argument("name")
@releases_options
def rollback(name: str, releases: "Releases") -> None:
    """Undo the latest promotion of NAME. Running servers follow."""
    click.echo(f"{name} version {releases.rollback(name).number} is production again.")
    click.echo(f"Automatic promotion is held until you run: endcap models unfreeze {name}")


@click.command("alias")
@click.argument("name")
@click.argument("alias")
@click.argument("version", required=False)
@click.option("--remove", is_flag=True, help="Remove the alias.")
@releases_options
def set_alias(name: str, alias: str, version: str | None, remove: bool, releases: "Releases") -> None:
    """Point ALIAS, such as `candidate`, at VERSION. A request can then ask for it in `model_version`."""
    if remove == bool(version):
        raise click.UsageError("Give either a VERSION or --remove.")
    releases.set_alias(name, alias, version)
    click.echo(f"Removed the alias {alias}." if remove else f"{alias} now points at {name} version {version}.")


@click.command()
@click.argument("name")
@releases_options
def freeze(name: str, releases: "Releases") -> None:
    """Hold automatic promotion of NAME. `endcap models promote` still works."""
    releases.set_freeze(name, True)
    click.echo(f"Automatic promotion of {name} is held.")


@click.command()
@click.argument("name")
@releases_options
def unfreeze(name: str, releases: "Releases") -> None:
    """Lift the hold that a freeze or a rollback set."""
    releases.set_freeze(name, False)
    click.echo(f"Automatic promotion of {name} may go on.")


COMMANDS = [promote, rollback, set_alias, freeze, unfreeze]
