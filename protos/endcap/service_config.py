"""The recommended gRPC service config, derived from the protos.

Other languages read it from a file: `python -m endcap.service_config > protos/endcap/service_config.json`.
"""

import json
from collections import defaultdict
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions

from endcap.services import services

TIMEOUT = 5.0
STREAM_TIMEOUT = 300.0

# A server that stops gives CANCELLED for calls that it had yet to pick up. A caller's own cancelling is never retried.
# Not RESOURCE_EXHAUSTED: retries would add to the overload that it reports.
_RETRIES = {
    "maxAttempts": 5,
    "initialBackoff": "0.05s",
    "maxBackoff": "1s",
    "backoffMultiplier": 3,
    "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
}
# Retries stop once half of the tokens are spent, so there must be enough for all the calls that one crash cuts off.
_THROTTLING = {"maxTokens": 1000, "tokenRatio": 0.1}


def takes_long(method: MethodDescriptor) -> bool:
    """True of streams, and of changes to the registry, which load models and run gates."""
    changes = method.GetOptions().idempotency_level != MethodOptions.NO_SIDE_EFFECTS
    in_registry = method.containing_service.name == "RegistryService"
    return method.server_streaming or method.client_streaming or (changes and in_registry)


def service_config(*, standalone: bool = True) -> dict[str, Any]:
    """Deadlines, retries for the calls that are safe to repeat, and round robin.

    Endcap's own clients need none of what is `standalone`, as they set each call's deadline and reconnect promptly.
    It has no `healthCheckConfig`. With one, a server that has no model yet could neither say so nor be given one.
    """
    groups = defaultdict(list)
    for service in services().values():
        for method in service.methods:
            repeatable = method.GetOptions().idempotency_level != MethodOptions.IDEMPOTENCY_UNKNOWN
            groups[takes_long(method), repeatable].append({"service": service.full_name, "method": method.name})
    policies = []
    for (long, repeatable), names in sorted(groups.items()):
        policy: dict[str, Any] = {"name": names}
        if standalone:
            policy["timeout"] = f"{STREAM_TIMEOUT if long else TIMEOUT:g}s"
            # A channel may be seconds from trying a restarted server again, just as the other one stops.
            policy["waitForReady"] = not long
        if repeatable:
            policy["retryPolicy"] = _RETRIES
        policies.append(policy)
    return {"loadBalancingConfig": [{"round_robin": {}}], "retryThrottling": _THROTTLING, "methodConfig": policies}


if __name__ == "__main__":
    print(json.dumps(service_config(), indent=2))
