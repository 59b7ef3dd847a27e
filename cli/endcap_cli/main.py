"""The entry point. Commands import heavy libraries only when they run, so that `--help` is instant."""

import os
import sys

import click

from endcap_cli.catalog import catalog
from endcap_cli.check import check
from endcap_cli.demo import demo
from endcap_cli.evaluate import evaluate
from endcap_cli.exits import status_of
from endcap_cli.experiments import experiments
from endcap_cli.families import family_commands
from endcap_cli.fill import fill
from endcap_cli.forecast_error import forecast_error
from endcap_cli.forget import forget
from endcap_cli.loadtest.command import loadtest
from endcap_cli.models import models
from endcap_cli.retrain.command import retrain
from endcap_cli.secret_files import secret_files
from endcap_cli.serve import serve
from endcap_cli.terminal import plain
from endcap_services.errors import EndcapError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110})
@click.version_option(package_name="endcap")
def endcap() -> None:
    """Train, version and serve retail models. Start with `endcap demo`."""


train = click.Group("train", help="Train a model on your exports, and register it as a new version.")
predict = click.Group("predict", help="Answer a file of questions with the production model.")
for family in family_commands():
    train.add_command(family.train)
    for task in family.predict:
        predict.add_command(task)
for command in (
    demo,
    check,
    train,
    evaluate,
    predict,
    models,
    experiments,
    fill,
    retrain,
    forecast_error,
    forget,
    catalog,
    secret_files,
    serve,
    loadtest,
):
    endcap.add_command(command)


def main() -> None:
    # gRPC's own log would repeat, in its own terms, errors that Endcap explains.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # OpenMP threads spin while they wait, which makes training ten times slower when anything else wants a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    try:
        endcap(prog_name="endcap")
    except (EndcapError, OSError) as error:
        click.echo(f"Error: {plain(error)}", err=True)
        sys.exit(status_of(error))
    except ModuleNotFoundError as error:
        cause = "The serving image has no training libraries."
        sys.exit(f"Error: this command needs {error.name}, which is not installed. {cause}")
