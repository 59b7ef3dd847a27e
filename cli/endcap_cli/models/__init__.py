"""`endcap models`."""

import click

from endcap_cli.models import moving, report, storing, viewing

models = click.Group(
    "models",
    [*viewing.COMMANDS, report.report, *moving.COMMANDS, *storing.COMMANDS],
    help="See model versions, choose the ones that are served, and move or delete them.",
)
