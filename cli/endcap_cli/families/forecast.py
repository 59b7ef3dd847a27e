"""The commands of the forecast model."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.families import FamilyCommands
from endcap_cli.jobs import predict_options, run_task, run_training, train_options
from endcap_cli.options import FILE

if TYPE_CHECKING:
    from endcap.client import Client
    from endcap_training.forecast.trainer import ForecastTrainer


@click.command("forecast")
@click.option(
    "--sales", type=FILE, required=True, help="Daily, weekly or monthly sales: date, shop, item and quantity."
)
@click.option("--items", type=FILE, help="Item names and categories, with those of items yet to launch.")
@click.option("--shops", type=FILE, help="Shop names.")
@click.option("--categories", type=FILE, help="Category names.")
@click.option("--plans", type=FILE, help="Planned prices and promotions, past and coming.")
@click.option("--period", "unit", type=click.Choice(["month", "week"]), default="month", help="What to total by.")
@click.option("--through", type=click.DateTime(["%Y-%m-%d"]), help="The last day that the sales cover in full.")
@click.option(
    "--closed-shop",
    "closed_shops",
    multiple=True,
    metavar="ID",
    help="A shop that has closed, and whose upload is not just late.",
)
@click.option("--clip", type=click.FloatRange(0, min_open=True), help="Cap each period's units for a shop and item.")
@click.option("--tune", type=click.IntRange(0), default=0, metavar="TRIALS", help="Tune LightGBM with Optuna.")
@click.option(
    "--with",
    "extras",
    type=click.Choice(["xgboost", "neural"]),
    multiple=True,
    help="Add a model to the blend. It needs the extra of that name.",
)
@train_options
def train(through: datetime | None, **options: Any) -> None:
    """Forecast each shop's units of each item, up to three months ahead."""
    from endcap_training.forecast.trainer import ForecastTrainer

    run_training(ForecastTrainer, through=through and str(through.date()), **options)


@click.command("forecast")
@click.option("--horizon", type=click.IntRange(1), default=1, help="1 is the period after the last whole one.")
@predict_options
def predict(**options: Any) -> None:
    """Units in a coming period: [ID,]shop_id,item_id."""
    run_task("endcap_training.forecast.tasks:FORECAST", **options)


def demo_trainer(folder: Path) -> "ForecastTrainer":
    from endcap_training.data.synthetic.sales import catalogue, sales
    from endcap_training.forecast.trainer import ForecastTrainer

    sales().write_csv(folder / "sales.csv")
    catalogue().write_csv(folder / "items.csv")
    return ForecastTrainer(sales=folder / "sales.csv", items=folder / "items.csv")


def demo_calls(client: "Client") -> None:
    from endcap.v1.forecast_pb2 import GetForecastRequest

    forecast = client.forecast.GetForecast(GetForecastRequest(shop_id="1", item_id="1001"))
    click.echo("GetForecast: how many Blue Teapots will shop 1 sell?")
    interval = f"{forecast.lower:.0f} to {forecast.upper:.0f}"
    click.echo(f"  {forecast.units:.1f} in the month from {forecast.period_start}, and most likely {interval}")


COMMANDS = FamilyCommands(train, [predict], demo_trainer, demo_calls)
