"""`endcap forecast-error`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from endcap_cli.options import FILE, json_option, reader_options, registry_option
from endcap_cli.reports import as_dict, print_inputs, print_json
from endcap_cli.terminal import print_table

if TYPE_CHECKING:
    from endcap_services.registry.registry import Registry
    from endcap_training.data.reader import Reader


@click.command("forecast-error")
@click.option("--sales", type=FILE, required=True, help="Sales that cover a period which was forecast.")
@click.option("--version", default="", help="The version to score.  [default: the last served for each period]")
@json_option
@reader_options
@registry_option
def forecast_error(sales: Path, version: str, as_json: bool, reader: "Reader", registry: "Registry") -> None:
    """Compare the forecasts that were served with what was then sold."""
    from endcap_training.forecast.actuals import score_sales

    scores = score_sales(registry, reader, sales, version)
    print_inputs(reader.accounts(), err=True)
    if as_json:
        print_json(list(map(as_dict, scores)))
        return
    rows = [
        (
            s.period_start,
            s.version,
            s.horizon,
            f"{s.pairs:,}",
            f"{s.rmse:.3f}",
            f"{s.wape:.0%}",
            f"{s.bias:+.0%}",
            f"{s.inside_interval:.0%}",
            f"{s.unknown_units:,.0f}",
        )
        for s in scores
    ]
    print_table(["Period", "Version", "Horizon", "Pairs", "RMSE", "WAPE", "Bias", "In interval", "Unknown units"], rows)
