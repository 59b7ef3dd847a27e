"""The commands that only read the registry."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from endcap_cli.options import json_option, registry_option
from endcap_cli.reports import as_dict, print_gates, print_inputs, print_json, print_scores, score_in_words
from endcap_cli.terminal import plain, print_table

if TYPE_CHECKING:
    from endcap.v1.versions_pb2 import HistoryEntry, ModelVersion
    from endcap_services.registry.registry import Registry


@click.command("list")
@click.argument("name", default="")
@json_option
@registry_option
def list_versions(name: str, as_json: bool, registry: "Registry") -> None:
    """List the versions of every model, or of NAME."""
    versions = [version.to_message() for version in registry.versions(name)]
    if as_json:
        print_json(list(map(as_dict, versions)))
    elif versions:
        rows = [
            (
                v.name,
                v.version,
                ", ".join(v.aliases),
                _created(v),
                v.data_end_date,
                f"{v.scores[0].metric} {score_in_words(v.scores[0])}",
            )
            for v in versions
        ]
        print_table(["Name", "Version", "Aliases", "Created (UTC)", "Data ends", "Score"], rows)
    else:
        click.echo(f"No models in {plain(registry.name)} yet. Make one with `endcap train`.")


@click.command()
@click.argument("name")
@click.argument("version", default="production")
@json_option
@registry_option
def show(name: str, version: str, as_json: bool, registry: "Registry") -> None:
    """Show a version's lineage, data and scores. VERSION is a number or an alias."""
    found = registry.get(name, version)
    if as_json:
        print_json(as_dict(found.to_message()) | {"manifest": asdict(found.manifest)})
        return
    click.echo(f"{name} version {found.number}" + (f" ({', '.join(found.aliases)})" if found.aliases else ""))
    for fact, value in _facts(found.to_message()).items():
        if value:
            click.echo(plain(f"  {fact}: {value}"))
    print_inputs(found.manifest.inputs)
    print_scores(found.manifest)


@click.command()
@click.argument("name")
@click.argument("first")
@click.argument("second", required=False)
@json_option
@registry_option
def compare(name: str, first: str, second: str | None, as_json: bool, registry: "Registry") -> None:
    """Show two versions side by side, and how SECOND would do at the gates. With one version, FIRST is production."""
    from endcap_services.registry.gates import compare_versions

    comparison = compare_versions(registry, name, *((first, second) if second else ("production", first)))
    if as_json:
        print_json(as_dict(comparison))
        return
    one, other = (
        _facts(version) | {score.metric: score_in_words(score) for score in version.scores}
        for version in (comparison.first, comparison.second)
    )
    rows = [(fact, one.get(fact, ""), other.get(fact, "")) for fact in one | other]
    print_table(
        ["", f"Version {comparison.first.version}", f"Version {comparison.second.version}"],
        (row for row in rows if any(row[1:])),
    )
    click.echo()
    print_gates(comparison.gates)


@click.command("history")
@click.argument("name")
@json_option
@registry_option
def show_history(name: str, as_json: bool, registry: "Registry") -> None:
    """Show who did what to NAME, when and why, newest first."""
    entries, hold = registry.history(name)
    if as_json:
        print_json(list(map(as_dict, entries.values())))
        return
    print_table(
        ["Time (UTC)", "Action", "Version", "Alias", "Who", "Why", "Gates"], map(_history_row, entries.values())
    )
    if hold:
        click.echo(f"\nAutomatic promotion is held: {plain(hold)}")


@click.command()
@json_option
@registry_option
def status(as_json: bool, registry: "Registry") -> None:
    """Show what each running worker has loaded."""
    from endcap_services.registry.fleet import running_workers

    workers = running_workers(registry.database)
    if as_json:
        print_json(list(map(as_dict, workers)))
    elif workers:
        rows = [
            (worker.worker, worker.grpc_address, m.name, m.version, m.loading_version, m.experiment_id or "", m.problem)
            for worker in workers
            for m in worker.models
        ]
        print_table(["Worker", "Address", "Model", "Serving", "Loading", "Experiment", "Problem"], rows)
    else:
        click.echo(f"No server is running on {plain(registry.name)}.")


def _created(version: "ModelVersion") -> str:
    return f"{version.create_time.ToDatetime():%Y-%m-%d %H:%M}"


def _facts(version: "ModelVersion") -> dict[str, str]:
    options = {
        f"Option {name}": value for name, value in sorted(version.parameters.items()) if value not in ("null", "[]")
    }
    return {
        "Bento": version.bento_tag,
        "Created (UTC)": f"{_created(version)} by {version.created_by}",
        "Production then": version.parent_version,
        "Imported from": version.imported_from,
        "Data": f"{version.rows:,} rows, fingerprint {version.data_fingerprint[:12]}",
        "Data ends": version.data_end_date,
        **options,
        "Held out": version.held_out,
    }


def _history_row(entry: "HistoryEntry") -> list[str]:
    from endcap_services.registry.records import outcome_of

    gates = [f"{gate.gate} {outcome}" for gate in entry.gates if (outcome := outcome_of(gate)) != "passed"]
    time = f"{entry.time.ToDatetime():%Y-%m-%d %H:%M:%S}"
    summary = ", ".join(gates) or ("passed" if entry.gates else "")
    return [time, entry.action, entry.version, entry.alias, entry.actor, entry.reason, summary]


COMMANDS = [list_versions, show, compare, show_history, status]
