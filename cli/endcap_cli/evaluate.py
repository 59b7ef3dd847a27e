"""`endcap evaluate`."""

import math
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.cluster import dask_option
from endcap_cli.families.bundles import learning_options
from endcap_cli.options import json_option, reader_options
from endcap_cli.reports import print_inputs, print_json
from endcap_cli.terminal import print_table, progress
from endcap_training.bundles.options import METHOD_NAMES, SINGLE_METHODS, SPLITS

if TYPE_CHECKING:
    from endcap_training.bundles.comparison import Result
    from endcap_training.data.reader import Reader

DEFAULT_FOLDS = 5
_QUESTIONS = {
    "bundle": "Bundles: each product of an order, asked for the rest",
    "cart": "Carts: an order less one product, asked for that one",
    "personal cart": "The same carts, with their customers",
}


def _ratios(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        ratios = [float(part) for part in text.replace(",", "/").split("/")]
    except ValueError:
        ratios = []
    if len(ratios) not in (2, 3) or min(ratios) <= 0 or not math.isfinite(sum(ratios)):
        raise click.BadParameter("give training/test or training/validation/test, such as 80/20 or 60/20/20")
    return ratios


@click.command()
@click.argument("model", type=click.Choice(["bundles"]), default="bundles", expose_value=False)
@learning_options
@click.option(
    "--method",
    "methods",
    type=click.Choice([*METHOD_NAMES, "all"]),
    multiple=True,
    default=["auto"],
    help="Repeat it to compare several. `all` is auto and every single method.",
)
@click.option("--split", type=click.Choice(SPLITS), default="time", help="What is held out.")
@click.option("--ratios", callback=_ratios, help="Such as 80/20.  [default: 60/20/20; by time, the latest period]")
@click.option("--folds", "count", type=click.IntRange(2, 100), help=f"For kfold.  [default: {DEFAULT_FOLDS}]")
@click.option("--top", type=click.IntRange(1, 40), help="Answers that count.  [default: 5 for bundles, 10 for carts]")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="The same seed gives the same figures.")
@json_option
@dask_option
@reader_options
def evaluate(
    methods: tuple[str, ...],
    split: str,
    ratios: list[float] | None,
    count: int | None,
    top: int | None,
    as_json: bool,
    reader: "Reader",
    **options: Any,
) -> None:
    """Score bundle methods on held-out orders, beside popularity. Nothing is registered."""
    if ratios and split == "kfold":
        raise click.BadParameter("kfold has equal parts; set their number with --folds", param_hint="--ratios")
    if count and split != "kfold":
        raise click.BadParameter("it needs --split kfold", param_hint="--folds")
    from endcap_training.bundles.comparison import compare
    from endcap_training.bundles.splits import folds
    from endcap_training.bundles.trainer import BundleTrainer

    trainer = BundleTrainer(progress=progress(), **options)
    sales = trainer.read(reader)
    reader.check_column_choices()
    print_inputs(reader.accounts(), err=True)
    if "all" in methods:
        methods = (*(name for name in methods if name != "all"), "auto", *SINGLE_METHODS)
    parts = list(folds(sales.lines, split, ratios, count or DEFAULT_FOLDS, trainer.seed))
    results = compare(trainer, sales, parts, list(dict.fromkeys(methods)), top)
    if as_json:
        rows = [row._asdict() | {"measures": {m: e._asdict() for m, e in row.measures.items()}} for row in results]
        print_json(rows)
    else:
        _print_results(results)


def _print_results(results: "list[Result]") -> None:
    for part, task in dict.fromkeys((row.part, row.task) for row in results):
        rows = [row for row in results if (row.part, row.task) == (part, task)]
        click.echo(f"\n{_QUESTIONS[task]} ({part}, {rows[0].questions:,} questions, top {rows[0].k})")
        print_table(
            ["Method", "Precision", "Recall", "Hit rate", "NDCG", "Coverage"],
            [(row.method, *(f"{v:.3f} ({lo:.3f}–{hi:.3f})" for v, lo, hi, _ in row.measures.values())) for row in rows],
        )
    click.echo("\nBrackets hold 95% confidence intervals.")
