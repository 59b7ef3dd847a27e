import json
import logging
import threading
from datetime import UTC
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from endcap.v1.bundles_pb2 import CompleteCartRequest, GetBundleRequest
from endcap.v1.forecast_pb2 import StreamForecastsRequest
from endcap_services.registry.registry import Registry
from endcap_services.serving import meter
from endcap_services.serving.exposition import render
from endcap_services.serving.logs import start_logging
from tests.support.metrics import samples, total
from tests.support.servers import refusal, serving

PERSONAL = CompleteCartRequest(item_ids=["1001"], customer_id="customer-77")


def test_metrics_count_every_call_and_name_no_customer(home):
    with serving(home) as served:
        for _ in range(3):
            served.grpc.bundles.CompleteCart(PERSONAL)
        served.grpc.bundles.GetBundle(GetBundleRequest(item_id="new", allow_fallback=True))
        refusal(served.grpc.bundles.GetBundle, GetBundleRequest(item_id="new"))
        refusal(lambda request: list(served.grpc.forecast.StreamForecasts(request)), StreamForecastsRequest())
        served.http.get("/bundles/1001")
        text = served.http.get("/metrics").text
    assert "customer-77" not in text
    assert total(text, "calls_total") == total(text, "call_seconds_count") == 7
    assert total(text, "calls_total", method="GetBundle", status="OK", transport="http") == 1
    assert total(text, "calls_total", service="BundleService", status="NOT_FOUND", transport="grpc") == 1
    assert total(text, "calls_total", method="StreamForecasts", status="FAILED_PRECONDITION") == 1
    assert total(text, "call_seconds_bucket", method="CompleteCart", le="+Inf") == 3
    assert total(text, "cache_lookups_total", tier="local", result="hit") == 2
    assert [total(text, "answers_total", source=source) for source in ("model", "popularity")] == [4, 1]
    assert total(text, "registry_up") == 1
    assert total(text, "model_info", model="bundles", version="1") == 1
    created = Registry(home).get("bundles").created_at.replace(tzinfo=UTC)
    assert total(text, "model_created_timestamp_seconds") == created.timestamp()


def test_a_dead_worker_leaves_its_counters_and_not_its_gauges(tmp_path):
    files = [meter.new_file(tmp_path) for _ in range(2)]
    workers = [meter.Meter(file) for file in files]
    for worker in workers:
        worker.count(("redis_errors_total",), 5)
        worker.sources.append(lambda: {("workers",): 1})
        worker.publish()
    meter.retire(files[0])
    text = render(workers[1].of_all_workers()).decode()
    assert {sample.name: sample.value for sample in samples(text)} == {
        "endcap_redis_errors_total": 10,
        "endcap_workers": 1,
        "endcap_worker_restarts_total": 1,
    }


@pytest.fixture
def log_in(capsys):
    root = logging.getLogger()
    handlers = root.handlers[:]
    root.handlers.clear()
    yield lambda log_format: start_logging(log_format) or (lambda: capsys.readouterr().err.splitlines())
    root.handlers[:] = handlers
    logging.captureWarnings(False)


def test_the_access_log_is_json_with_request_ids_and_no_customer(home, log_in):
    lines = log_in("json")
    with serving(home, access_log=True) as served:
        _, call = served.grpc.bundles.CompleteCart.with_call(PERSONAL, metadata=[("x-request-id", "order-5")])
        over_http = served.http.get("/bundles/customer-77", headers={"x-request-id": "<b> 5"})
    records = [json.loads(line) for line in lines()]
    assert dict(call.trailing_metadata())["x-request-id"] == "order-5"
    assert [(r["request_id"], r["status"]) for r in records if "status" in r] == [
        ("order-5", "OK"),
        (over_http.headers["x-request-id"], "NOT_FOUND"),
    ]
    assert over_http.headers["x-request-id"].isalnum()
    assert all({"time", "level", "pid", "message"} <= record.keys() for record in records)
    assert "customer-77" not in str(records)


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_name_stays_on_its_line_of_the_log(log_in, log_format):
    lines = log_in(log_format)
    logging.getLogger("endcap_services").warning("%s", "Mug\n\x1b[2J\u202e")
    (line,) = lines()
    assert line.isprintable()


def test_a_call_is_a_span_in_the_callers_trace(home):
    bodies, trace_id = [], "ab" * 16

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append((self.path, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.handle_request, daemon=True).start()
        with serving(home, otlp_endpoint=f"http://127.0.0.1:{collector.server_port}") as served:
            served.grpc.bundles.CompleteCart(PERSONAL, metadata=[("traceparent", f"00-{trace_id}-{'cd' * 8}-01")])
    ((path, body),) = bodies
    (span,) = ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans
    assert (path, span.name, span.trace_id.hex()) == ("/v1/traces", "endcap.v1.BundleService/CompleteCart", trace_id)
    assert b"customer-77" not in body
