"""The releases run for real, before the present code and beside it. These tests need the repository's history."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from tests.harness.receiver import assert_each_once
from tests.harness.site import API_TOKEN, BEARER, one_hook
from tests.harness.waiting import eventually
from tests.upgrade import release, schema_004
from tests.upgrade.release import FIRST, LATEST, RELEASES
from tests.upgrade.scenario import Scenario

pytestmark = pytest.mark.slow

JOB = "[jobs.invoice]\n[forms.receipts]\ndestinations = []\npublic = false"

CLIENT = """
import asyncio, json, sys
from forebay.client import AsyncClient, Client, Item

client = Client(*sys.argv[1:])
first = client.submit("contact", {"n": 0}, key="first")
results = client.send("contact", (Item({"n": n}, id=f"row-{n}") for n in (1, 2, 2)))
later = asyncio.run(AsyncClient(*sys.argv[1:]).send("invoice", [Item({"n": 3})]))
print(json.dumps({
    "ids": [first.id, *(each.id for each in results)],
    "statuses": [each.status for each in results],
    "delivered": [client.wait(each, timeout_s=60).states["delivered"] for each in (results, later)],
}))
"""


@pytest.mark.parametrize("released", RELEASES, ids=str)
async def test_what_a_release_has_just_stored_opens_whole(site, stack, programs, released):
    notes = await (await Scenario.start(stack, released)).fill(site, programs[released])
    await (await Scenario.start(stack, released)).verify(site, notes)


async def test_the_latest_releases_worker_and_client_work_with_the_present_daemon(site, api, workers, programs):
    await site.start(one_hook(api) + JOB)
    workers.launch(programs[LATEST], "work", "app:worker", "--url", site.url, cwd=Path(__file__).parent)

    python = programs[LATEST].with_name("python")
    client = await asyncio.create_subprocess_exec(python, "-c", CLIENT, site.url, API_TOKEN, stdout=-1, env=os.environ)
    report = json.loads((await client.communicate())[0])

    assert (report["statuses"], report["delivered"]) == (["received", "received", "duplicate"], [2, 1])
    assert await site.settled() == {"delivered": 4}
    assert_each_once(api, report["ids"])
    assert (workers.numbers("charge"), workers.numbers("book")) == ([3], [3])
    assert (await site.status())["forms"]["receipts"] == 1


async def test_a_job_that_is_running_during_the_upgrade_finishes_once(site, api, workers, enqueue, programs):
    instance = await release.start(site, programs[LATEST], one_hook(api) + JOB)
    workers.launch(programs[LATEST], "work", "app:worker", "--url", site.url, cwd=Path(__file__).parent)
    [job] = await enqueue(form="invoice", is_long=True)
    await workers.seen("charge")
    assert await instance.stop() == 0

    new = site.prepare()
    new.config.write_text(instance.config.read_text())  # the worker knows only the old instance's port
    new.process._port, new.url = instance.process._port, instance.url
    await new.start()
    await eventually(lambda: new.events("schema migrated"))
    workers.open_gate()

    delivery = await site.outcome(job, "invoice")
    assert (delivery["state"], delivery["attempts"]) == ("delivered", 1)
    assert (workers.numbers("charge"), workers.numbers("book")) == ([0], [0])


async def test_people_are_found_however_the_first_release_spelt_them(site, stack, programs):
    async def post(data, form="contact"):
        return await site.post(data, form=form)

    receivers = await schema_004.Part.start(stack)
    old = await release.start(site, programs[FIRST], receivers.tables(), server=schema_004.SERVER)
    await site.batch([{"data": {"q1": f"row{n}@example.com"}} for n in range(450)])
    for fields in (
        {"business_email": "eve@example.com"},
        {"email": "eve@example.com,"},
        {"email": "other@example.com", "friend": "<eve@example.com>"},
        {"email": "eve@xn--strae-oqa.example.com"},
        {"email": "eve@straße.example.com"},
        {"phone": "020 7946 0956"},
    ):
        await post(fields)
    await site.outcome(await post({"email": "zoe@xn--strae-oqa.example.com", "news": "on"}, "signup"), "crm")
    for email in ("ann@straße.example.com", "bo@xn--strae-oqa.example.com", "cy@example.com."):
        async with site.http.post(f"{old.url}/v1/opt-outs", json={"email": email}, headers=BEARER) as reply:
            assert reply.status == 202
    assert await old.stop() == 0

    await site.start(server=schema_004.SERVER)

    assert len((await site.cli("export-person", "row449@example.com")).json()["submissions"]) == 1
    for email in ("ann@xn--strae-oqa.example.com", "bo@straße.example.com", "cy@example.com"):
        assert (await site.outcome(await post({"email": email}, "offer"), "offers"))["reason"] == "opted_out"
    assert "hubspot" in (await site.cli("export-person", "zoe@straße.example.com")).json()["remote_ids"]
    people = "eve@example.com", "eve@straße.example.com", "+442079460956"
    found = [(await site.cli("erase", each, "--json")).json() for each in people]
    assert [(each["submissions"], len(each["mentions"])) for each in found] == [(2, 1), (2, 0), (1, 0)]
