"""Send spans with the SDK, which reads the standard variables. It needs the "otel" extra."""

import os
from datetime import UTC, datetime, timedelta
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from chat.inspector.export import spans
from chat.models import Turn, records

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
EPOCH = datetime.fromtimestamp(0, UTC)
# The SDK's own queue drops spans that are made faster than they are sent.
FLUSH_EVERY = 256


class Sender:
    def __init__(self) -> None:
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: spans.AGENT}))
        # Its own hook would hold up the exit for 30 s.
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._processor = BatchSpanProcessor(OTLPSpanExporter())
        self._provider.add_span_processor(self._processor)
        self._tracer = self._provider.get_tracer("agentsite", version("agentsite"))
        capture = os.environ.get(CAPTURE, "").strip().lower()
        self._with_content = capture in ("true", "span_only", "span_and_event")
        self._made = 0

    def send(self, turn_ids: list[int]) -> None:
        """It blocks for as long as the collector takes."""
        rows = list(Turn.objects.filter(pk__in=turn_ids).select_related("conversation"))
        for row, turn in zip(rows, records.load(rows), strict=True):
            parent = self._emit(spans.root(row, turn), Context())
            for child in spans.children(row, turn):
                self._emit(child, parent)
        self._processor.force_flush()

    def _emit(self, span: spans.Span, parent: Context) -> Context:
        made = self._tracer.start_span(
            f"{span.operation} {span.target}",
            parent,
            trace.SpanKind.CLIENT if span.operation == "chat" else trace.SpanKind.INTERNAL,
            span.attributes(self._with_content),
            start_time=_nanoseconds(span.start),
        )
        for name, at in span.events.items():
            if at:
                made.add_event(name, timestamp=_nanoseconds(at))
        if span.failed:
            made.set_status(trace.StatusCode.ERROR, span.error if self._with_content else None)
        made.end(_nanoseconds(span.end))
        self._made += 1
        if self._made % FLUSH_EVERY == 0:
            self._processor.force_flush()
        return trace.set_span_in_context(made)


def _nanoseconds(at: datetime | None) -> int | None:
    return (at - EPOCH) // timedelta(microseconds=1) * 1000 if at else None
