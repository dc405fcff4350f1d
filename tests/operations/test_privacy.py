"""After erasure and after retention, the data cannot be had; and keys can be changed."""

import asyncio
import base64

import aiohttp
import pytest

from forebay.ledger.people.consent_log import ConsentLog
from forebay.ledger.reports.queries import Reports
from forebay.ledger.reports.reconciliation import ReconciliationQueries
from forebay.model.errors import LedgerFault
from forebay.rehearsal.simulator import ActThenDrop, Reply
from tests.connectors.vendors import form, simulate
from tests.harness.console_client import Console
from tests.harness.receiver import assert_each_once, script
from tests.harness.site import SECRET_KEY, one_hook, states
from tests.harness.waiting import eventually

ANA = {"email": "ana@example.com", "note": "a private matter", "agree": "yes"}
TRACES = ("private matter", "ana@example.com", "rec_1")  # the last is a remote id


def with_file():
    data = aiohttp.FormData(ANA)
    data.add_field("cv", b"a private matter, on paper", filename="cv.txt")
    return data


def link_in(call):
    return "/" + next(part for part in call.body.decode().split('"') if "://" in part).split("/", 3)[3]


async def readable(site):
    """All that someone with the database and the key could read: each sealed value, opened."""
    ledger, texts = await site.ledger(), [site.dump()]
    for sealed, owner in await ledger.shared.fetch("""
        select payload, id::text from submission union all select sealed, id::text from upload
        union all select remote_id, key::text from delivery where remote_id is not null
    """):
        try:
            texts.append(ledger.keys.unseal(sealed, owner))
        except LedgerFault:
            assert sealed == b""
    return b"".join(texts).decode()


async def assert_gone(site, console, ids, link):
    reachable = [await readable(site), (await site.cli("export")).out]
    reachable.append(str((await site.cli("export-person", ANA["email"])).json()["submissions"]))
    reachable += [await console.get(path) for path in ("/dead", "/quarantine", "/audit")]
    for each in ids:
        async with console.http.post(f"/submissions/{each}", data={"csrf": console.csrf}) as reply:
            reachable.append(await reply.text())
    for trace in TRACES:
        assert trace not in "".join(reachable)
    assert "0 submissions found" in await console.post("/search", wanted=ANA["email"])
    async with site.http.get(site.url + link) as reply:
        assert reply.status in (404, 410)
    ledger = await site.ledger()
    assert await ReconciliationQueries(ledger).miscounts() == []


async def erasures_finished(site):
    async def finished():
        return not await (await site.ledger()).shared.fetch("select from erasure")

    await eventually(finished)


async def start(site, api, stack, more=""):
    hook = one_hook(api, form="uploads = true", destination='consent_field = "agree"')
    instance = await site.start(hook + more, server='public_url = "https://forms.example.com"')
    return await stack.enter_async_context(Console(instance))


@pytest.mark.slow
async def test_erase_covers_every_state_and_keeps_the_opt_out_and_the_idempotency_key(site, api, stack):
    console = await start(site, api, stack)
    api.fault = script(None, Reply(400), ActThenDrop())
    ids = []
    for data in (with_file(), ANA, ANA, ANA | {"agree": "no"}):
        ids.append(await site.post(data))
        await site.outcome(ids[-1])
    ids.append(await site.post(ANA | {"_gotcha": "x"}))
    later = [{"id": "row-1", "data": ANA, "delay": "1h"}]
    ids.append((await site.batch(later))["items"][0]["id"])
    other = await site.post({"email": "bo@example.com", "note": "stays", "_gotcha": "x"})
    link, ledger = link_in(api.calls[0]), await site.ledger()
    async with site.http.get(site.url + link) as reply:
        assert reply.status == 200
    await site.cli("opt-out", ANA["email"])

    held = (await site.cli("export-person", "Ana@Example.com")).json()
    assert [each["id"] for each in held["submissions"]] == ids
    assert held["submissions"][1]["data"] == ANA
    assert base64.b64decode(held["submissions"][0]["uploads"][0]["base64"]) == b"a private matter, on paper"
    assert {"consent", "opt_out"} == {each["kind"] for each in held["consents"]}
    before = await readable(site)
    assert all(trace in before for trace in TRACES)

    api.latency = 3
    ids.append(await site.post(ANA))
    await api.wait_until(lambda: api.in_flight)
    erased = (await site.cli("erase", " ANA@example.com", "--wait", "0", "--json")).json()

    assert (erased["submissions"], erased["cancelled"], erased["still_held_by"]) == (7, 4, ["hook"])
    assert erased["opted_out"]
    await erasures_finished(site)
    await assert_gone(site, console, ids, link)
    assert await site.settled() == {"delivered": 2, "cancelled": 4}
    assert not await ledger.shared.fetch("select from delivery where remote_id is not null")
    assert [each["kind"] for each in await ConsentLog(ledger).history(ANA["email"], with_proof=False)] == ["opt_out"]
    assert (await site.batch(later))["duplicates"] == 1
    assert "stays" in await console.get(f"/submissions/{other}")
    assert (await site.status())["quarantined"] == 1


@pytest.mark.slow
async def test_an_opt_out_still_reaches_the_crm_after_erase_and_is_then_erased_too(site, stack):
    crm = await simulate(stack, "hubspot")
    await site.start(form("hubspot") + crm.tables())
    await site.outcome(await site.post(ANA), "hubspot")
    await site.cli("pause", "hubspot")
    await site.cli("opt-out", ANA["email"])

    told = (await site.cli("erase", ANA["email"], "--wait", "0")).out
    assert "Still held by: hubspot." in told
    assert "still on its way to hubspot" in told
    assert "private matter" not in await readable(site)

    await site.cli("resume", "hubspot")
    await erasures_finished(site)
    assert await site.settled() == {"delivered": 2}
    assert crm.api.opted_out(ANA["email"])
    assert ANA["email"] not in await readable(site)
    assert not await (await site.ledger()).shared.fetch("select from contact")


@pytest.mark.slow
async def test_retention_deletes_the_ended_then_the_dead_and_never_what_is_pending(site, api, stack):
    console = await start(site, api, stack, '[retention]\nended = "1s"\ndead = "1h"')
    api.fault = script(None, Reply(400))
    ids = []
    for data in (with_file(), ANA):
        ids.append(await site.post(data))
        await api.wait_until(lambda: len(api.calls) == len(ids))
    ids.append(await site.post(ANA | {"_gotcha": "x"}))
    ended = await site.batch(1200)
    waiting = await site.batch([{"data": {"n": "later"}, "delay": "1h"}])
    ledger = await site.ledger()

    async def left(number):
        return await ledger.shared.value("select count(*) from submission") == number

    await eventually(lambda: left(3))
    assert await Reports(ledger).submission(ids[0]) is None
    assert states(await site.status()) == {"delivered": 1, "suppressed": 1200, "dead": 1, "pending": 1}

    await ledger.shared.fetch("update delivery set finished_at = finished_at - interval '1h'")
    await ledger.shared.fetch("update submission set received_at = received_at - interval '1h'")
    await eventually(lambda: left(1))

    await assert_gone(site, console, ids, link_in(api.calls[0]))
    report = await site.status()
    assert states(report) == {"delivered": 1, "suppressed": 1200, "cancelled": 1, "pending": 1}
    assert (report["submissions"], report["quarantined"], report["unconfigured"]) == (1204, 0, [])
    assert not await ledger.shared.fetch("select from attempt")
    assert await Reports(ledger).batch(ended["batch_id"]) is None
    assert await Reports(ledger).batch(waiting["batch_id"])
    await site.management.wait_for_depth("hook.dead", 0)


@pytest.mark.slow
async def test_the_secret_key_is_rotated_without_losing_a_lead_and_the_old_one_stops_working(site, api):
    new_key = "a second key that only the tests ever use"
    old = await site.start(one_hook(api))
    await site.cli("pause", "acme")
    lead = await site.post(ANA)

    both = await site.start(secret_key=[new_key, SECRET_KEY])
    await asyncio.gather(old.stop(), both.stop())
    await site.start(secret_key=new_key)
    assert (await site.cli("retire-keys")).out == "Retired 1 key.\n"
    assert (await site.cli("audit", "--json")).json()[0].items() >= {"action": "retired", "subject": "1 key"}.items()
    await site.cli("resume", "acme")

    await site.outcome(lead)
    assert_each_once(api, [lead])
    assert api.calls[0].json()["data"] == ANA
    site.prepare(secret_key=SECRET_KEY)
    assert "secret_key is not the key" in (await site.cli("serve", code=2)).err
