"""Shows manifests, scores and gate results."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from endcap_cli.terminal import plain, print_table

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from endcap.v1.versions_pb2 import GateResult, Score
    from endcap_services.predictors.manifest import Manifest
    from endcap_services.registry.records import Version


def print_inputs(inputs: Sequence[dict[str, Any]], *, err: bool = False) -> None:
    """Takes the accounts of tables. Those in early manifests have no files, period or notes."""
    for file in inputs:
        several = file.get("files", 1) > 1
        count = f" in {file['files']:,} files" if several else ""
        lines = [
            f"{file['file']}: kept {file['rows_kept']:,} of {file['rows_read']:,} rows{count}",
            "  columns: " + ", ".join(f"{role}={header}" for role, header in file["columns"].items()),
        ]
        if file.get("period"):
            lines.append("  period: " + " to ".join(file["period"]))
        for drop in file["dropped"]:
            places = map("{}:{}".format, drop["files"], drop["lines"]) if several else map(str, drop["lines"])
            lines.append(f"  dropped {drop['rows']:,} {drop['reason']} (lines {', '.join(places)})")
        lines += (f"  note: {note}" for note in file.get("notes", ()))
        click.echo("\n".join(map(plain, lines)), err=err)


def print_scores(manifest: "Manifest") -> None:
    if manifest.data_end_date:
        click.echo(f"The data runs from {manifest.data_start_date} to {manifest.data_end_date}.")
    click.echo(f"\nScored on {manifest.held_out}, by a model that had not seen that data:")
    rows = [(s.metric, f"{s.value:.4f}", f"{s.baseline_value:.4f}", s.baseline) for s in manifest.scores]
    print_table(["Measure", "Model", "Baseline", ""], rows)


def score_in_words(score: "Score") -> str:
    return f"{score.value:.4f} ({score.baseline} {score.baseline_value:.4f})"


def standing(version: "Version") -> str:
    """Whether a version is served and, if not, how to serve it."""
    score = version.manifest.scores[0]
    warning = f"It did worse than the {score.baseline} baseline. " if score.loses else ""
    if "production" in version.aliases:
        return f"{warning}It is production, and is now served by `endcap serve`."
    return f"{warning}It is not served yet. To serve it, run: endcap models promote {version.name} {version.number}"


def print_gates(gates: Sequence["GateResult"]) -> None:
    from endcap_services.registry.records import outcome_of

    if gates:
        print_table(["Gate", "Result", "Figures"], [(gate.gate, outcome_of(gate), gate.detail) for gate in gates])


def as_dict(message: "Message") -> dict[str, Any]:
    """As the HTTP API gives it."""
    from endcap_services.api import codecs

    return codecs.as_dict(message)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))
