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
@click.option(
    "--reviews",
    type=FILE,
    required=True,
    help="Visits or reviews: a user and a business, and any of rating, time, text and categories.",
)
@click.option("--businesses", type=FILE, help="Categories by business, also for those with no reviews yet.")
@click.option(
    "--method",
    type=click.Choice(["stack", "bpr"]),
    default="stack",
    help="What predicts a visit: BPR stacked with other signals, or BPR alone.",
)
@click.option(
    "--rating-scale",
    type=(float, float),
    metavar="LOWEST HIGHEST",
    help="Rows rated outside it are dropped. Without it, the scale is worked out from the ratings.",
)
@train_options
def train(**options: Any) -> None:
    """Learn visits, next places, ratings and categories, as far as the file's columns allow."""
    from endcap_training.visits.trainer import VisitTrainer

    run_training(VisitTrainer, **options)


@click.command("visits")
@click.option("--base-rate", type=float, default=0.5, help="The share of visits among the pairs, between 0 and 1.")
@predict_options
def predict_visits(**options: Any) -> None:
    """The chance of a visit: user_id,business_id, or a pairs file."""
    run_task("endcap_training.visits.tasks:VISITS", **options)


@click.command("ratings")
@predict_options
def predict_ratings(**options: Any) -> None:
    """The rating that a user would give: user_id,business_id, or a pairs file."""
    run_task("endcap_training.visits.tasks:RATINGS", **options)


@click.command("places")
@click.option("--top", type=int, default=10, help="How many places for each user.")
@click.option("--category", "categories", multiple=True, help="Keep the places in this category. May be repeated.")
@predict_options
def predict_places(**options: Any) -> None:
    """Unvisited places for each user: user_id."""
    run_task("endcap_training.visits.tasks:PLACES", **options)


@click.command("categories")
@predict_options
def predict_categories(**options: Any) -> None:
    """The category of each review: text, and optionally user_id and review_id."""
    run_task("endcap_training.visits.tasks:CATEGORIES", **options)


def demo_trainer(folder: Path) -> "VisitTrainer":
    from endcap_training.data.synthetic.reviews import reviews
    from endcap_training.visits.trainer import VisitTrainer

    reviews().write_csv(folder / "reviews.csv")
    return VisitTrainer(reviews=folder / "reviews.csv")


def demo_calls(client: "Client") -> None:
    from endcap.v1 import visits_pb2 as pb

    click.echo("RecommendBusinesses: where next for user U0?")
    places = client.visits.RecommendBusinesses(pb.RecommendBusinessesRequest(user_id="U0", page_size=3)).businesses
    click.echo("  " + ", ".join(place.business_id for place in places))

    click.echo("PredictVisit and PredictRating: will they go, and what will they think?")
    for business, where in ((places[0].business_id, "in their neighbourhood"), ("B9", "across town")):
        visit = client.visits.PredictVisit(pb.PredictVisitRequest(user_id="U0", business_id=business))
        rating = client.visits.PredictRating(pb.PredictRatingRequest(user_id="U0", business_id=business))
        click.echo(f"  {business}, {where}: probability {visit.probability:.2f}, rating {rating.rating:.1f}")

    text = "Lovely crust, slow oven"
    best = client.visits.PredictCategories(pb.PredictCategoriesRequest(text=text)).categories[0]
    click.echo(f'PredictCategories: "{text}"\n  {best.category}, probability {best.probability:.2f}')


COMMANDS = FamilyCommands(
    train, [predict_visits, predict_ratings, predict_places, predict_categories], demo_trainer, demo_calls
)
