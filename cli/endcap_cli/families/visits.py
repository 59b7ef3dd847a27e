"""The commands of the visits model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.families import FamilyCommands
from endcap_cli.jobs import predict_options, run_task, run_training, train_options
from endcap_cli.options import FILE

if TYPE_CHECKING:
    from endcap.client import Client
    from endcap_training.visits.trainer import VisitTrainer


@click.command("visits")
@click.option("--reviews", type=FILE, required=True, help="Visits or reviews: a user and a business at the least.")
@train_options
def train(**options: Any) -> None:
    """Learn which businesses each user will visit."""
    from endcap_training.visits.trainer import VisitTrainer

    run_training(VisitTrainer, **options)


@click.command("visits")
@predict_options
def predict(**options: Any) -> None:
    """The chance of a visit: user_id,business_id."""
    from endcap_training.visits.tasks import VISITS

    run_task(VISITS, **options)


def demo_trainer(folder: Path) -> "VisitTrainer":
    from endcap_training.data.synthetic.reviews import reviews
    from endcap_training.visits.trainer import VisitTrainer

    reviews().write_csv(folder / "reviews.csv")
    return VisitTrainer(reviews=folder / "reviews.csv")


def demo_calls(client: "Client") -> None:
    from endcap.v1.visits_pb2 import PredictVisitRequest

    click.echo("PredictVisit: where will user U0 go?")
    for business, where in (("B8", "in their neighbourhood"), ("B9", "across town")):
        visit = client.visits.PredictVisit(PredictVisitRequest(user_id="U0", business_id=business))
        click.echo(f"  {business}, {where}: probability {visit.probability:.2f}")


COMMANDS = FamilyCommands(train, [predict], demo_trainer, demo_calls)
