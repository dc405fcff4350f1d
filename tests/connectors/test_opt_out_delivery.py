"""No bulk action withdraws an opt-out, and repeating one sends whatever has not arrived."""

import pytest

from forebay.rehearsal.simulator import Reply
from tests.connectors.vendors import form, simulate, start
from tests.harness.console_client import Console, fields_of
from tests.harness.site import states
from tests.harness.waiting import eventually

ANA = "ana@example.com"


async def opt_out(site):
    """The destinations that it was sent to again."""
    return (await site.cli("opt-out", ANA, "--json")).json()["sent_again"]


async def know_ana(site, stack, *kinds, **tables):
    vendors = await start(site, stack, kinds, **tables)
    await site.post({"email": ANA})
    await site.settled()
    return vendors


@pytest.mark.slow
async def test_only_its_own_id_cancels_a_waiting_opt_out_and_a_repeat_revives_it(site, stack):
    [crm] = await know_ana(site, stack, "hubspot")
    await site.cli("pause", "hubspot")
    await site.post({"email": "bo@example.com"})
    assert (await site.cli("opt-out", ANA)).out == "Opted out.\n"

    assert (
        "Would cancel 1 delivery. Would leave 1 opt-out" in (await site.cli("cancel", "--since", "1h", "--dry-run")).out
    )
    assert "Cancelled 1 delivery. Left 1 opt-out" in (await site.cli("cancel", "hubspot", "--all")).out
    by_form = (await site.cli("cancel", "--form", "_opt-out", "--json")).json()
    assert (by_form["cancelled"], by_form["opt_outs_left"]) == (0, 1)
    assert await opt_out(site) == []
    assert states(await site.status()) == {"delivered": 1, "cancelled": 1, "pending": 1}

    _, carrier = (await site.cli("export-person", ANA)).json()["submissions"]
    assert (await site.cli("cancel", "--id", carrier["id"])).out == "Cancelled 1 delivery.\n"
    assert "Already opted out. Sent it again to hubspot" in (await site.cli("opt-out", ANA)).out
    await site.cli("resume", "hubspot")

    assert await site.settled() == {"delivered": 2, "cancelled": 1}
    assert crm.api.opted_out(ANA)


@pytest.mark.slow
async def test_a_dead_opt_out_outlasts_bulk_cancels_and_polls_and_a_repeat_sends_only_it(site, stack):
    hubspot, close = await know_ana(site, stack, "hubspot", "close", integration='poll_opt_outs = "300ms"')
    console = await stack.enter_async_context(Console(site.instances[0]))
    hubspot.strike_writes(Reply(400))
    await opt_out(site)
    assert await site.settled() == {"delivered": 3, "dead": 1}

    assert "Cancelled 0 deliveries. Left 1 opt-out" in (await site.cli("cancel", "hubspot", "--all", "--dead")).out
    group = fields_of(await console.get("/dead"), "/dead/cancel")
    assert "Cancelled 0 deliveries. Left 1 opt-out" in await console.post("/dead/cancel", **group)
    seen = len(close.api.calls)
    await close.api.wait_until(lambda: len(close.api.calls) > seen + 2)  # each poll reads the opt-out back
    assert await site.settled() == {"delivered": 3, "dead": 1}

    assert await opt_out(site) == ["hubspot"]
    assert await site.settled() == {"delivered": 4}
    assert hubspot.api.opted_out(ANA)
    assert await opt_out(site) == []
    [newest] = (await site.cli("audit", "--json", "--limit", "1")).json()
    assert (newest["action"], newest["subject"]) == ("sent an opt-out again", "to hubspot")


async def test_a_repeat_revives_an_opt_out_that_expired(site, stack):
    [crm] = await know_ana(site, stack, "hubspot")
    await site.cli("pause", "hubspot")
    await opt_out(site)
    await (await site.ledger()).shared.fetch("update delivery set first_due_at = now() - interval '1 year'")
    await site.until(lambda report: states(report).get("dead"))
    await site.cli("resume", "hubspot")

    assert await opt_out(site) == ["hubspot"]
    assert await site.settled() == {"delivered": 2}
    assert crm.api.opted_out(ANA)


@pytest.mark.slow
async def test_a_repeat_reaches_a_new_audience_and_leaves_one_that_has_no_record(site, stack):
    [crm] = await know_ana(site, stack, "hubspot")
    await opt_out(site)
    await site.settled()
    await site.instances[0].stop()
    mailchimp = await simulate(stack, "mailchimp")
    await site.start(form("hubspot", "mailchimp") + crm.tables() + mailchimp.tables())

    assert await opt_out(site) == ["mailchimp"]
    assert await site.settled() == {"delivered": 2, "suppressed": 1}
    assert await opt_out(site) == []

    await site.cli("opt-in", ANA)
    mailchimp.plant(ANA)
    await opt_out(site)  # a new one, for which the earlier deliveries do not count
    await eventually(lambda: mailchimp.api.opted_out(ANA))
