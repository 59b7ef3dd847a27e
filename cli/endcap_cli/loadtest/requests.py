"""Draws requests from the ids that the production models know."""

import random
from collections.abc import Collection

from endcap_services.api.base import api_type
from endcap_services.api.methods import Method, methods_of
from endcap_services.errors import InvalidArgumentError, PreconditionError
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import Registry

#: Fewer requests are drawn for a method whose requests are large, such as a batch.
MAX_BYTES = 8 * 2**20


def draw_requests(registry: Registry, names: Collection[str], count: int) -> dict[Method, list[bytes]]:
    """Serialized requests for the RPCs in `names` or, with none, for every RPC that a production model can answer."""
    owners = {method: family for family in FAMILIES for method in methods_of(api_type(family).service)}
    if unknown := set(names) - {method.name for method in owners}:
        raise InvalidArgumentError("--method", f"{min(unknown)} is not one of {', '.join(m.name for m in owners)}")
    trained = registry.names()
    chosen = [method for method, family in owners.items() if (method.name in names if names else family in trained)]
    if not chosen:
        raise PreconditionError(f"{registry.home} has no model to draw ids from; give the server's home with --home")
    apis = {family: registry.load(registry.get(family)) for family in {owners[method] for method in chosen}}

    drawn = {}
    for method in chosen:
        api, rng = apis[owners[method]], random.Random(0)
        if names or api.can_answer(method):
            requests: list[bytes] = []
            size = 0
            while len(requests) < count and size < MAX_BYTES:
                requests.append(api.sample_request(method.name, rng).SerializeToString())
                size += len(requests[-1])
            drawn[method] = requests
    return drawn
