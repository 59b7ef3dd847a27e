"""Write a small synthetic registry, with a record of what it holds and answers, as FILE (a .tar.xz)."""

import json
import os
import random
import sys
import tarfile
import tempfile
from pathlib import Path

from endcap.v1.experiments_pb2 import ExperimentPlan
from endcap.v1.feedback_pb2 import Event
from endcap_cli.families import family_commands
from endcap_services.api.codecs import as_dict
from endcap_services.api.methods import methods_of
from endcap_services.impact.events import record_events
from endcap_services.predictors.catalog import Fact
from endcap_services.registry import stay_embedded
from endcap_services.registry.backup import back_up
from endcap_services.registry.registry import Registry
from endcap_services.registry.releases import Releases
from endcap_training.pipeline import train


def fill(registry: Registry, data: Path) -> None:
    for family in family_commands():
        for _ in range(2 if family.train.name == "prices" else 1):
            train(family.demo_trainer(data), registry.home)
    releases = Releases(registry)
    releases.promote("prices", "2")
    releases.set_alias("prices", "previous", "1")
    releases.set_freeze("forecast", True)
    releases.start_experiment("bundles", "1", ExperimentPlan(percent=50))
    registry.catalog.update([Fact("1006", "", "stock", 0), Fact("1001", "", "price", 199_900)])
    registry.erasures.add("C1")
    events = []
    for number in range(10):
        seen = {"customer_id": f"C{number + 2}", "recommendation_id": f"bundles.1.1.{number % 2}.{number:016x}"}
        events.append(Event(event_id=f"seen {number}", type="EVENT_TYPE_IMPRESSION", **seen))
        events.append(Event(event_id=f"bought {number}", type="EVENT_TYPE_PURCHASE", revenue=f"{number}.50", **seen))
    record_events(registry.database, events)


def sample_calls(registry: Registry) -> list[dict[str, object]]:
    calls = []
    for name in registry.names():
        api = registry.load(registry.get(name), registry.live_resources())
        for method in methods_of(api.service):
            if method.is_unary and not method.name.startswith("Batch"):
                request = api.sample_request(method.name, random.Random(0))
                reply = api.answer(method, request)
                calls.append(
                    {"model": name, "method": method.name, "request": as_dict(request), "reply": as_dict(reply)}
                )
    return calls


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if member.name.endswith("openapi.yaml"):  # BentoML's own boilerplate, which nothing reads back.
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    stay_embedded()
    os.environ["ENDCAP_ACTOR"] = "fixture"
    with tempfile.TemporaryDirectory() as folder:
        source, frozen = Registry(Path(folder, "source")), Path(folder, "frozen")
        fill(source, Path(folder))
        back_up(source, frozen)
        (frozen / "calls.json").write_text(json.dumps(sample_calls(source)))
        with tarfile.open(sys.argv[1], "w:xz") as archive:
            archive.add(frozen, "home", filter=anonymous)
