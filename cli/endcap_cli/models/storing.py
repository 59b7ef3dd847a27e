"""The commands that copy and delete versions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.options import home_option, registry_option
from endcap_cli.reports import standing
from endcap_cli.terminal import plain, progress
from endcap_services.registry import ARTIFACT_URL, DATABASE_URL, DEFAULT_KEEP
from endcap_services.startup import import_lightgbm_alone

if TYPE_CHECKING:
    from endcap_services.registry.registry import Registry


@click.command("export")
@click.argument("name")
@click.argument("version")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@registry_option
def export(name: str, version: str, file: Path, registry: "Registry") -> None:
    """Write a version to FILE, for `endcap models import`. A personal model holds what customers bought."""
    from endcap_services.files import replacing
    from endcap_services.registry.archive import export_version

    found = registry.get(name, version)
    with replacing(file, mode=0o600) as target:
        export_version(registry, found, target)
    click.echo(f"Wrote {name} version {found.number} to {plain(file)}.")


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@registry_option
def import_(file: Path, registry: "Registry") -> None:
    """Verify an exported FILE, and register it as a new version."""
    from endcap_services.registry.archive import import_version

    with file.open("rb") as source:
        version = import_version(registry, source)
    click.echo(f"It is {version.name} version {version.number} here. {standing(version)}")


@click.command()
@click.argument("name", default="")
@click.option(
    "--keep", type=click.IntRange(0), default=DEFAULT_KEEP, help="Keep this many of the newest, and of rollbacks."
)
@click.option(
    "--retention-days",
    type=click.IntRange(0, 100_000),
    envvar="ENDCAP_RETENTION_DAYS",
    show_envvar=True,
    help="Also delete the versions that hold a customer who was forgotten this long ago.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@registry_option
def prune(name: str, registry: "Registry", **options: Any) -> None:
    """Delete old versions of every model, or of NAME; never one that an alias, an experiment or a rollback needs."""
    from endcap_services.registry import pruning

    result = pruning.prune(registry, name, **options)
    removed = ", ".join(f"{version.name} {version.version}" for version in result.removed)
    click.echo(f"{'Would delete' if options['dry_run'] else 'Deleted'} {removed or 'nothing'}.")
    for version in result.overdue:
        click.echo(
            f"{version.name} {version.version} holds a forgotten customer, but is still needed. Retrain to replace it."
        )


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@registry_option
def backup(folder: Path, registry: "Registry") -> None:
    """Copy the whole registry into a new FOLDER, while it is in use. The copy is an embedded home."""
    from endcap_services.registry.backup import back_up

    click.echo(
        f"Copied {back_up(registry, folder):,} versions, with all else that the registry holds, to {plain(folder)}."
    )


@click.command()
@click.option(
    "--database-url",
    metavar="URL",
    envvar=DATABASE_URL,
    show_envvar=True,
    required=True,
    help="The shared database. Prefer the variable, if it holds a password.",
)
@click.option(
    "--artifact-url", metavar="URL", envvar=ARTIFACT_URL, show_envvar=True, required=True, help="The object store."
)
@home_option
def move(database_url: str, artifact_url: str, home: Path) -> None:
    """Copy the home's embedded registry into a shared one, and verify it. Run it again to carry over what is new."""
    from endcap_services.registry import moving
    from endcap_services.registry.location import Location

    import_lightgbm_alone()
    moved = moving.move(home, Location(database_url, artifact_url), progress())
    click.echo(
        f"The shared registry has this one's {moved.versions:,} versions, their aliases and history, "
        f"{moved.catalog_values:,} catalogue values, {moved.events:,} feedback events and {moved.erasures:,} erasures."
    )
    click.echo(f"Set {DATABASE_URL} and {ARTIFACT_URL} for every server and command from now on.")


COMMANDS = [export, import_, prune, backup, move]
