"""RegistryService."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from endcap.v1 import registry_pb2 as pb
from endcap_services.api import fields
from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.registry import archive, fleet, pruning
from endcap_services.registry.gates import Overrides, compare_versions
from endcap_services.registry.records import PRODUCTION, Change, Version
from endcap_services.registry.registry import Registry, known_name
from endcap_services.registry.releases import Releases

CHUNK_BYTES = 2**20


class RegistryService:
    service = pb.DESCRIPTOR.services_by_name["RegistryService"]

    def __init__(self, registry: Registry, status: Callable[[], pb.GetServerStatusResponse]) -> None:
        self._registry = registry
        self._status = status

    def list_versions(self, request: pb.ListVersionsRequest) -> pb.ListVersionsResponse:
        size, name, number = _page(request)
        found = self._registry.versions(request.name, after=(name, number), limit=size + 1)
        token = f"{found[size - 1].name}:{found[size - 1].number}" if len(found) > size else ""
        return pb.ListVersionsResponse(versions=map(Version.to_message, found[:size]), next_page_token=token)

    def get_version(self, request: pb.GetVersionRequest) -> pb.GetVersionResponse:
        return pb.GetVersionResponse(
            version=self._registry.get(_name(request), request.version or PRODUCTION).to_message()
        )

    def compare_versions(self, request: pb.CompareVersionsRequest) -> pb.CompareVersionsResponse:
        second = fields.required_id("second", request.second)
        return compare_versions(self._registry, _name(request), request.first or PRODUCTION, second)

    def list_history(self, request: pb.ListHistoryRequest) -> pb.ListHistoryResponse:
        name, (size, _, before) = _name(request), _page(request)
        found, hold = self._registry.history(name, before, size + 1)
        token = f":{list(found)[size - 1]}" if len(found) > size else ""
        return pb.ListHistoryResponse(entries=list(found.values())[:size], next_page_token=token, hold=hold)

    def list_experiments(self, request: pb.ListExperimentsRequest) -> pb.ListExperimentsResponse:
        return pb.ListExperimentsResponse(experiments=self._registry.experiments(_name(request)))

    def get_server_status(self, request: pb.GetServerStatusRequest) -> pb.GetServerStatusResponse:
        return self._status()

    def list_servers(self, request: pb.ListServersRequest) -> pb.ListServersResponse:
        return pb.ListServersResponse(workers=fleet.running_workers(self._registry.database))

    def promote(self, request: pb.PromoteRequest) -> pb.PromoteResponse:
        version, gates = self._releases(request).promote(_name(request), _version(request), _overrides(request))
        return pb.PromoteResponse(version=version.to_message(), gates=gates)

    def rollback(self, request: pb.RollbackRequest) -> pb.RollbackResponse:
        return pb.RollbackResponse(version=self._releases(request).rollback(_name(request)).to_message())

    def set_alias(self, request: pb.SetAliasRequest) -> pb.SetAliasResponse:
        self._releases(request).set_alias(_name(request), request.alias, request.version or None)
        return pb.SetAliasResponse()

    def set_freeze(self, request: pb.SetFreezeRequest) -> pb.SetFreezeResponse:
        self._releases(request).set_freeze(_name(request), request.frozen)
        return pb.SetFreezeResponse()

    def start_experiment(self, request: pb.StartExperimentRequest) -> pb.StartExperimentResponse:
        releases, overrides = self._releases(request), _overrides(request)
        experiment, gates = releases.start_experiment(_name(request), _version(request), request.plan, overrides)
        return pb.StartExperimentResponse(experiment=experiment, gates=gates)

    def stop_experiment(self, request: pb.StopExperimentRequest) -> pb.StopExperimentResponse:
        return pb.StopExperimentResponse(experiment=self._releases(request).stop_experiment(_name(request)))

    def prune(self, request: pb.PruneRequest) -> pb.PruneResponse:
        limits = {
            name: fields.count(name, getattr(request, name), default=0, most=100_000)
            for name in ("keep", "retention_days")
            if request.HasField(name)
        }
        return pruning.prune(self._registry, request.name, dry_run=request.dry_run, change=_change(request), **limits)

    def export_version(self, request: pb.ExportVersionRequest) -> Iterator[pb.ExportVersionResponse]:
        with tempfile.TemporaryFile(dir=self._registry.home) as file:
            archive.export_version(self._registry, self._registry.get(_name(request), _version(request)), file)
            file.seek(0)
            while chunk := file.read(CHUNK_BYTES):
                yield pb.ExportVersionResponse(chunk=chunk)

    def import_version(self, requests: Iterator[pb.ImportVersionRequest]) -> pb.ImportVersionResponse:
        first = next(requests, pb.ImportVersionRequest())
        with tempfile.TemporaryFile(dir=self._registry.home) as file:
            file.writelines(request.chunk for request in itertools.chain([first], requests))
            try:
                version = archive.import_version(self._registry, file, _change(first))
            except DataError as error:
                raise InvalidArgumentError("chunk", str(error)) from None
        return pb.ImportVersionResponse(version=version.to_message())

    def forget_customer(self, request: pb.ForgetCustomerRequest) -> pb.ForgetCustomerResponse:
        return fleet.forget(self._registry, request.customer_id)

    def _releases(self, request: Any) -> Releases:
        return Releases(self._registry, _change(request))


def _name(request: Any) -> str:
    return known_name(fields.required_id("name", request.name))


def _version(request: Any) -> str:
    return fields.required_id("version", request.version)


def _overrides(request: Any) -> Overrides:
    return Overrides(list(request.overrides.waive), request.overrides.force)


def _change(request: Any) -> Change:
    return Change.claimed(request.change.actor, request.change.reason, "API", "change.")


def _page(request: pb.ListVersionsRequest | pb.ListHistoryRequest) -> tuple[int, str, int]:
    """The page's size, and the name and number in its token."""
    name, _, text = (request.page_token or ":0").partition(":")
    if (number := fields.serial_number(text)) is None:
        raise InvalidArgumentError("page_token", "is not a token from an earlier page")
    return fields.count("page_size", request.page_size, default=100, most=1000), name, number
