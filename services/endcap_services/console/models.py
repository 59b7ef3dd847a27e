"""The pages about models and their versions."""

from typing import NamedTuple

from starlette.responses import Response

from endcap.v1.experiments_pb2 import Experiment
from endcap.v1.registry_pb2 import GetServerStatusResponse, ModelStatus
from endcap_services.api import fields
from endcap_services.api.base import api_type
from endcap_services.console.rendering import page, response
from endcap_services.console.report import report_page
from endcap_services.console.visit import Visit
from endcap_services.errors import InvalidArgumentError
from endcap_services.families import FAMILIES
from endcap_services.registry import history
from endcap_services.registry.fleet import running_workers
from endcap_services.registry.records import PRODUCTION, Version
from endcap_services.registry.registry import Registry

HISTORY_PAGE = 30


class Standing(NamedTuple):
    """How one model is doing."""

    name: str
    #: Newest first.
    versions: list[Version]
    production: Version | None
    #: The version that a rollback would return to.
    previous: int | None
    hold: str
    experiment: Experiment | None
    #: What each running worker says of it.
    statuses: list[ModelStatus]

    @property
    def train_command(self) -> str:
        return f"endcap train {self.name} {api_type(self.name).train_arguments}"


def overview(visit: Visit) -> Response:
    workers = running_workers(visit.registry.database)
    return page("overview.html", models=[_standing(visit.registry, name, workers) for name in FAMILIES])


def model(visit: Visit, name: str) -> Response:
    registry, before = visit.registry, fields.serial_number(visit.field("before", "0"))
    if before is None:
        raise InvalidArgumentError("before", "is not the number of an entry in the history")
    entries = registry.history(name, before, HISTORY_PAGE + 1)[0]
    return page(
        "model.html",
        model=_standing(registry, name, running_workers(registry.database)),
        entries=list(entries.values())[:HISTORY_PAGE],
        older=list(entries)[HISTORY_PAGE - 1] if len(entries) > HISTORY_PAGE else None,
    )


def report(visit: Visit, name: str, version: str) -> Response:
    return response(report_page(visit.registry, visit.registry.get(name, fields.required_id("version", version))))


def _previous_version(registry: Registry, name: str) -> int | None:
    with registry.database.reading() as connection:
        return next(iter(history.rollback_path(connection, name)), None)


def running_experiment(registry: Registry, name: str) -> Experiment | None:
    return next((found for found in registry.experiments(name) if not found.HasField("end_time")), None)


def _standing(registry: Registry, name: str, workers: list[GetServerStatusResponse]) -> Standing:
    versions = registry.versions(name)[::-1]
    return Standing(
        name,
        versions,
        next((version for version in versions if PRODUCTION in version.aliases), None),
        _previous_version(registry, name),
        registry.history(name, limit=1)[1],
        running_experiment(registry, name),
        [status for worker in workers for status in worker.models if status.name == name],
    )
