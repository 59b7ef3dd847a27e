"""Reads a page as a visitor would, and sets up what the console's tests share."""

from dataclasses import replace
from html.parser import HTMLParser

from endcap.v1 import feedback_pb2
from endcap.v1.catalog_pb2 import CatalogItem, UpdateItemsRequest
from endcap_services.impact.events import record_events
from endcap_services.registry.registry import Registry
from endcap_services.registry.schema import versions
from tests.support.processes import eventually

SCRIPT = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.hidden, self._words, self._open = [], [], {}, [], ""
        self.command = ""
        self.feed(html)
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.append(tag)
        self._open = attrs.get("id", tag)
        self.links += [attrs[name] for name in ("href", "src") if name in attrs]
        if attrs.get("type") == "hidden":
            self.hidden[attrs["name"]] = attrs["value"]

    def handle_endtag(self, tag):
        self._open = ""

    def handle_data(self, data):
        if self._open == "command":
            self.command += data
        if self._open != "style":
            self._words.append(data)


def read(reply, status=200):
    page = Page(reply.text)
    assert reply.status_code == status, page.text
    assert "script" not in page.tags
    return page


def rename(served, item_id, name):
    served.grpc.catalog.UpdateItems(UpdateItemsRequest(items=[CatalogItem(item_id=item_id, name=name)]))
    eventually(lambda: served.http.get(f"/bundles/{item_id}").json()["product"]["name"] == name)


def rewrite(home, number, **changes):
    """Changes a bundles version's manifest in place, which is far quicker than building another Bento."""
    registry = Registry(home)
    manifest = replace(registry.get("bundles", str(number)).manifest, **changes)
    with registry.database.writing() as connection:
        connection.execute(versions.update().filter_by(number=number).values(manifest=manifest.to_json()))


def spoil(home, number):
    """Makes a bundles version fail the baseline and production gates."""
    rewrite(home, number, scores=[replace(Registry(home).get("bundles").manifest.scores[0], value=0.001)])


def report_purchases(home, experiment, buyers):
    """Each arm has a hundred customers, of whom `buyers[arm]` spend 10."""
    events = []
    for arm, count in enumerate(buyers):
        for n in range(100):
            who = {"customer_id": f"{arm}-{n}", "recommendation_id": f"bundles.1.{experiment.id}.{arm}.{n:016x}"}
            events.append(feedback_pb2.Event(event_id=f"saw {arm}-{n}", type="EVENT_TYPE_IMPRESSION", **who))
            if n < count:
                events.append(
                    feedback_pb2.Event(event_id=f"{arm}-{n}", type="EVENT_TYPE_PURCHASE", revenue="10", **who)
                )
    record_events(Registry(home).database, events)
