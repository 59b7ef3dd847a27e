"""`endcap check`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from endcap_cli.options import FILE, json_option, reader_options
from endcap_cli.reports import print_inputs, print_json
from endcap_services.errors import DataError
from endcap_services.families import FAMILIES

if TYPE_CHECKING:
    from endcap_training.data.reader import Reader


@click.command()
@click.argument("file", type=FILE)
@click.option(
    "--for",
    "use",
    type=click.Choice([*FAMILIES, "catalog"]),
    help="The model to train on it, or `catalog` for a stock or price feed.  [default: by its columns]",
)
@json_option
@reader_options
def check(file: Path, use: str | None, as_json: bool, reader: "Reader") -> None:
    """Show how a file, folder or pattern is read: its columns, its period, and the rows kept and dropped.

    Nothing is trained or stored. The exit status is 1 if the data would be refused.
    """
    from endcap_training.checking import USES, uses_of

    use, *others = [use] if use else uses_of(reader, file)
    refusal = None
    try:
        USES[use].check(reader, file)
    except DataError as error:
        refusal = error
    if as_json:
        print_json({"for": use, "also_for": others, "inputs": reader.accounts(), "error": refusal and str(refusal)})
    else:
        print_inputs(reader.accounts())
        click.echo(f"It {'will not' if refusal else 'will'} do for {use}.")
        if others:
            click.echo(f"It also has the columns for {' and '.join(others)}; check with --for {others[0]}.")
    if refusal:
        raise refusal
