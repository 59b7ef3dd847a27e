"""A version's report, drawn from its manifest. It needs neither a server nor the model's files."""

from endcap_services.console.families import family_of
from endcap_services.console.rendering import html
from endcap_services.registry.records import Version
from endcap_services.registry.registry import Registry


def report_page(registry: Registry, version: Version, *, saved: bool = False) -> str:
    """A page that is to be `saved` has no links to the console."""
    production, entries = registry.get(version.name), registry.history(version.name)[0].values()
    is_production = production.number == version.number
    return html(
        "report.html",
        saved=saved,
        version=version,
        manifest=version.manifest,
        production=None if is_production else production,
        production_scores={} if is_production else {score.metric: score for score in production.manifest.scores},
        gated=next((entry for entry in entries if entry.gates and entry.version == str(version.number)), None),
        plots=family_of(version.name).plots(version.manifest.model),
    )
