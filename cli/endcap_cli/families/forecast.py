"""The commands of the forecast model."""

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
@click.option("--sales", type=FILE, required=True, help="Daily or monthly sales: date, shop, item and quantity.")
@click.option("--items", type=FILE, help="Item names and categories.")
@click.option("--shops", type=FILE, help="Shop names.")
@click.option("--categories", type=FILE, help="Category names.")
@click.option("--clip", type=click.FloatRange(0, min_open=True), help="Cap each month's units for a shop and item.")
@train_options
def train(**options: Any) -> None:
    """Forecast next month's units for each shop and item."""
    from endcap_training.forecast.trainer import ForecastTrainer

    run_training(ForecastTrainer, **options)


@click.command("forecast")
@predict_options
def predict(**options: Any) -> None:
    """Next month's units: [ID,]shop_id,item_id."""
    from endcap_training.forecast.tasks import FORECAST

    run_task(FORECAST, **options)


def demo_trainer(folder: Path) -> "ForecastTrainer":
    from endcap_training.data.synthetic.sales import sales
    from endcap_training.forecast.trainer import ForecastTrainer

    sales().write_csv(folder / "sales.csv")
    return ForecastTrainer(sales=folder / "sales.csv")


def demo_calls(client: "Client") -> None:
    from endcap.v1.forecast_pb2 import GetForecastRequest

    forecast = client.forecast.GetForecast(GetForecastRequest(shop_id="1", item_id="1001"))
    click.echo("GetForecast: how many Blue Teapots will shop 1 sell?")
    click.echo(f"  {forecast.units:.1f} in the month from {forecast.period_start}")


COMMANDS = FamilyCommands(train, [predict], demo_trainer, demo_calls)
