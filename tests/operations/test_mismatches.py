"""Reconciling on a schedule, and what is done with the mismatches that it finds."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from forebay.rehearsal.simulator import Reply, Simulator, json_reply
from tests.harness.console_client import Console, text_of
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

[NIGHTLY] = re.findall(
    r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/guides/reconcile.md").read_text(), re.DOTALL
)
VERIFIED = 'verify_path = "/leads/{{ key }}"\nsettle = "0s"'


class People(Simulator):
    def __init__(self):
        super().__init__()
        self.emails = []

    def handle(self, call):
        if call.method == "POST":
            self.emails.append(call.json()["data"]["email"])
            return json_reply(201, {"id": "new"})
        return json_reply(200, [{"id": each} for each in self.emails if each == call.query.get("email")])


class Pager(Simulator):
    def handle(self, call):
        return Reply(204)


async def run_schedule(site):
    """Run the schedule, and return the mismatches. A span ends on a whole second, so first wait for the next."""
    began = datetime.now(UTC)
    await eventually(lambda: datetime.now(UTC).second != began.second)
    await site.cli("schedule", "run", "nightly-check")
    return {
        (each["destination"], each["kind"], each["id"])
        for each in (await site.cli("mismatch", "list", "--json")).json()
    }


@pytest.mark.slow
async def test_a_missing_record_raises_an_alert_until_it_is_repaired_or_dismissed(site, stack, api):
    people, pager = [await stack.enter_async_context(each) for each in (People(), Pager())]
    tables = f"""
        [integrations.people]
        type = "http"
        base_url = "{people.url}"
        [destinations.found]
        integration = "people"
        find = {{ path = "/people?email={{{{ email }}}}", id = "reply.json[0].id" }}
        settle = "0s"
        [alerts]
        webhook = "{pager.url}"
        hold = "1s"
    """
    daemon = await site.start(
        one_hook(api, destination=VERIFIED).replace('["hook"]', '["hook", "found"]') + tables + NIGHTLY
    )
    ana, _ = [await site.post({"email": f"{name}@example.com"}) for name in ("ana", "bo")]
    await site.settled()
    key = (await site.delivery(ana))["key"]
    del api.writes[key]
    people.emails.remove("ana@example.com")

    missing = {("hook", "missing", ana), ("found", "missing", ana)}
    assert await run_schedule(site) == missing
    await eventually(
        lambda: sum(b"differs from what was delivered: 1 missing" in each.body for each in pager.calls) == 2
    )
    calls = len(api.calls)
    assert await run_schedule(site) == missing
    assert len(api.calls) == calls + 1, "only the mismatch is checked again"

    async with Console(daemon) as console:
        assert text_of(await console.get("/mismatches")).count("Send again") == 2
        await console.post("/mismatches/repair", key=key)
    await site.cli("mismatch", "dismiss", (await site.delivery(ana, "found"))["key"])
    await site.settled()
    assert key in api.writes and people.emails == ["bo@example.com"]
    assert await run_schedule(site) == set()
    await eventually(lambda: sum(b'"resolved"' in each.body for each in pager.calls) == 2)


@pytest.mark.slow
async def test_a_failed_look_up_is_reported_and_repeated_after_a_restart(site, api):
    daemon = await site.start(one_hook(api, destination=VERIFIED) + NIGHTLY)
    await site.outcome(lead := await site.post({"n": "1"}))
    api.fault = lambda _: Reply(500)
    assert await run_schedule(site) == {("hook", "unchecked", lead)}
    api.fault = None
    await daemon.stop()
    await daemon.start()
    assert await run_schedule(site) == set()


@pytest.mark.slow
async def test_one_missing_record_is_found_in_a_large_history(site, api):
    await site.start(one_hook(api, destination=VERIFIED) + NIGHTLY)
    lost = (await site.batch(10_000))["items"][6_000]["id"]
    assert await site.settled(timeout=120) == {"delivered": 10_000}
    del api.writes[(await site.delivery(lost))["key"]]

    assert await run_schedule(site) == {("hook", "missing", lost)}
