"""A registered model in a form that can be sent to a worker, which needs no access to the registry."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from endcap_services.api.base import ModelApi, Resources, api_type
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.catalog import Catalog
from endcap_services.predictors.people import person_key
from endcap_services.registry.records import Version
from endcap_services.registry.registry import Registry


@dataclass(frozen=True)
class PortableModel:
    family: str
    artifact: Artifact
    version: str
    data_end_date: str
    catalog: Catalog
    #: The `person_key` of each customer who has asked to be forgotten.
    forgotten: frozenset[str]

    @classmethod
    def of(cls, registry: Registry, version: Version) -> "PortableModel":
        """Of a version that `registry` has just loaded with its live resources."""
        artifact = Artifact.load(registry.stores.model_folder(version.tag), version.manifest)
        live = registry.catalog.current(), registry.erasures.keys
        return cls(version.name, artifact, str(version.number), version.manifest.data_end_date, *live)

    @cached_property
    def api(self) -> ModelApi[Any]:
        api = api_type(self.family)(self.artifact, self.version, self.data_end_date, Resources())
        api.use(Resources(catalog=lambda: self.catalog, is_forgotten=lambda id_: person_key(id_) in self.forgotten))
        return api
