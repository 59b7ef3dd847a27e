"""`endcap models report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from endcap_cli.options import registry_option
from endcap_cli.terminal import plain

if TYPE_CHECKING:
    from endcap_services.registry.registry import Registry


@click.command()
@click.argument("name")
@click.argument("version", default="production")
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), help="The file to write.  [default: NAME-NUMBER.html]"
)
@registry_option
def report(name: str, version: str, output: Path | None, registry: "Registry") -> None:
    """Save a version's report, with its plots, as one HTML file that needs nothing else."""
    from endcap_services.console.report import report_page
    from endcap_services.files import replacing

    found = registry.get(name, version)
    output = output or Path(f"{name}-{found.number}.html")
    with replacing(output) as file:
        file.write(report_page(registry, found, saved=True).encode())
    click.echo(f"Wrote the report of {name} version {found.number} to {plain(output)}.")
