"""Status, metrics and the runbook tell the truth."""

import asyncio
import json
import re
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from forebay.ledger.reports.queries import Movement
from forebay.operations.status.forecast import Flow, arrival_per_s, times_to_clear
from forebay.rehearsal.simulator import Reply
from tests.harness.receiver import script
from tests.harness.site import FOREBAY, forebay, one_hook
from tests.harness.tools import ROOT, tool


async def scrape(site):
    async with site.http.get(f"{site.instances[0].admin_url}/metrics") as reply:
        return await reply.text()


@pytest.mark.slow
@pytest.mark.timed
async def test_time_to_clear_is_within_15_percent_of_what_then_happens(site, api):
    await site.start(
        one_hook(api, integration='rate = "50/s"')
        + """
        [destinations.notes]
        integration = "acme"
        path = "/notes"
        [forms.note]
        destinations = ["notes"]
        public = true
        """
    )
    await site.outcome(await site.post({"n": "warm"}))
    await site.batch([{"data": {"n": n}, "delay": "1d"} for n in range(500)])  # not due, so no part of the backlog
    await asyncio.gather(site.batch(450), site.batch(200, form="note"))

    await api.wait_until(lambda: len(api.calls) >= 250)
    report, asked_at = await site.status(), time.monotonic()
    await api.wait_until(lambda: len(api.calls) == 651)

    assert report["integrations"]["acme"]["limited_by"] == "quota"
    assert report["integrations"]["acme"]["quotas"][0]["used"] > 0.7
    assert report["destinations"]["hook"]["scheduled"] == 500
    took_s = api.calls[-1].at - asked_at
    assert max(each["eta_s"] for each in report["destinations"].values()) == pytest.approx(took_s, rel=0.15)


async def test_a_very_slow_quota_and_a_daily_one_give_a_time_to_clear_too(site, api):
    await site.start(
        one_hook(api, integration='rate = "1/min"')
        + f"""
        [integrations.daily]
        type = "http"
        base_url = "{api.url}"
        rate = "10/d"
        [destinations.daily]
        integration = "daily"
        [forms.daily]
        destinations = ["daily"]
        public = true
        """
    )
    await asyncio.gather(site.batch(11), site.batch(15, form="daily"))

    def limits(report):
        return {name: each["limited_by"] for name, each in report["integrations"].items()}

    report = await site.until(lambda report: limits(report) == {"acme": "quota", "daily": "quota_spent"})
    assert report["destinations"]["hook"]["eta_s"] == pytest.approx(600, rel=0.15)
    assert report["destinations"]["daily"]["eta_s"] == 86400


def test_a_burst_is_not_an_arrival_rate():
    steady = [Movement(age_s + 0.5, 10, 0) for age_s in range(30)]
    assert arrival_per_s([*steady, Movement(3, 10_000, 0)]) == 10


def test_a_backlog_that_is_not_shrinking_has_no_time_to_clear():
    assert times_to_clear({"a": Flow(100, 10, 10), "b": Flow(5, 0, 0)}) == {"a": None, "b": None}
    assert times_to_clear({"a": Flow(100, 0, 10), "b": Flow(50, 0, 0)}) == {"a": 10, "b": 15}


@given(st.lists(st.tuples(st.integers(101, 10**6), st.integers(0, 9), st.integers(10, 100)), min_size=1, max_size=5))
def test_a_shared_quota_clears_everything_when_its_whole_rate_would(flows):
    etas = times_to_clear({str(n): Flow(*flow) for n, flow in enumerate(flows)})
    backlog, arrival, service = map(sum, zip(*flows, strict=True))
    assert max(etas.values()) == pytest.approx(backlog / (service - arrival))


async def test_metrics_and_status_count_what_happened(site, api):
    api.fault = script(Reply(400), Reply(503), Reply(429, {"Retry-After": "0.1"}))
    instance = await site.start(one_hook(api, integration='rate = "1000/d"', destination='backoff = "50ms"'))
    for key in ("dies", "is retried", "is retried"):
        await site.outcome(await site.post({"n": key}, headers={"Idempotency-Key": key}))
    async with site.http.post(f"{site.url}/f/nope") as reply:
        assert reply.status == 404
    await site.cli("pause", "acme")
    await site.batch(3)
    await site.post({"n": "waits"})

    values = {
        " ".join([sample.name.removeprefix("forebay_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(await scrape(site))
        for sample in family.samples
    }
    expected = {
        "accepted_total contact": 6,
        "duplicates_suppressed_total submission": 1,
        "refused_total 404": 1,
        "attempts_total hook throttled": 1,
        "attempts_total hook failed": 1,
        "retries_total hook": 2,
        "deliveries hook dead": 1,
        "depth hook bulk": 3,
        "depth hook live": 1,
        "depth hook retry": 0,
        "call_seconds_count acme": 4,
        "completion_seconds_count hook": 1,
        "paused acme": 1,
        "breaker_open acme": 0,
    }
    assert {name: values.get(name) for name in expected} == expected
    assert values["oldest_age_seconds hook bulk"] > values["oldest_age_seconds hook live"] > 0
    assert 0.004 <= values["quota_used_ratio acme 1000/d"] <= 0.02

    watching = await asyncio.create_subprocess_exec(FOREBAY, "status", "--watch", "-c", instance.config, stdout=-1)
    try:
        first = (await watching.stdout.readuntil(b"\n6 submissions")).decode()
    finally:
        watching.terminate()
        await watching.wait()
    assert re.search(r"hook +4 +0 +1 +0 +1 +0.* (measuring|stalled)", first)
    assert re.search(r"acme +paused +\d% of 1000/d", first)


@pytest.mark.system
async def test_promtool_accepts_the_metrics_the_rules_and_the_dashboards_queries(site, api, tmp_path):
    await site.start(one_hook(api, integration='rate = "10/s"'))
    await site.outcome(await site.post({"n": 1}))
    metrics, rules = await scrape(site), ROOT / "monitoring/rules.yml"
    panels = json.loads((ROOT / "monitoring/dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "5m") for panel in panels for target in panel["targets"]]
    as_rules = tmp_path / "dashboard.yml"
    group = {"name": "dashboard", "rules": [{"record": f"q{n}", "expr": query} for n, query in enumerate(queries)]}
    as_rules.write_text(json.dumps({"groups": [group]}))

    subprocess.run([tool("promtool"), "check", "metrics"], input=metrics, text=True, check=True)
    subprocess.run([tool("promtool"), "check", "rules", rules, as_rules], check=True)
    subprocess.run([tool("promtool"), "test", "rules", ROOT / "tests/operations/rules_test.yml"], check=True)
    used = set(re.findall(r"forebay_\w+", rules.read_text() + "".join(queries)))
    assert used <= set(re.findall(r"^forebay_\w+", metrics, re.MULTILINE))


async def test_the_runbook_says_where_each_secret_comes_from_and_shows_none(tmp_path):
    (tmp_path / "key").write_text("hush" * 8)
    (tmp_path / "config.toml").write_text("""
        database.url = "postgresql://app:hush@db.test:5433/app?password=a@hush"
        broker.url = "amqp://app:${BROKER_PASSWORD}@mq.test/"
        security.secret_key = ["${file:key}", "${OLD_KEY}"]
        alerts.slack = "https://hooks.test/hush"
        alerts.owners.integration = "sales ops"
        forms.contact = { destinations = ["hook"], public = true }
        integrations.acme = { type = "http", base_url = "https://api.test/?key=hush", headers.X-Key = "${OLD_KEY}" }
        destinations.hook = { integration = "acme", backoff = "5s", max_backoff = "30s" }
    """)
    variables = {"BROKER_PASSWORD": "hush", "OLD_KEY": "hush" * 9}
    text, as_json = await asyncio.gather(*(forebay("check", *f, env=variables, cwd=tmp_path) for f in ([], ["--json"])))

    runbook = as_json.json()["runbook"]
    assert runbook["credentials"] == {
        "database.url": "this file",
        "broker.url": "environment BROKER_PASSWORD",
        "security.secret_key": "file key, environment OLD_KEY",
        "alerts.slack": "this file",
        "integrations.acme.headers.X-Key": "environment OLD_KEY",
    }
    assert runbook["integrations.acme"]["owner"] == "sales ops"
    assert "5s, 10s, 20s, 30s;" in text.out
    assert "postgresql://db.test:5433" in text.out
    assert "hush" not in text.out + as_json.out
