"""`endcap experiments`."""

from typing import TYPE_CHECKING, Any

import click

from endcap_cli.options import gate_options, json_option, registry_option, releases_options
from endcap_cli.reports import as_dict, print_gates, print_json
from endcap_cli.terminal import plain, print_table

if TYPE_CHECKING:
    from endcap.v1.experiments_pb2 import Estimate, Experiment, ExperimentReport
    from endcap_services.registry.gates import Overrides
    from endcap_services.registry.registry import Registry
    from endcap_services.registry.releases import Releases


@click.group()
def experiments() -> None:
    """Try a version against production: as a canary, in an A/B test, or in shadow."""


@experiments.command()
@click.argument("name")
@click.argument("version")
@click.option(
    "--percent", type=float, default=10, help="The share of customers, or in shadow of requests, that it gets."
)
@click.option("--shadow", is_flag=True, help="Compare its answers with production's, and show them to nobody.")
@click.option("--max-error-rate", type=float, help="End a split if it fails more of its calls.  [default: 0.02]")
@click.option("--max-latency-ms", type=float, help="End a split if over 5% of its calls are slower.  [default: 1000]")
@click.option(
    "--metric",
    type=click.Choice(["revenue-per-customer", "conversion", "attach-rate"]),
    default="revenue-per-customer",
    help="What decides the winner.",
)
@click.option("--min-customers", type=click.IntRange(1, 2**31 - 1), help="Each arm needs this many.  [default: 1000]")
@gate_options
@releases_options
def start(
    name: str, version: str, shadow: bool, metric: str, overrides: "Overrides", releases: "Releases", **plan: Any
) -> None:
    """Start to try VERSION of NAME. A split must pass the gates."""
    from endcap.v1.experiments_pb2 import ExperimentPlan

    plan |= {
        "kind": f"EXPERIMENT_KIND_{'SHADOW' if shadow else 'SPLIT'}",
        "metric": f"METRIC_{metric.upper().replace('-', '_')}",
    }
    experiment, gates = releases.start_experiment(name, version, ExperimentPlan(**plan), overrides)
    print_gates(gates)
    click.echo(f"Started {_in_words(experiment)}. Follow it with: endcap experiments report {name}")


@experiments.command()
@click.argument("name")
@releases_options
def stop(name: str, releases: "Releases") -> None:
    """End the experiment of NAME, so that production answers everyone. Promoting the winner also ends it."""
    click.echo(f"Stopped {_in_words(releases.stop_experiment(name))}.")


@experiments.command("list")
@click.argument("name")
@json_option
@registry_option
def list_experiments(name: str, as_json: bool, registry: "Registry") -> None:
    """List the experiments of NAME, newest first."""
    from endcap_services.impact.wording import period_in_words, plan_in_words

    found = registry.experiments(name)
    if as_json:
        print_json(list(map(as_dict, found)))
    else:
        print_table(
            ["Experiment", "Plan", "When"], [(one.id, plan_in_words(one), period_in_words(one)) for one in found]
        )


@experiments.command()
@click.argument("name")
@click.argument("experiment_id", type=click.IntRange(1), required=False)
@json_option
@registry_option
def report(name: str, experiment_id: int | None, as_json: bool, registry: "Registry") -> None:
    """Report on the latest experiment of NAME, or on an earlier one."""
    from endcap_services.impact.reports import experiment_report
    from endcap_services.impact.wording import period_in_words

    found = experiment_report(registry.database, name, experiment_id or 0)
    if as_json:
        print_json(as_dict(found))
        return
    click.echo(plain(f"{_in_words(found.experiment).capitalize()}. {period_in_words(found.experiment)}."))
    click.echo(f"\n{found.summary}\n")
    print_table(["", "Production", "On trial", "Difference"], _report_rows(found))
    if found.metrics:
        click.echo(
            f"\nIntervals are 95%, by customer. The arms' sizes fit the split with p = {found.split_p_value:.2g}."
        )
    if found.mixed_customers:
        click.echo(f"{found.mixed_customers:,} customers are left out, because feedback puts them in both arms.")


def _in_words(experiment: "Experiment") -> str:
    from endcap_services.impact.wording import plan_in_words

    return f"experiment {experiment.id} of {experiment.name}: {plan_in_words(experiment).lower()}"


def _report_rows(found: "ExperimentReport") -> list[list[str]]:
    from endcap_services.impact.statistics import METRIC_NAMES, in_words

    def figure(metric: int, estimate: "Estimate", sign: str = "") -> str:
        return "{} ({} to {})".format(
            *(in_words(metric, x, sign) for x in (estimate.value, estimate.low, estimate.high))
        )

    rows = (
        [["Customers", f"{found.control_customers:,}", f"{found.treatment_customers:,}", ""]] if found.verdict else []
    )
    for part in found.metrics:
        figures = (
            figure(part.metric, part.control),
            figure(part.metric, part.treatment),
            figure(part.metric, part.difference, "+"),
        )
        rows.append([METRIC_NAMES[part.metric].capitalize(), *figures])
    arms = found.control_traffic, found.treatment_traffic
    rows.append(["Uncached calls (failed)", *(f"{arm.calls:,} ({arm.errors:,})" for arm in arms), ""])
    rows.append(["Median, 95th percentile", *(f"{arm.p50_ms:.2f}, {arm.p95_ms:.2f} ms" for arm in arms), ""])
    return rows
