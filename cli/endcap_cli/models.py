"""`endcap models`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.options import home_option
from endcap_cli.reports import print_inputs, print_scores
from endcap_cli.terminal import plain, print_table

if TYPE_CHECKING:
    from endcap_services.registry.records import Version
    from endcap_services.registry.registry import Registry

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group()
def models() -> None:
    """See model versions, and choose the ones that are served."""


@models.command("list")
@click.argument("name", default="")
@json_option
@home_option
def list_versions(name: str, as_json: bool, home: Path) -> None:
    """List the versions of every model, or of NAME."""
    versions = _registry(home).versions(name)
    if as_json:
        click.echo(json.dumps([_summary(version) for version in versions], indent=2))
    elif versions:
        print_table(["Name", "Version", "Aliases", "Created (UTC)", "Data ends", "Score"], map(_row, versions))
    else:
        click.echo(f"No models in {plain(home)} yet. Make one with `endcap train`.")


@models.command()
@click.argument("name")
@click.argument("version", default="production")
@json_option
@home_option
def show(name: str, version: str, as_json: bool, home: Path) -> None:
    """Show a version's data, scores and history. VERSION is a number or an alias."""
    registry = _registry(home)
    found = registry.get(name, version)
    if as_json:
        click.echo(json.dumps(_summary(found) | {"manifest": asdict(found.manifest)}, indent=2))
        return
    aliases = f" ({', '.join(found.aliases)})" if found.aliases else ""
    click.echo(f"{name} version {found.number}{aliases}, the Bento {found.tag}")
    click.echo(
        plain("Options: " + ", ".join(f"{k}={v}" for k, v in found.manifest.parameters.items() if v is not None))
    )
    print_inputs(found.manifest)
    print_scores(found.manifest)
    click.echo("\nProduction so far:")
    moves = [(f"{move.moved_at:%Y-%m-%d %H:%M:%S}", move.number, move.action) for move in registry.history(name)]
    print_table(["From (UTC)", "Version", "How"], moves)


@models.command()
@click.argument("name")
@click.argument("version")
@click.option("--force", is_flag=True, help="Promote it even if it loses to the naive baseline. It must still load.")
@home_option
def promote(name: str, version: str, force: bool, home: Path) -> None:
    """Make VERSION the production version of NAME. Running servers follow."""
    click.echo(f"{name} version {_registry(home).promote(name, version, force=force).number} is now production.")


@models.command()
@click.argument("name")
@home_option
def rollback(name: str, home: Path) -> None:
    """Undo the latest promotion of NAME. Running servers follow."""
    click.echo(f"{name} version {_registry(home).rollback(name).number} is production again.")


def _registry(home: Path) -> "Registry":
    from endcap_services.registry.registry import Registry

    return Registry(home)


def _row(version: "Version") -> list[object]:
    score = version.manifest.scores[0]
    return [
        version.name,
        version.number,
        ", ".join(version.aliases),
        f"{version.created_at:%Y-%m-%d %H:%M}",
        version.manifest.data_end_date,
        f"{score.metric} {score.value:.4f} ({score.baseline} {score.baseline_value:.4f})",
    ]


def _summary(version: "Version") -> dict[str, Any]:
    return {
        "name": version.name,
        "version": str(version.number),
        "aliases": version.aliases,
        "bento_tag": version.tag,
        "created_at": version.created_at.isoformat(),
        "data_end_date": version.manifest.data_end_date,
        "scores": [asdict(score) for score in version.manifest.scores],
    }
