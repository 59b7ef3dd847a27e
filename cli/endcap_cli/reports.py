"""Shows the parts of a manifest that people read."""

from typing import TYPE_CHECKING

import click

from endcap_cli.terminal import plain, print_table

if TYPE_CHECKING:
    from endcap_services.predictors.manifest import Manifest


def print_inputs(manifest: "Manifest") -> None:
    for file in manifest.inputs:
        click.echo(plain(f"{file['file']}: kept {file['rows_kept']:,} of {file['rows_read']:,} rows"))
        click.echo(plain("  columns: " + ", ".join(f"{role}={header}" for role, header in file["columns"].items())))
        for drop in file["dropped"]:
            click.echo(
                plain(f"  dropped {drop['rows']:,} {drop['reason']} (lines {', '.join(map(str, drop['lines']))})")
            )
    if manifest.data_end_date:
        click.echo(f"The data runs from {manifest.data_start_date} to {manifest.data_end_date}.")


def print_scores(manifest: "Manifest") -> None:
    click.echo(f"\nScored on {manifest.held_out}, by a model that had not seen that data:")
    rows = [(s.metric, f"{s.value:.4f}", f"{s.baseline_value:.4f}", s.baseline) for s in manifest.scores]
    print_table(["Measure", "Model", "Baseline", ""], rows)
