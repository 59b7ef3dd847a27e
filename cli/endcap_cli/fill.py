"""`endcap fill`."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from endcap_cli.families import family_commands
from endcap_cli.options import registry_option
from endcap_cli.retrain.folders import jobs_in, real_models
from endcap_cli.retrain.rounds import run_round
from endcap_cli.terminal import plain, progress
from endcap_services.errors import DataError

if TYPE_CHECKING:
    from endcap_services.registry.registry import Registry


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@registry_option
def fill(folder: Path, registry: "Registry") -> None:
    """Train the models that the registry lacks from the exports in FOLDER. It is safe to run at every start.

    If FOLDER is empty and there is no real model, it trains the demo's synthetic ones. Each of those is displaced by
    the first real version of its model.
    """
    real, status, config = real_models(registry), 0, None
    try:
        config = jobs_in(folder, registry)
    except DataError as error:
        # A shop that trains by hand may name its files as it likes, and its server must still start.
        if not real:
            raise
        click.echo(f"Nothing is trained: {plain(error)}", err=True)
    if config:
        missing = {name: arguments for name, arguments in config.jobs.items() if name not in real}
        status = run_round(config._replace(jobs=missing, prune=None), folder, registry.home)
    elif not real:
        _train_demo(registry)
    real = real_models(registry)
    for name in registry.names():
        click.echo(f"{name}: version {registry.get(name).number}" + ("" if name in real else ", of synthetic data"))
    if status:
        raise click.ClickException("not every model could be trained; the cause is above")


def _train_demo(registry: "Registry") -> None:
    from endcap_services.registry.records import SYNTHETIC
    from endcap_training.pipeline import train

    os.environ["ENDCAP_ACTOR"] = SYNTHETIC
    step = progress()
    with tempfile.TemporaryDirectory() as folder:
        for family in family_commands():
            if family.train.name not in registry.names():
                step(f"There are no exports, so training {family.train.name} on synthetic data")
                train(family.demo_trainer(Path(folder)), registry.home)
