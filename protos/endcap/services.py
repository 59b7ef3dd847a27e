"""Every service in the protos, so that a new one needs no change to the clients."""

import functools
import pkgutil
from importlib import import_module

from google.protobuf.descriptor import ServiceDescriptor

from endcap import v1


@functools.cache
def services() -> dict[str, ServiceDescriptor]:
    """Each service, under the name of its file, such as `bundles`."""
    return {
        module.name.removesuffix("_pb2"): service
        for module in pkgutil.iter_modules(v1.__path__)
        if module.name.endswith("_pb2")
        for service in import_module(f"{v1.__name__}.{module.name}").DESCRIPTOR.services_by_name.values()
    }
