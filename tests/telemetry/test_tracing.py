"""Traces, as a collector receives them."""

import hashlib
import subprocess
import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import Hang, Reply
from tests.connectors.vendors import simulate
from tests.harness.receiver import script, writes
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

CALLER = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.fixture
async def collector(stack, site):
    collector = await stack.enter_async_context(HttpApi())
    site.variables["OTEL_EXPORTER_OTLP_ENDPOINT"] = collector.url
    return collector


def spans_at(collector):
    exports = [ExportTraceServiceRequest.FromString(call.body) for call in collector.calls]
    return [span for each in exports for of in each.resource_spans for scope in of.scope_spans for span in scope.spans]


def trace_id(submission_id):
    return hashlib.sha256(submission_id.encode()).hexdigest()[:32]


def tree(spans, parent=b""):
    return sorted((each.name, tree(spans, each.span_id)) for each in spans if each.parent_span_id == parent)


def parent_named_in(traceparent, spans):
    _, trace, span, _ = traceparent.split("-")
    return next(each.name for each in spans if (each.trace_id.hex(), each.span_id.hex()) == (trace, span))


async def test_one_trace_runs_from_the_post_through_every_attempt_and_holds_no_lead_data(
    site, stack, api, collector, workers
):
    mail = await simulate(stack, "smtp")
    api.fault = script(Reply(500, body=b"canary in a reply"))
    text = one_hook(api, destination='path = "/p/{{ data.secret }}?to={{ email }}"\nbackoff = "50ms"')
    text += f'{mail.tables()}\n[jobs.work]\nbackoff = "50ms"'
    instance = await site.start(text.replace('["hook"]', '["hook", "smtp", "work"]'))
    await workers.start()
    headers = {"traceparent": CALLER, "tracestate": "a=canary", "baggage": "b=canary", "User-Agent": "canary"}
    data = {"email": "canary@example.com", "name": "Canary", "secret": "canary", "do": "fail once"}
    lead = await site.post(data, form="contact?q=canary", headers=headers)
    assert await site.settled() == {"delivered": 3}
    assert await instance.stop() == 0

    spans = spans_at(collector)
    attempts = [
        *[("deliver hook", [("POST", [])])] * 2,
        ("deliver smtp", [("SMTP", [])]),
        *[("deliver work", [("job work", [])])] * 2,
    ]
    assert tree(spans) == [("receive contact", attempts)]
    assert {each.trace_id.hex() for each in spans} == {trace_id(lead)}
    assert sorted(each.name for each in spans if each.status.code) == [
        "POST",
        "deliver hook",
        "deliver work",
        "job work",
    ]
    assert [link.trace_id.hex() for each in spans for link in each.links] == [CALLER.split("-")[1]]
    assert [parent_named_in(call.headers["traceparent"], spans) for call in writes(api)] == ["POST"] * 2
    assert [parent_named_in(each["traceparent"], spans) for each in workers.events("start")] == ["job work"] * 2
    [root] = [each for each in spans if each.name == "receive contact"]
    attributes = {each.key: each.value.string_value or each.value.int_value for each in root.attributes}
    http = {name: value for name, value in attributes.items() if name.startswith("http.")}
    assert http == {"http.route": "/f/{form}", "http.request.method": "POST", "http.response.status_code": 202}
    assert b"canary" not in b"".join(call.body for call in collector.calls).lower()


async def test_sampling_keeps_whole_traces_also_where_deliveries_share_a_call(site, api, collector):
    site.variables |= {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.5"}
    site.variables["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/json"
    instance = await site.start(one_hook(api, destination='batch = { size = 10, body = { all = "{{ items }}" } }'))
    ids = [each["id"] for each in (await site.batch(60))["items"]]
    await site.settled()
    await instance.stop()

    kept = {trace_id(each) for each in ids if int(trace_id(each)[16:], 16) < 1 << 63}
    spans = spans_at(collector)
    assert len(writes(api)) < 60
    assert instance.events("the requested OTLP protocol is not supported; sending http/protobuf")
    assert {each.trace_id.hex() for each in spans} == kept
    assert tree(spans) == [("receive contact", [("deliver hook", [("POST", [])])])] * len(kept)


@pytest.mark.slow
async def test_a_collector_that_hangs_holds_up_neither_leads_nor_a_stop(site, api, collector):
    collector.fault = lambda _: Hang()
    site.variables |= {"OTEL_BSP_SCHEDULE_DELAY": "50", "OTEL_EXPORTER_OTLP_TIMEOUT": "600"}
    instance = await site.start(one_hook(api))
    await site.post({"n": 1})
    await eventually(lambda: collector.calls)
    await site.post({"n": 2})
    assert await site.settled() == {"delivered": 2}
    assert await instance.stop() == 0


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"OTEL_EXPORTER_OTLP_ENDPOINT": "unused", "OTEL_SDK_DISABLED": "true"},
        {"OTEL_EXPORTER_OTLP_ENDPOINT": "unused", "OTEL_TRACES_EXPORTER": "none"},
    ],
    ids=["unset", "disabled", "no exporter"],
)
def test_nothing_of_it_is_imported_when_it_is_off(variables, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    program = f"""
import sys, forebay.{"telemetry.tracing" if variables else "daemon.service"}
with forebay.telemetry.tracing.exporting():
    sys.exit(any(name.startswith("opentelemetry") for name in sys.modules))
"""
    subprocess.run([sys.executable, "-c", program], check=True)
