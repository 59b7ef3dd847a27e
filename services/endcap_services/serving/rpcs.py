"""Every RPC that a worker serves, with its role and its lane."""

from collections.abc import Callable

from endcap.v1.registry_pb2 import GetServerStatusResponse
from endcap_services.api.base import api_type
from endcap_services.api.methods import methods_of
from endcap_services.serving.catalog_service import CatalogService
from endcap_services.serving.endpoints import LiveEndpoint, Rpc
from endcap_services.serving.feedback_service import FeedbackService
from endcap_services.serving.following import Follower
from endcap_services.serving.intake import Intake
from endcap_services.serving.lanes import Lane
from endcap_services.serving.meter import Meter
from endcap_services.serving.model_endpoint import ModelEndpoint
from endcap_services.serving.registry_service import RegistryService
from endcap_services.serving.shadow import Shadow
from endcap_services.tokens import Role

#: Enough that some calls work while others wait for Redis.
MODEL_SLOTS = 16
#: A batch keeps the worker's one core busy, so more at once would only take more memory.
BATCH_SLOTS = 2
#: Streams wait on their readers, and stored state on its database.
STREAM_SLOTS, STORE_SLOTS = 16, 8


def all_rpcs(
    follower: Follower, shadow: Shadow, meter: Meter, status: Callable[[], GetServerStatusResponse], max_queue: int
) -> list[Rpc]:
    singles, batches = Lane(MODEL_SLOTS, max_queue, Intake()), Lane(BATCH_SLOTS, max_queue)
    streams, stores = Lane(STREAM_SLOTS, max_queue), Lane(STORE_SLOTS, max_queue)
    rpcs = [
        Rpc(
            ModelEndpoint(method, model, follower.replies, shadow, meter),
            Role.CALLER,
            batches if method.is_batch else singles if method.is_unary else streams,
        )
        for family, model in follower.models.items()
        for method in methods_of(api_type(family).service)
    ]
    registry = follower.registry
    # The role to read, and the role for all else: a new method is guarded unless its proto says that it only reads.
    for service, reader, writer in (
        (CatalogService(registry.catalog), Role.CATALOG, Role.CATALOG),
        (FeedbackService(registry), Role.CALLER, Role.CALLER),
        (RegistryService(registry, status), Role.CALLER, Role.ADMIN),
    ):
        rpcs += [
            Rpc(
                LiveEndpoint(method, service),
                reader if method.only_reads else writer,
                stores if method.is_unary else streams,
            )
            for method in methods_of(service.service)
        ]
    return rpcs
