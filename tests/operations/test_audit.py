"""The audit log says what really happened."""

from contextlib import aclosing

import pytest

from forebay.config.load import load
from forebay.ledger.db.paging import STEP
from forebay.ledger.submissions.selection import Selection
from forebay.operations.actions.export import export
from forebay.operations.context import Actor, Context, Role
from forebay.rehearsal.simulator import Reply
from tests.connectors.vendors import form, simulate
from tests.harness.console_client import Console
from tests.harness.site import BEARER, one_hook, states

ANA = {"email": "ana@example.com", "note": "a private matter"}
UNKNOWN = "00000000-0000-0000-0000-000000000000"


async def audited(site):
    """Oldest first."""
    return [(each["action"], each["subject"]) for each in reversed((await site.cli("audit", "--json")).json())]


@pytest.mark.slow
async def test_commands_are_audited_with_true_counts_and_no_lead_data(site, api):
    api.fault = lambda call: Reply(400)
    await site.start(one_hook(api))
    dead = [await site.post(ANA) for _ in range(4)]
    held = [await site.post(ANA | {"_gotcha": "x"}) for _ in range(3)]
    await site.settled()
    key = (await site.delivery(dead[0]))["key"]

    for command in (
        "pause acme",
        f"resolve {dead[0]} --as delivered",
        "replay hook --limit 2 --first 0 --no-wait",
        f"release {held[0]}",
        "export",
        "export --quarantined",
        "discard --all",
        "cancel hook --all",
        "resume acme",
        "opt-out ana@example.com",
        "opt-in ana@example.com",
        "export-person ana@example.com",
        "erase ana@example.com",
    ):
        await site.cli(*command.split())

    assert await audited(site) == [
        ("paused", "acme"),
        ("resolved as delivered", key),
        ("replayed", "2 deliveries at hook"),
        ("released", held[0]),
        ("exported", "5 submissions"),
        ("exported", "2 submissions from quarantine"),
        ("discarded", "2 submissions"),
        ("cancelled", "3 deliveries at hook"),
        ("resumed", "acme"),
        ("opted out", "a person"),
        ("opted in", "a person"),
        ("exported a person", "5 submissions"),
        ("erased a person", "5 submissions; 1 delivery cancelled"),
    ]
    newest = await site.cli("audit", "--limit", "1")
    assert "erased a person" in newest.out and "exported" not in newest.out and "raise --limit" in newest.err


async def test_what_is_refused_or_changes_nothing_leaves_no_entry(site, api, stack):
    console = await stack.enter_async_context(Console(await site.start(one_hook(api))))
    lead = await site.post(ANA)
    key = (await site.outcome(lead))["key"]
    await site.batch([{"data": ANA, "delay": "1h"}])

    await console.post(f"/deliveries/{key}/cancelled", 409)
    await console.post("/integrations/nope/pause", 409)
    await console.post("/dead/cancel", 409, destination="hook", reason="unclear")
    await console.get(f"/submissions/{UNKNOWN}", 404)
    assert "Replayed 0" in await console.post(f"/deliveries/{key}/replay", destination="hook")
    assert "could not be released" in await console.post(f"/quarantine/{lead}/release")
    assert "it is not in quarantine" in await console.post(f"/quarantine/{lead}/discard")
    await console.post("/integrations/acme/resume")
    assert "Would cancel 1" in (await site.cli("cancel", "hook", "--all", "--dry-run")).out
    await site.cli("export", "--form", "nope", code=2)
    await site.cli("opt-in", ANA["email"])

    assert await audited(site) == [("signed in", "from 127.0.0.1")]


async def test_the_api_backfill_and_repair_are_audited(site, api, stack):
    before = await site.start(one_hook(api))
    await site.post_many(3)
    await site.settled()
    await before.stop()
    crm = await simulate(stack, "hubspot")
    await site.start(form("hubspot") + crm.tables())

    await site.cli("backfill", "hubspot", "--dry-run")
    await site.cli("backfill", "hubspot", "--yes")
    await site.settled()
    crm.api.remove("lead0@example.com")
    report = (await site.cli("reconcile", "--repair", "--yes", "--json", code=1)).json()
    for path in ("opt-outs", "opt-ins"):
        async with site.http.post(f"{site.url}/v1/{path}", json=ANA, headers=BEARER) as reply:
            assert reply.status == 202

    assert await audited(site) == [
        ("backfilled", "3 deliveries at hubspot"),
        ("repaired", report["destinations"]["hubspot"]["mismatches"][0]["key"]),
        ("opted out", "a person"),
        ("opted in", "a person"),
    ]
    assert (await site.cli("audit", "--json")).json()[0]["actor"] == "the API"


async def test_a_change_and_its_entry_are_stored_together_or_not_at_all(site, api):
    await site.start(one_hook(api))
    for number in (STEP, 10):
        await site.batch([{"data": {"n": n}, "delay": "1h"} for n in range(number)])
    held = await site.post(ANA | {"_gotcha": "x"})
    ledger = await site.ledger()
    await ledger.shared.fetch(f"alter table audit add check (subject = '{STEP:,} deliveries at hook')")

    for command in ("pause acme", f"discard {held}", "cancel hook --all", "erase ana@example.com", "export"):
        assert (await site.cli(*command.split(), code=1)).out == ""

    report = await site.status()
    assert (report["integrations"]["acme"]["paused"], report["quarantined"]) == (False, 1)
    assert states(report) == {"cancelled": STEP, "pending": 10}
    assert await audited(site) == [("cancelled", f"{STEP:,} deliveries at hook")]


async def test_an_export_that_is_cut_short_is_audited_as_far_as_it_came(site, api):
    instance = await site.start(one_hook(api))
    await site.batch([{"data": {"text": "x" * 5000}, "delay": "1h"} for _ in range(500)])
    context = Context(load(instance.config), await site.ledger(), Actor("tester", Role.ADMIN))

    async with aclosing((await export(context, Selection(), "jsonl", quarantined=False)).chunks()) as chunks:
        lines = (await anext(chunks)).count(b"\n")
    await site.cli("export")

    assert 1 < lines < 500
    assert await audited(site) == [("exported", f"{lines} submissions"), ("exported", "500 submissions")]
