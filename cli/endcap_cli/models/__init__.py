"""`endcap models`."""

import click

from endcap_cli.models import moving, storing, viewing

models = click.Group(
    "models",
    [*viewing.COMMANDS, *moving.COMMANDS, *storing.COMMANDS],
    help="See model versions, choose the ones that are served, and move or delete them.",
)
