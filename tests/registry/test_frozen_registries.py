"""What an earlier release stored must open whole. `scripts/freeze_registry.py` made each fixture."""

import json
import tarfile
from pathlib import Path

import pytest
from google.protobuf.json_format import ParseDict

from endcap.v1.bundles_pb2 import GetBundleRequest
from endcap_services.api.agreement import disagreement
from endcap_services.api.methods import methods_of
from endcap_services.impact.reports import experiment_report
from endcap_services.registry.registry import Registry
from tests.support.registries import promote, rollback

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(params=["registry-1.tar.xz"])
def registry(request, tmp_path, backend):
    with tarfile.open(FIXTURES / request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    (tmp_path / "home" / "calls.json").rename(tmp_path / "calls.json")
    return Registry(backend.take(tmp_path / "home") if backend else tmp_path / "home")


def test_its_models_give_the_answers_that_they_gave(registry):
    calls = json.loads((registry.home.parent / "calls.json").read_text())
    apis = {name: registry.load(registry.get(name), registry.live_resources()) for name in registry.names()}
    assert {call["model"] for call in calls} == apis.keys()
    for call in calls:
        api = apis[call["model"]]
        (method,) = [method for method in methods_of(api.service) if method.name == call["method"]]
        reply = api.answer(method, ParseDict(call["request"], method.request_type()))
        assert disagreement(reply, ParseDict(call["reply"], method.reply_type())) < 1e-4, call


def test_its_aliases_history_catalogue_feedback_and_erasures_are_there(registry):
    assert registry.names()["prices"] == {"1": 1, "2": 2, "production": 2, "previous": 1}
    assert registry.history("forecast")[1] == "frozen by fixture"
    assert rollback(registry.home, "prices").number == 1
    assert promote(registry.home, 2, "prices")[1]

    api = registry.load(registry.get("bundles"), registry.live_resources())
    bundle = api.get_bundle(GetBundleRequest(item_id="1001"))
    assert bundle.product.price == "19.99"
    assert "1006" not in [item.item_id for item in bundle.items]
    assert (api.people().row("C1"), api.people().row("C2") >= 0) == (-1, True)

    revenue = experiment_report(registry.database, "bundles").metrics[0]
    assert (revenue.control.value, revenue.treatment.value) == (4.5, 5.5)
