"""The commands of the prices model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.families import FamilyCommands
from endcap_cli.jobs import predict_options, run_task, run_training, train_options
from endcap_cli.options import FILE, encoder_option

if TYPE_CHECKING:
    from endcap.client import Client
    from endcap_training.prices.trainer import PriceTrainer


@click.command("prices")
@click.option("--transactions", type=FILE, required=True, help="Order lines or a price list: item, description, price.")
@encoder_option
@train_options
def train(**options: Any) -> None:
    """Learn what the shop charges for a product, from its description."""
    from endcap_training.prices.trainer import PriceTrainer

    run_training(PriceTrainer, **options)


@click.command("prices")
@predict_options
def predict(**options: Any) -> None:
    """Price estimates: [item_id,]description[,date]."""
    run_task("endcap_training.prices.tasks:PRICES", **options)


def demo_trainer(folder: Path) -> "PriceTrainer":
    from endcap_training.data.synthetic.products import price_list
    from endcap_training.prices.trainer import PriceTrainer

    price_list().write_csv(folder / "price_list.csv")
    return PriceTrainer(transactions=folder / "price_list.csv")


def demo_calls(client: "Client") -> None:
    from endcap.v1.prices_pb2 import PredictPriceRequest

    estimate = client.prices.PredictPrice(PredictPriceRequest(description="Yellow Teapot"))
    closest = estimate.similar_products[0]
    click.echo("PredictPrice: what would a Yellow Teapot sell for?")
    click.echo(
        f"  {estimate.price}, likely {estimate.low} to {estimate.high}; a {closest.description} is {closest.price}"
    )


COMMANDS = FamilyCommands(train, [predict], demo_trainer, demo_calls)
