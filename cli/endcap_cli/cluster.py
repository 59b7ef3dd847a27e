"""The option that sends a command's work to a Dask cluster."""

import functools
from typing import Any

import click

from endcap_cli.options import Command
from endcap_cli.terminal import progress


def dask_option(command: Command) -> Command:
    """Adds --dask, and runs the command with that cluster in use."""

    @click.option(
        "--dask", metavar="ADDRESS", help="A Dask scheduler whose workers do the work. Needs the `dask` extra."
    )
    @functools.wraps(command)
    def with_cluster(dask: str | None, **others: Any) -> None:
        if dask is None:
            return command(**others)
        from endcap_training.workers import using_cluster

        with using_cluster(dask, progress()):
            return command(**others)

    return with_cluster
