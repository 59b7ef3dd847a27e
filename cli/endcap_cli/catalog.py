"""`endcap catalog`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from endcap_cli.options import FILE, home_option, reader_options

if TYPE_CHECKING:
    from endcap_training.data.reader import Reader


@click.group()
def catalog() -> None:
    """Change stock, prices and costs, with no retraining."""


@catalog.command()
@click.argument("file", type=FILE)
@click.option(
    "--as-of",
    type=datetime.fromisoformat,
    metavar="TIME",
    help="When the file was true, such as 2024-05-01T06:00. Later values are kept.  [default: now]",
)
@reader_options
@home_option
def update(file: Path, as_of: datetime | None, reader: "Reader", home: Path) -> None:
    """Store a file of item[, shop, stock, price, cost, name, category, parent]. Running servers follow."""
    from endcap_training.catalog_feed import update_catalog

    applied, outdated = update_catalog(home, file, reader, as_of and as_of.astimezone())
    click.echo(f"Stored {applied:,} values" + (f", and kept {outdated:,} later ones." if outdated else "."))
