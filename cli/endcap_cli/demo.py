"""`endcap demo`."""

import shlex
import shutil
import sys
from pathlib import Path

import click

from endcap_cli.families import family_commands
from endcap_cli.options import home_option
from endcap_cli.terminal import print_table, progress
from endcap_services.registry import stay_embedded

NEXT_STEPS = """\
Serve these synthetic models, and call them from another terminal:

  {endcap} serve --home {home}
  curl http://127.0.0.1:8888/bundles/1001
  grpcurl -plaintext -d '{{"item_id": "1001"}}' 127.0.0.1:50051 endcap.v1.BundleService/GetBundle
  {endcap} loadtest --home {home}

Then train on your own export. The files in {data} show the columns.

  {endcap} train bundles --transactions YOUR_ORDERS.csv
  {endcap} serve"""


@click.command()
@home_option
def demo(home: Path) -> None:
    """Train every model on a small synthetic shop, serve them, and make some calls.

    The demo keeps its registry apart from yours, in the `demo` folder of the home.
    """
    from endcap.client import Client
    from endcap_services.registry.gates import Overrides
    from endcap_services.registry.registry import Registry
    from endcap_services.registry.releases import Releases
    from endcap_services.serving.settings import Settings
    from endcap_services.serving.worker import Worker
    from endcap_training.pipeline import train

    stay_embedded()  # Or it would promote synthetic models in a shared registry.
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    registry = Registry(home / "demo")
    data = registry.home / "data"
    data.mkdir(exist_ok=True)
    step = progress()
    results = []
    for family in family_commands():
        step(f"Training {family.train.name} on synthetic data")
        version = train(family.demo_trainer(data), registry.home)
        Releases(registry).promote(version.name, str(version.number), Overrides(force=True))
        score = version.manifest.scores[0]
        results.append(
            (version.name, score.metric, f"{score.value:.3f}", f"{score.baseline_value:.3f}", score.baseline)
        )

    with Worker(Settings(registry.home)) as worker, Client(str(worker.grpc_address)) as client:
        step(f"Serving gRPC on {worker.grpc_address}")
        click.echo("\nScores on held-out synthetic data:")
        print_table(["Name", "Measure", "Model", "Baseline", ""], results)
        for family in family_commands():
            click.echo()
            family.demo_calls(client)
    click.echo("\n" + NEXT_STEPS.format(endcap=_own_command(), home=shlex.quote(str(registry.home)), data=data))


def _own_command() -> str:
    """`make demo` runs Endcap from a virtual environment that is not on the user's PATH."""
    return "endcap" if shutil.which("endcap") else shlex.quote(str(Path(sys.executable).with_name("endcap")))
