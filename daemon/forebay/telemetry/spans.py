"""Creates every span. Spans hold only names, ids, numbers and outcomes, since a URL or an error can quote lead data.

A trace's id and its root span's id are derived from the submission's id. So any instance can add to the trace later,
and no trace context is stored.
"""

import hashlib
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from aiohttp import web
from aiohttp.typedefs import Handler
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import Link, NonRecordingSpan, SpanContext, SpanKind, StatusCode, TraceFlags
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from forebay import __version__
from forebay.model.deliveries import Claim, Transition
from forebay.model.outcomes import Deferred, Detached, Done, NotDone, Suppressed, Withheld

Attributes = Mapping[str, str | int | None]

_FLUSH_S = 3  # an unavailable collector must not delay a restart
_MOST_ARRIVING = 50_000
_NO_ERROR = (Done, Withheld, Deferred, Suppressed, Detached)


@dataclass(slots=True)
class _Arrival:
    """How submissions arrived: in an HTTP request, or from inside the daemon if there is no `route`."""

    at_ns: int
    route: str | None = None
    attributes: Attributes = field(default_factory=dict)
    caller: SpanContext | None = None
    is_request_open: bool = False
    # Root spans that wait for the response's status, each with the time of its commit.
    unfinished: list[tuple[trace.Span, int]] = field(default_factory=list)


_request: ContextVar[_Arrival | None] = ContextVar("request", default=None)


class Span:
    """One or more OpenTelemetry spans. A call that several deliveries share has a span in each delivery's trace."""

    def __init__(self, tracer: trace.Tracer, spans: Sequence[trace.Span]) -> None:
        self._tracer = tracer
        self._spans = spans

    @property
    def traceparent(self) -> str:
        own = self._spans[0].get_span_context()
        return f"00-{own.trace_id:032x}-{own.span_id:016x}-{own.trace_flags:02x}"

    def shared_with(self, others: Sequence["Span | None"]) -> "Span":
        return Span(self._tracer, [span for each in (self, *others) if each for span in each._spans])

    def call(self, method: str, host: str | None, port: int | None) -> "Span":
        attributes = {"server.address": host, "server.port": port}
        return self._child(method, attributes | ({} if method == "SMTP" else {"http.request.method": method}))

    def job(self, name: str) -> "Span":
        return self._child(f"job {name}", {"forebay.destination": name})

    def end_call(self, status: int) -> None:
        """End an API call's span with its HTTP status, which is 0 if there was no reply."""
        error = "no reply" if not status else str(status) if status >= 400 else None
        self._end({"http.response.status_code": status or None}, error)

    def end(self, outcome: Done | NotDone | None, transition: Transition | None = None) -> None:
        """End an attempt's span with its outcome, which is None after an internal error."""
        name = outcome.name if outcome else "internal error"
        attributes: dict[str, str | None] = {"forebay.outcome": name}
        if transition:
            attributes |= {"forebay.state": transition.state, "forebay.reason": transition.reason}
        self._end(attributes, None if isinstance(outcome, _NO_ERROR) else name)

    def _child(self, name: str, attributes: Attributes) -> "Span":
        parents = (trace.set_span_in_context(each, Context()) for each in self._spans)
        spans = [self._tracer.start_span(name, each, SpanKind.CLIENT, _present(attributes)) for each in parents]
        return Span(self._tracer, spans)

    def _end(self, attributes: Attributes, error: str | None) -> None:
        for span in self._spans:
            span.set_attributes(_present(attributes))
            if error:
                span.set_attribute("error.type", error)
                span.set_status(StatusCode.ERROR)
            span.end()


class _Ids(RandomIdGenerator):
    """Generates random ids, except for a root span, whose ids are set in `of_root`."""

    of_root: tuple[int, int] | None = None

    def generate_trace_id(self) -> int:
        return self.of_root[0] if self.of_root else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return self.of_root[1] if self.of_root else super().generate_span_id()

    def is_trace_id_random(self) -> bool:
        return False


class Tracer:
    def __init__(self) -> None:
        own = Resource.create({"service.name": "forebay", "service.version": __version__, "process.pid": os.getpid()})
        self._ids = _Ids()
        self._provider = TracerProvider(
            resource=own.merge(OTELResourceDetector().detect()), id_generator=self._ids, shutdown_on_exit=False
        )
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("forebay", __version__)
        self._arriving: OrderedDict[str, _Arrival] = OrderedDict()

    def close(self) -> None:
        flushing = threading.Thread(target=self._provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(_FLUSH_S)

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Take only the trace and span ids from the caller, since its other tracing headers are untrusted text."""
        theirs = TraceContextTextMapPropagator().extract({"traceparent": request.headers.get("traceparent", "")})
        caller, resource = trace.get_current_span(theirs).get_span_context(), request.match_info.route.resource
        route = resource.canonical if resource else None
        attributes = {"http.route": route, "http.request.method": request.method, "url.scheme": request.scheme}
        arrival = _Arrival(time.time_ns(), route, attributes, caller if caller.is_valid else None, is_request_open=True)
        entered, status = _request.set(arrival), None
        try:
            response = await handler(request)
            status = response.status
            return response
        finally:
            _request.reset(entered)
            arrival.is_request_open = False
            while arrival.unfinished:
                span, committed_at_ns = arrival.unfinished.pop()
                span.set_attributes(_present({"http.response.status_code": status}))
                span.end(committed_at_ns)

    def storing(self, submission_id: str) -> None:
        """Record how a submission arrived. If it came in an HTTP request, call this in that request's task."""
        self._arriving[submission_id] = _request.get() or _Arrival(time.time_ns())
        if len(self._arriving) > _MOST_ARRIVING:  # `stored` is never called for a repeat or a failure
            self._arriving.popitem(last=False)

    def stored(self, submission_id: str, form: str, quarantine: str | None) -> None:
        arrival = self._arriving.pop(submission_id, None) or _Arrival(time.time_ns())
        attributes = {
            "forebay.submission_id": submission_id,
            "forebay.form": form,
            "forebay.quarantine": quarantine,
            **arrival.attributes,
        }
        self._ids.of_root = _root_ids(submission_id)
        try:
            span = self._tracer.start_span(
                f"receive {form}",
                Context(),
                SpanKind.SERVER if arrival.route else SpanKind.PRODUCER,
                _present(attributes),
                links=[Link(arrival.caller)] if arrival.caller else [],
                start_time=arrival.at_ns,
            )
        finally:
            self._ids.of_root = None
        if arrival.is_request_open:
            arrival.unfinished.append((span, time.time_ns()))
        else:
            span.end()

    def attempt(self, claim: Claim, integration: str) -> Span | None:
        if claim.submission is None:
            return None
        trace_id, span_id = _root_ids(claim.submission.id)
        # The sampler decides by trace id, so asking it again repeats its decision for the root span.
        decision = self._provider.sampler.should_sample(Context(), trace_id, "").decision
        flags = TraceFlags(TraceFlags.SAMPLED if decision is Decision.RECORD_AND_SAMPLE else TraceFlags.DEFAULT)
        root = SpanContext(trace_id, span_id, is_remote=True, trace_flags=flags)
        attributes: Attributes = {
            "forebay.submission_id": claim.submission.id,
            "forebay.key": claim.key,
            "forebay.destination": claim.destination,
            "forebay.integration": integration,
            "forebay.lane": claim.lane,
            "forebay.attempt": claim.attempts + 1,
        }
        parent = trace.set_span_in_context(NonRecordingSpan(root), Context())
        span = self._tracer.start_span(f"deliver {claim.destination}", parent, SpanKind.CONSUMER, _present(attributes))
        return Span(self._tracer, [span])


def _root_ids(submission_id: str) -> tuple[int, int]:
    """The trace id and root span id. They are hashed, because samplers need uniform bits and a UUID has fixed bits."""
    digest = hashlib.sha256(submission_id.encode()).digest()
    return int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])


def _present(attributes: Attributes) -> dict[str, str | int]:
    return {name: each if isinstance(each, int) else str(each) for name, each in attributes.items() if each is not None}
