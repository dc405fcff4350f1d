"""SIGHUP, on a real daemon, counted at the receiver."""

import asyncio
import os
import signal
from collections import Counter
from pathlib import Path

import aiohttp
import pytest
from yarl import URL

from forebay.config.changes import snapshot
from forebay.config.load import load
from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import Reply
from tests.connectors.vendors import KINDS, simulate
from tests.harness.editing import edit, hang_up, reload
from tests.harness.receiver import assert_each_once, busiest, received, writes
from tests.harness.site import API_TOKEN, BEARER, one_hook
from tests.harness.waiting import eventually

NEW_TOKEN = "the-token-that-takes-over"


def times(instance, event):
    return Counter(each["integration"] for each in instance.events(event))


def other(api, name="other"):
    return f"""
        [integrations.{name}]
        type = "http"
        base_url = "{api.url}"
        [destinations.{name}]
        integration = "{name}"
    """


@pytest.mark.timed
async def test_reloads_under_load_refuse_nothing_double_nothing_and_keep_the_quota(site, stack):
    slow, untouched = [await stack.enter_async_context(HttpApi(latency=0.15)) for _ in range(2)]
    text = one_hook(slow, integration='rate = "40/s"', destination='path = "/v0"') + other(untouched)
    instance = await site.start(text.replace('["hook"]', '["hook", "other"]'))
    ids, connections, is_over = [], [], False

    async def connected(*_):
        connections.append(True)

    async def visitor():
        trace = aiohttp.TraceConfig()
        trace.on_connection_create_end.append(connected)
        async with aiohttp.ClientSession(trace_configs=[trace]) as http:
            while not is_over:
                async with http.post(f"{instance.url}/f/contact", data={"n": len(ids)}) as reply:
                    assert reply.status == 202
                    ids.append((await reply.json())["id"])
                await asyncio.sleep(0.1)

    await site.owner()
    visitors = asyncio.gather(*(visitor() for _ in range(4)))
    for version in range(3):
        await eventually(lambda version=version: len(received(slow, f"/v{version}")) > 15)
        await reload(instance, {f'"/v{version}"': f'"/v{version + 1}"'})
    is_over = True
    await visitors
    ids.append(await site.post({"n": "last"}))

    assert await site.settled() == {"delivered": 2 * len(ids)}
    assert_each_once(slow, ids)
    assert_each_once(untouched, ids)
    assert ids[-1] in received(slow, "/v3")
    assert busiest(slow.calls, 1) <= 40
    assert len(connections) == 4
    assert times(instance, "integration taken") == {"acme": 4, "other": 1}
    assert not (await site.status())["drift"]
    assert await instance.stop() == 0


async def test_tables_come_and_go_and_a_post_in_progress_ends_as_it_began(site, api):
    instance = await site.start(one_hook(api))
    url = URL(instance.url)
    reader, writer = await asyncio.open_connection(url.host, url.port)
    head = "POST /f/contact HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 8\r\n"
    writer.write(f"{head}Expect: 100-continue\r\n\r\n".encode())
    assert b" 100 " in await reader.readuntil(b"\r\n\r\n")

    added = f"""
        [limits]
        fields = 2
        [schedules.often]
        cron = "* * * * * *"
        form = "ticks"
        items = [{{ data = {{ tick = true }} }}]
        [forms.ticks]
        destinations = "other"
        public = false
        {other(api)}
        path = "/ticks"
    """
    changes = {"[forms.contact]": "[forms.quote]", API_TOKEN: NEW_TOKEN, "[server]": '[server]\nlog_level = "debug"'}
    await reload(instance, changes, added)
    writer.write(b'{"n": 1}')
    assert b" 202 " in await reader.readline()
    writer.close()

    quote = await site.post({"n": 2}, form="quote")
    await eventually(lambda: len(received(api, "/")) == 2 and received(api, "/ticks") and instance.events("attempt"))
    async with site.http.post(f"{site.url}/f/quote", data=dict.fromkeys("abc", "1")) as reply:
        assert "limits.fields" in await reply.text()
    for headers, status in ((BEARER, 401), ({"Authorization": f"Bearer {NEW_TOKEN}"}, 200)):
        async with site.http.get(f"{site.url}/v1/submissions/{quote}", headers=headers) as reply:
            assert reply.status == status

    await reload(instance, {added: ""})
    await eventually(lambda: times(instance, "integration released") == {"other": 1})
    async with site.http.post(f"{site.url}/f/contact", data={"n": 3}) as reply:
        assert reply.status == 404


@pytest.mark.slow
async def test_outboxes_alerts_and_users_follow(site, api, app, stack):
    pager = await stack.enter_async_context(HttpApi())
    await app.create_table()
    await app.insert(1, 2)
    instance = await site.start(one_hook(api))

    async def asking_as_support():
        headers = {"Authorization": f"Bearer {NEW_TOKEN}"}
        async with site.http.get(f"{instance.admin_url}/v1/admin/status", headers=headers) as reply:
            return reply.status

    assert await asking_as_support() == 401
    user = f'[users.support]\ntoken = "{NEW_TOKEN}"\nrole = "viewer"\n'
    alerts = f'[alerts]\nwebhook = "{pager.url}"\nhold = "1s"\n'
    await reload(instance, adding=f'{user}{alerts}[outboxes.app]\nurl = "{app.url}"\ntable = "forebay_outbox"')
    assert await asking_as_support() == 200
    await app.assert_delivered([1, 2])

    # The application still writes the form's old name.
    await reload(instance, {user: "", "[forms.contact]": '[forms.quote]\nprevious_names = "contact"'})
    assert await asking_as_support() == 401
    await app.insert(3)
    await app.assert_delivered([1, 2, 3])
    api.fault = lambda _: Reply(400)
    await site.post({"n": 4})
    await eventually(lambda: writes(pager))


async def test_reading_a_file_again_shows_no_change_in_any_type_of_integration(site, stack, api):
    vendors = [await simulate(stack, kind) for kind in KINDS]
    instance = site.prepare(one_hook(api) + "".join(each.tables() for each in vendors) + "[jobs.work]")
    first = snapshot(load(instance.config))
    assert snapshot(load(instance.config)) == first
    edit(instance, {vendors[0].api.api_key: "another key"})
    assert snapshot(load(instance.config)) != first


async def test_a_bad_file_changes_nothing_and_says_why(site, api):
    instance = await site.start(one_hook(api, destination='path = "/old"'))
    good = instance.config.read_text()
    for replacing, why in (
        ({"public = true": "pubilc = true"}, 'forms.contact: unknown key "pubilc"; did you mean "public"?'),
        ({"[forms.contact]": "[forms.contact"}, "config.toml"),
        ({'secret_key = "': 'secret_key = "x', '\nlisten = "127.0.0.1': '\nlisten = "localhost'}, None),
    ):
        edit(instance, replacing | {"/old": "/new"})
        answer = await hang_up(instance)
        assert (why or "a change of server.listen, security.secret_key needs a restart") in answer["error"]
        instance.config.write_text(good)

    lead = await site.post({"n": 1})
    await site.until(lambda report: "restart" in str([each["reload_refused"] for each in report["instances"]]))
    assert "needs a restart" in (await site.cli("status")).out
    await eventually(lambda: received(api, "/old") == {lead: 1})
    await reload(instance)
    await site.until(lambda report: not report["instances"][0]["reload_refused"])
    assert times(instance, "integration taken") == {"acme": 1}


async def test_a_hangup_during_start_up_is_a_reload(site, api):
    instance = site.prepare(one_hook(api))
    starting = asyncio.create_task(instance.start())

    def catches_hangups():
        status = Path(f"/proc/{instance.process.pid}/status").read_text() if instance.process.running else ""
        return "SigCgt" in status and int(status.partition("SigCgt:")[2].split()[0], 16) & 1

    await eventually(catches_hangups, every=0.001)
    os.kill(instance.process.pid, signal.SIGHUP)
    await starting
    await eventually(lambda: instance.events("reloaded"))


@pytest.mark.slow
async def test_running_jobs_outlast_every_kind_of_reload(site, api, workers, enqueue):
    instance = await site.start(one_hook(api))
    await reload(instance, adding='[jobs.work]\nrate = "50/s"')
    worker = await workers.start()
    await enqueue(3, until="gate")
    await workers.seen("start", 3)

    await reload(instance, adding=other(api))
    await site.owner("other")
    assert worker.log().count(": connected") == 1
    await reload(instance, {"50/s": "60/s"})
    await eventually(lambda: worker.log().count(": connected") == 2)
    await reload(instance, {API_TOKEN: NEW_TOKEN})
    await eventually(lambda: "FOREBAY_API_TOKEN" in worker.log())
    await reload(instance, {NEW_TOKEN: API_TOKEN})
    workers.open_gate()

    assert await site.settled() == {"delivered": 3}
    assert workers.numbers("start") == [0, 1, 2]
    assert not writes(api)
