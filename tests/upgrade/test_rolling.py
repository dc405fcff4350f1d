"""Upgrades of a running deployment. Two releases never share a schema, and no post is refused."""

import asyncio
import os
import signal
import subprocess
import time

import pytest

from tests.harness.database_faults import connected
from tests.harness.load import SteadyLoad
from tests.harness.receiver import assert_each_once, received
from tests.harness.scene import stored_ids
from tests.harness.site import BEARER, one_hook
from tests.harness.waiting import eventually
from tests.upgrade import release
from tests.upgrade.release import LATEST, RELEASES

NEWER = "a newer release of Forebay has upgraded this schema"
SPOOLING = "ready, but the database is unavailable: posts are spooled\n"


async def readiness(site, instance):
    async with site.http.get(f"{instance.url}/readyz") as reply:
        return reply.status, await reply.text()


async def schema_version(site):
    async with connected(site) as connection:
        return await connection.fetchval("select max(version) from migration")


@pytest.mark.slow
@pytest.mark.parametrize("released", RELEASES, ids=str)
async def test_two_instances_are_upgraded_one_at_a_time_under_load(site, api, programs, released):
    api.latency = 0.05
    first, second = [await release.start(site, programs[released], one_hook(api)) for _ in range(2)]

    async def replace(old):
        load.avoid = old  # as a load balancer does when /readyz says that the instance is draining
        await load.more(5)
        assert await old.stop() == 0
        load.avoid = new = site.prepare()
        await new.start()
        load.avoid = None
        return new

    async with SteadyLoad(site, per_second=40) as load:
        await api.wait_until(lambda: len(api.calls) > 40)
        new = await replace(first)
        await load.more(120)
        assert await schema_version(site) == int(released.schema)
        waiting = "ready, but the upgrade is waiting for older instances to stop: posts are spooled\n"
        assert await readiness(site, new) == (200, waiting)
        [event] = new.events("waiting for older instances to stop")
        assert [f"-{second.process.pid}-" in each for each in event["instances"]] == [True]
        async with site.http.get(f"{new.url}/v1/submissions/{load.ids[0]}", headers=BEARER) as reply:
            assert reply.status == 503, "the new release runs no statement on the old schema"
        if released is LATEST:  # it drains the spool, so nothing waits for the second instance's upgrade
            posted = set(load.ids)
            await api.wait_until(lambda: posted <= received(api).keys())

        await replace(second)
        await eventually(lambda: new.events("no longer spooling posts"))
        await load.more(40)

    await stored_ids(site, load.ids)
    assert await site.settled() == {"delivered": len(load.ids)}
    assert_each_once(api, load.ids)
    assert (set(load.replies), load.repeats) == ({202}, 0)
    assert sum(len(each.events("schema migrated")) for each in site.instances) >= 1

    restarted = await asyncio.to_thread(
        subprocess.run,
        [programs[released], "serve", "--config", first.config],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert restarted.returncode != 0 and NEWER in restarted.stderr


@pytest.mark.slow
async def test_an_older_instance_that_was_frozen_during_the_upgrade_only_spools(site, api, programs):
    site.expects_errors = True  # the old instance's background tasks fail on the new schema
    old = await release.start(site, programs[LATEST], one_hook(api, integration='headers = { X-Instance = "${WHO}" }'))
    ids = [await site.post({"n": "before"})]
    await site.outcome(ids[0])

    os.kill(old.process.pid, signal.SIGSTOP)
    new = await site.start()
    await eventually(lambda: new.events("schema migrated"))
    os.kill(old.process.pid, signal.SIGCONT)

    async def is_spooling():  # its connections to RabbitMQ have timed out, and come back first
        has_reconnected = sum(each["link"] == "spooling" for each in old.events("broker connected")) > 1
        return has_reconnected and await readiness(site, old) == (200, SPOOLING)

    await eventually(is_spooling)
    assert site.url == old.url
    ids += await site.post_many(20)

    await api.wait_until(lambda: len(api.calls) >= len(ids))
    assert await site.settled() == {"delivered": len(ids)}
    assert_each_once(api, ids)
    assert {call.headers["X-Instance"] for call in api.calls[1:]} == {new.name}
    assert await readiness(site, old) == (200, SPOOLING)
    assert '"level": "error"' not in new.log()


@pytest.mark.slow
async def test_a_backlog_of_old_messages_delays_no_delivery_for_long(site, api, programs):
    old = await release.start(site, programs[LATEST], one_hook(api, integration='rate = "5/s"'))
    await asyncio.to_thread(old.process.cli, "pause", "acme")
    await site.post_many(10_000)
    assert await old.stop() == 0

    new = await site.start()
    await eventually(lambda: new.events("schema migrated"))
    await site.cli("resume", "acme")
    began = time.monotonic()
    await api.wait_until(lambda: api.calls)
    print(f"\nthe first call came after {time.monotonic() - began:.1f} s")

    assert time.monotonic() - began < 20
    assert len(new.events("dropping messages in an unknown format")) == 1
    assert not new.events("lost messages requeued")


async def test_a_newer_schema_is_refused_and_left_alone(site, api):
    instance = await site.start(one_hook(api))
    assert await instance.stop() == 0
    async with connected(site) as connection:
        await connection.execute("insert into migration values (999)")

    for ran in await asyncio.gather(site.cli("serve", code=2), site.cli("pause", "acme", code=2)):
        assert f"{NEWER} to version 999" in ran.err


@pytest.mark.slow
async def test_a_wrong_secret_key_is_reported_while_the_older_instance_still_runs(site, api, programs):
    await release.start(site, programs[LATEST], one_hook(api))
    site.prepare(secret_key="another secret key, which is long enough")

    assert "security.secret_key is not the key" in (await site.cli("serve", code=2)).err
