"""What every `train` and `predict` command does, whatever its family."""

from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.cluster import dask_option
from endcap_cli.options import FILE, gate_options, home_option, reader_options, stack
from endcap_cli.reports import print_gates, print_inputs, print_scores, standing
from endcap_cli.terminal import plain, progress
from endcap_services.errors import HeldError
from endcap_services.startup import import_lightgbm_alone

if TYPE_CHECKING:
    from endcap_services.registry.gates import Overrides
    from endcap_services.registry.records import Version
    from endcap_training.data.reader import Reader
    from endcap_training.trainer import Trainer

train_options = stack(
    click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="The same seed gives the same model."),
    click.option("--if-changed", is_flag=True, help="Train nothing if a version has the same rows and options."),
    click.option("--promote", is_flag=True, help="Promote the version if it passes the gates, and there is no hold."),
    dask_option,
    gate_options,
    reader_options,
    home_option,
)

predict_options = stack(
    click.option(
        "--input", "questions", type=FILE, required=True, help="The questions: a file, a folder or a pattern."
    ),
    click.option("--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The CSV to write."),
    click.option("--version", default="production", help="The model version or alias that answers."),
    dask_option,
    reader_options,
    home_option,
)


def run_training(
    trainer_type: "type[Trainer[Any, Any]]",
    home: Path,
    reader: "Reader",
    if_changed: bool,
    promote: bool,
    overrides: "Overrides",
    **options: Any,
) -> None:
    """`options` are the trainer's fields."""
    from endcap_services.registry.registry import Registry
    from endcap_training.pipeline import train

    if (overrides.waive or overrides.force) and not promote:
        raise click.UsageError("--waive and --force go with --promote.")
    known = {tag for lineup in Registry(home).lineups().values() for tag in lineup.tags.values()}
    version = train(
        trainer_type(progress=progress(), **options), home, reader, if_changed=if_changed, on_read=print_inputs
    )
    if is_new := version.tag not in known:
        print_scores(version.manifest)
        click.echo(f"\nRegistered {version.name} version {version.number}, as the Bento {version.tag}.")
    else:
        click.echo(f"Nothing has changed since {version.name} version {version.number}.")
    click.echo(standing(_promoted(version, home, overrides, is_new) if promote else version))


def _promoted(version: "Version", home: Path, overrides: "Overrides", is_new: bool) -> "Version":
    """A version that is not new has been announced before, so a hold on it is no error again."""
    from endcap_services.registry.records import Change
    from endcap_services.registry.registry import Registry
    from endcap_services.registry.releases import Releases

    releases = Releases(Registry(home), Change(reason="train --promote"))
    if is_new or releases.is_undecided(version, overrides):
        with suppress(*(() if is_new else (HeldError,))):
            version, gates = releases.promote(version.name, str(version.number), overrides, automatic=True)
            print_gates(gates)
    return version


def run_task(task: str, home: Path, questions: Path, output: Path, **options: Any) -> None:
    """`task` is a Task's MODULE:NAME. Its module may import LightGBM, so that is imported first, the quick way."""
    from endcap_training.batch import predict_file

    import_lightgbm_alone()
    rows = predict_file(resolve_name(task), home, questions, output, **options)
    click.echo(f"Wrote {rows:,} rows to {plain(output)}", err=True)
