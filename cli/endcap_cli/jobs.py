"""What every `train` and `predict` command does, whatever its family."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.options import FILE, home_option, reader_options, stack
from endcap_cli.reports import print_inputs, print_scores
from endcap_cli.terminal import plain, progress

if TYPE_CHECKING:
    from endcap_services.registry.records import Version
    from endcap_training.batch import Task
    from endcap_training.data.reader import Reader
    from endcap_training.trainer import Trainer

train_options = stack(
    click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="The same seed gives the same model."),
    reader_options,
    home_option,
)

predict_options = stack(
    click.option("--input", "questions", type=FILE, required=True, help="The file of questions."),
    click.option("--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The CSV to write."),
    click.option("--version", default="production", help="The model version or alias that answers."),
    reader_options,
    home_option,
)


def run_training(trainer_type: "type[Trainer[Any, Any]]", home: Path, reader: "Reader", **options: Any) -> None:
    """`options` are the trainer's fields."""
    from endcap_training.pipeline import train

    version = train(trainer_type(progress=progress(), **options), home, reader)
    print_inputs(version.manifest)
    print_scores(version.manifest)
    click.echo(f"\nRegistered {version.name} version {version.number}, as the Bento {version.tag}.")
    click.echo(_standing(version))


def run_task(task: "Task", home: Path, questions: Path, output: Path, **options: Any) -> None:
    from endcap_training.batch import predict_file

    if output.resolve() == questions.resolve():
        raise click.BadParameter("it is the input file, which would be lost", param_hint="--output")
    rows = predict_file(task, home, questions, output, **options)
    click.echo(f"Wrote {rows:,} rows to {plain(output)}", err=True)


def _standing(version: "Version") -> str:
    score = version.manifest.scores[0]
    warning = f"It did worse than the {score.baseline} baseline. " if score.loses else ""
    if version.aliases:
        return f"{warning}As the first version it is production, and is now served by `endcap serve`."
    command = f"endcap models promote {version.name} {version.number}" + (" --force" if score.loses else "")
    return f"{warning}It is not served yet. To serve it, run: {command}"
