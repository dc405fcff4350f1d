"""The commands in docs/guides/incidents.md do what it says."""

import asyncio
import re
import shlex
import signal
from datetime import UTC, datetime
from os import kill

import pytest

from forebay.rehearsal.simulator import Reply
from tests.harness.receiver import READS, assert_each_once, received, writes
from tests.harness.site import one_hook
from tests.harness.tools import ROOT
from tests.harness.waiting import eventually

pytestmark = pytest.mark.slow

SECTIONS = dict(each.split("\n", 1) for each in (ROOT / "docs/guides/incidents.md").read_text().split("\n## "))


def blocks(heading):
    return [re.findall(r"forebay .*", each) for each in re.findall(r"```sh\n(.*?)```", SECTIONS[heading], re.S)]


async def run(site, commands, code=0, **placeholders):
    words = {"crm": "hook"} | placeholders
    typed = (shlex.split(each, comments=True)[1:] for each in commands)
    return "".join([(await site.cli(*(words.get(word, word) for word in each), code=code)).out for each in typed])


async def reload(instance):
    before = len(instance.events("reloaded"))
    kill(instance.process.pid, signal.SIGHUP)
    await eventually(lambda: len(instance.events("reloaded")) > before)


async def test_an_api_is_down(site, api):
    api.fault = lambda call: Reply(503)
    instance = await site.start(one_hook(api, destination='max_age = "8s"'))
    ids = await site.post_many(3)
    await site.until(lambda report: report["destinations"]["hook"]["outage"])
    assert "The API is down" in (await site.cli("status")).out
    assert await site.settled() == {"dead": 3}
    instance.config.write_text(instance.config.read_text().replace('"8s"', '"1d"'))
    await reload(instance)

    api.fault = None
    assert "expired" in await run(site, *blocks("An API is down"))
    assert_each_once(api, ids)


async def test_a_key_is_revoked(site, api, tmp_path):
    (key := tmp_path / "key").write_text("Bearer old")
    api.authorization = "Bearer new"
    settings = f'headers.Authorization = "${{file:{key}}}"\nprobe_path = "/health"'
    instance = await site.start(one_hook(api, integration=settings))
    ids = await site.post_many(2)
    await site.until(lambda report: report["destinations"]["hook"]["outage"])
    assert "Credentials are refused" in (await site.cli("status")).out
    assert str(key) in (await site.cli("check")).out
    await site.cli("check", "--live", code=1)

    key.write_text("Bearer new")
    await run(site, *blocks("A key is revoked"))
    await reload(instance)
    assert await site.settled() == {"delivered": 2}
    assert_each_once(api, ids)


async def test_a_mapping_was_wrong(site, api):
    instance = await site.start(one_hook(api, destination='body = { id = "{{ id }}", mial = "{{ email }}" }'))
    wrong = await site.post_many(12)
    await site.settled()
    api.fault = lambda call: Reply(422, body=b"no such field") if b"mial" in call.body else None
    refused = await site.post_many(2)
    await site.settled()
    assert "Leads are being rejected" in (await site.cli("status")).out
    look, replay, resend = blocks("A mapping was wrong")

    assert "no such field" in await run(site, look, ID=refused[0])
    instance.config.write_text(instance.config.read_text().replace("mial", "mail"))
    await reload(instance)
    fixed = datetime.now(UTC).isoformat()
    await run(site, replay + resend, FIXED=fixed)
    assert sorted(call.json()["id"] for call in writes(api) if "mail" in call.json()) == sorted(wrong + refused)


async def test_a_lead_is_missing(site, api):
    rows = {row.split(" |")[0][2:]: row for row in SECTIONS["A lead is missing"].splitlines() if row.startswith("| ")}
    remedies = {state: re.findall(r"`(forebay [^`]*)`", row) for state, row in rows.items()}
    api.fault = lambda call: Reply(422) if call.method not in READS and b"ana@exmaple" in call.body else None
    settings = """verify_path = "/{{ key }}"\nwhen = "data.plan != 'free'" """
    instance = await site.start(one_hook(api, destination=settings))
    leads = {
        "in quarantine": await site.post({"plan": "a", "_gotcha": "autofill"}),
        "dead": await site.post({"plan": "b", "email": "ana@exmaple.com"}),
        "suppressed": await site.post({"plan": "free"}),
        "delivered": await site.post({"plan": "c"}),
    }
    await site.settled()
    api.writes.clear()  # someone has deleted the record
    instance.config.write_text(instance.config.read_text().replace("'free'", "'none'"))
    await reload(instance)

    for state, lead in leads.items():
        assert state in (await run(site, *blocks("A lead is missing"), ID=lead)).lower()
        await run(site, remedies[state], code=int(state == "delivered"), ID=lead)  # reconcile has found a mismatch
        await site.settled()
    assert received(api) == dict.fromkeys(leads.values(), 1) | {leads["delivered"]: 2}


async def test_restoring_a_backup(site, api):
    instance = await site.start(one_hook(api))
    await site.cli("pause", "acme")
    arrived, waiting = await site.post({"n": 1}), await site.post({"n": 2})
    await instance.stop()
    await site.cli("resume", "acme")
    backup = await asyncio.to_thread(site.dump)
    await site.cli("cancel", "hook", "--id", waiting)  # stands for one that had not gone when the database was lost
    await instance.start()
    await site.settled()
    await instance.stop()
    pause, go_on, (list_held, send_held) = blocks("Restoring a backup")

    await asyncio.to_thread(site.postgres.restore, site.name, backup)
    assert re.search(r"hook +2 ", await run(site, pause))
    await instance.start()
    new = await site.post({"n": 3})
    await run(site, go_on, ID=arrived)
    assert await site.settled(120) == {"delivered": 1, "cancelled": 1, "dead": 1}
    [key] = re.findall(r"^(\S+) +hook .* unclear ", await run(site, [list_held]), re.M)
    await run(site, [send_held], KEY=key)
    assert await site.settled() == {"delivered": 2, "cancelled": 1}
    assert_each_once(api, [arrived, waiting, new])
