"""The commands of the bundles model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.families import FamilyCommands
from endcap_cli.jobs import predict_options, run_task, run_training, train_options
from endcap_cli.options import FILE, encoder_option, stack
from endcap_cli.terminal import print_table
from endcap_training.bundles.options import METHOD_NAMES, MIN_CONFIDENCE, TRIALS

if TYPE_CHECKING:
    from endcap.client import Client
    from endcap_training.bundles.trainer import BundleTrainer

#: The options that `train` and `evaluate` share.
learning_options = stack(
    click.option("--transactions", type=FILE, required=True, help="Order lines: an order and an item at the least."),
    click.option("--catalog", type=FILE, help="Products: an item, and any of name, category, price, cost and parent."),
    click.option("--trials", type=click.IntRange(0, 1000), default=TRIALS, help="Optuna's budget; 0 does not tune."),
    click.option("--keep-item", "keep_items", multiple=True, metavar="ID", help="A product that looks like a fee."),
    click.option("--exclude-item", "exclude_items", multiple=True, metavar="ID", help="An item that is no product."),
    encoder_option,
)


@click.command("bundles")
@learning_options
@click.option(
    "--method", type=click.Choice(METHOD_NAMES), default="auto", help="`auto` combines them, as suits the shop."
)
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=MIN_CONFIDENCE,
    help="A bundle grows while its next item is expected in this share of the product's orders.",
)
@click.option("--max-size", type=click.IntRange(1, 40), help="The most items in a bundle.  [default: by order sizes]")
@train_options
def train(**options: Any) -> None:
    """Learn what sells together."""
    from endcap_training.bundles.trainer import BundleTrainer

    run_training(BundleTrainer, **options)


@click.command("bundles")
@click.option("--top", type=click.IntRange(1), help="Items for each cart.  [default: the bundle's own size]")
@predict_options
def predict(**options: Any) -> None:
    """Products to add to carts: cart_id,item_id[,customer_id]."""
    run_task("endcap_training.bundles.tasks:BUNDLES", **options)


def demo_trainer(folder: Path) -> "BundleTrainer":
    from endcap_training.bundles.trainer import BundleTrainer
    from endcap_training.data.synthetic.orders import orders

    orders().write_csv(folder / "orders.csv")
    return BundleTrainer(transactions=folder / "orders.csv", method="linear", trials=0)


def demo_calls(client: "Client") -> None:
    from endcap.v1.bundles_pb2 import GetBundleRequest, Pricing

    bundle = client.bundles.GetBundle(GetBundleRequest(item_id="1001", pricing=Pricing(discount_percent="10")))
    click.echo("GetBundle: what goes with product 1001, at 10% off?")
    lines = [(line.item_id, line.name, line.price, line.bundle_price) for line in (bundle.product, *bundle.items)]
    print_table(
        ["Item", "Name", "Price", "In the bundle"], [*lines, ("", "Total", bundle.price.list_total, bundle.price.total)]
    )


COMMANDS = FamilyCommands(train, [predict], demo_trainer, demo_calls)
