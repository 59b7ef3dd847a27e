"""Sends a span for each call to an OpenTelemetry collector. Needs the `traces` extra."""

import time
from collections.abc import Mapping

from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from endcap_services.api.statuses import Status


class Traces:
    """The standard OTEL_* variables, such as the sampler's, apply. Spans are sent in the background."""

    def __init__(self, endpoint: str) -> None:
        resource = Resource.create({SERVICE_NAME: "endcap"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        url = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url, timeout=2)))
        self._tracer = self._provider.get_tracer("endcap")

    def add(
        self, path: str, transport: str, seconds: float, status: Status, request_id: str, headers: Mapping[str, str]
    ) -> None:
        """A call that has just ended, as a child of the span that its headers name."""
        end, name = time.time_ns(), path.removeprefix("/")
        span = self._tracer.start_span(
            name,
            propagate.extract(headers),
            trace.SpanKind.SERVER,
            {
                "rpc.system.name": transport,
                "rpc.method": name,
                "rpc.response.status_code": status.code,
                "endcap.request_id": request_id,
            },
            start_time=end - int(seconds * 1e9),
        )
        if status.http_code >= 500:
            span.set_status(trace.StatusCode.ERROR)
        span.end(end)

    def close(self) -> None:
        self._provider.shutdown()
