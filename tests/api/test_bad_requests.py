"""No request, to any method of any service, is an internal error, and each refusal names a field that exists."""

import json
import random
import re
from contextlib import suppress

import pytest
from google.protobuf.json_format import SerializeToJsonError

from endcap.v1 import bundles_pb2, forecast_pb2, registry_pb2, visits_pb2
from endcap_services.api.base import Resources
from endcap_services.api.codecs import JSON, PROTOBUF, as_dict
from endcap_services.api.methods import methods_of
from endcap_services.api.statuses import status_of
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import Registry
from endcap_services.serving.catalog_service import CatalogService
from endcap_services.serving.feedback_service import FeedbackService
from endcap_services.serving.registry_service import RegistryService
from tests.support.messages import VALUES, disturb, disturb_json
from tests.support.registries import register_copy
from tests.support.servers import refusal

#: Sound values by field name, so that a request to a service with no model gets past its first check.
SOUND = {
    **dict.fromkeys(["item_id", "shop_id", "customer_id", "event_id"], "1001"),
    **dict.fromkeys(["version", "second"], "2"),
    "name": "bundles",
    "alias": "staging",
    "item_ids": ["1001"],
    "period_start": "2024-01-01",
    "type": "EVENT_TYPE_PURCHASE",
    "percent": 10,
}


def sound_values(descriptor):
    values = {}
    for field in descriptor.fields:
        if field.message_type:
            if inner := sound_values(field.message_type):
                values[field.name] = [inner] if field.is_repeated else inner
        elif field.name in SOUND:
            values[field.name] = SOUND[field.name]
    return values


def bodies(request, rng):
    """The request with a few awkward values, in each codec, and then with its types or its bytes spoiled too."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        disturb(request, rng)
    encoded = bytearray(request.SerializeToString())
    yield PROTOBUF, bytes(encoded)
    if encoded:
        encoded[rng.randrange(min(len(encoded), 40))] = rng.randrange(256)
        yield PROTOBUF, bytes(encoded)
    with suppress(SerializeToJsonError):
        values = as_dict(request)
        yield JSON, json.dumps(values).encode()
        if values:
            disturb_json(values, request.DESCRIPTOR, rng)
            yield JSON, json.dumps(values).encode()


def names_a_field(path, descriptor):
    for part in path.split(".") if path != "request" else ():
        name, _, place = part.partition("[")
        field = descriptor.fields_by_name.get(name) if descriptor else None
        if not field or (place and not (field.is_repeated and re.fullmatch(r"\d+\]", place))):
            return False
        descriptor = field.message_type
    return True


def faults_of(method, handle, sample, rounds):
    rng, faults = random.Random(method.name), {}
    for _ in range(rounds):
        for codec, body in bodies(sample(rng), rng):
            try:
                request = codec.decode(body, method.request_type)
                replies = handle(iter([request]) if method.takes_stream else request)
                for reply in replies if method.streams else [replies]:
                    codec.encode(reply)
                    assert not has_nan(reply), "the reply holds NaN"
            except Exception as error:
                code, _, message = status_of(error)
                named = names_a_field(message.partition(": ")[0], method.request_type.DESCRIPTOR)
                if code == "INTERNAL" or (code == "INVALID_ARGUMENT" and not named) or len(message) > 2000:
                    faults[method.name, code, message.partition(":")[0][:40]] = f"{error!r:.200} from {body[:200]}"
    return faults


def has_nan(message):
    for field, value in message.ListFields():
        values = value if field.is_repeated else [value]
        if any(has_nan(one) if hasattr(one, "ListFields") else one != one for one in values):
            return True
    return False


@pytest.fixture(params=[15, pytest.param(200, marks=pytest.mark.slow)])
def rounds(request):
    return request.param


@pytest.mark.parametrize("name", FAMILIES)
def test_a_model_answers_or_names_the_field(name, trained, rounds):
    registry, faults = Registry(trained(name)), {}
    api = registry.load(registry.get(name), Resources())
    for method in methods_of(api.service):

        def handle(request, method=method):
            return (api.stream if method.streams else api.answer)(method, request)

        faults |= faults_of(method, handle, lambda rng, name=method.name: api.sample_request(name, rng, 2), rounds)
    assert not faults, "\n".join(map(str, faults.items()))


@pytest.mark.parametrize(
    "service_of",
    [
        lambda registry: CatalogService(registry.catalog),
        FeedbackService,
        lambda registry: RegistryService(registry, registry_pb2.GetServerStatusResponse),
    ],
    ids=["catalog", "feedback", "registry"],
)
def test_a_service_with_no_model_answers_or_names_the_field(service_of, home, trained, rounds):
    register_copy(home, "forecast", trained("forecast"))
    service, faults = service_of(Registry(home)), {}
    for method in methods_of(service.service):
        values = sound_values(method.request_type.DESCRIPTOR)

        def sample(_, method=method, values=values):
            return method.request_type(**values)

        faults |= faults_of(method, getattr(service, method.handler), sample, rounds)
    assert not faults, "\n".join(map(str, faults.items()))


def test_any_pinned_version_is_found_or_named(shop):
    for version in VALUES[bundles_pb2.GetBundleRequest.DESCRIPTOR.fields_by_name["model_version"].type]:
        if version not in ("", "1"):
            request = bundles_pb2.GetBundleRequest(item_id="1001", model_version=version)
            code, message = refusal(shop.grpc.bundles.GetBundle, request)
            assert code == "NOT_FOUND" or (code, message.partition(":")[0]) == ("INVALID_ARGUMENT", "model_version")


@pytest.mark.parametrize("number", [float("nan"), float("inf"), -float("inf"), -0.5])
def test_a_number_out_of_range_is_refused(number, shop):
    visit = visits_pb2.PredictVisitRequest(user_id="a", business_id="b", base_rate=number)
    forecast = forecast_pb2.GetForecastRequest(shop_id="a", item_id="b", quantile_levels=[0.5, number])
    assert refusal(shop.grpc.visits.PredictVisit, visit)[1].startswith("base_rate: ")
    assert refusal(shop.grpc.forecast.GetForecast, forecast)[1].startswith("quantile_levels[1]: ")
