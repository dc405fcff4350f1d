"""RabbitMQ fails in every way. Intake never notices, and delivery resumes unaided."""

import asyncio
import json

import aio_pika
import pytest
import trustme

from forebay.rehearsal.simulator import Reply
from scripts.servers import RabbitCluster, RabbitMQ
from tests.harness.load import SteadyLoad
from tests.harness.receiver import assert_each_once, script
from tests.harness.scene import assert_accounted_for, more_calls, two_hooks
from tests.harness.site import one_hook
from tests.harness.waiting import eventually


async def started(stack, server):
    await asyncio.to_thread(server.__enter__)
    stack.push_async_callback(asyncio.to_thread, server.__exit__)
    return server


@pytest.mark.parametrize(
    ("backlog", "wiped"),
    [(100, False), pytest.param(300, False, marks=pytest.mark.slow), pytest.param(300, True, marks=pytest.mark.slow)],
)
async def test_the_broker_is_killed(site, api, backlog, wiped):
    instance = await site.start(two_hooks(api))
    leaver = await site.start()
    ids = await site.post_many(backlog)

    async with SteadyLoad(site, per_second=15) as load:
        load.avoid = leaver
        await more_calls(api, 50)
        site.rabbitmq.kill()
        await load.more(30)
        async with site.http.get(f"{instance.url}/readyz") as reply:
            assert reply.status == 200
        assert await leaver.stop() == 0
        if wiped:
            site.rabbitmq.wipe()
        await asyncio.to_thread(site.rabbitmq.start)
        await more_calls(api, 50)

    await assert_accounted_for(site, api, ids + load.ids)
    assert set(load.replies) == {202}
    assert not wiped or instance.events("lost messages requeued")


@pytest.mark.slow
@pytest.mark.parametrize("harm", ["purge", "delete"])
async def test_queues_lose_their_messages(site, api, harm):
    instance = await site.start(two_hooks(api, 'rate = "200/s"'))
    await site.cli("pause", "acme")
    ids = await site.post_many(150)
    await site.management.wait_for_depth("plain.live", 150)
    await getattr(site.management, harm)("plain.live")
    await site.cli("resume", "acme")

    async with SteadyLoad(site, per_second=20) as load:
        await more_calls(api, 50)
        await getattr(site.management, harm)("checked.live")
        await eventually(lambda: instance.events("lost messages requeued"))

    await assert_accounted_for(site, api, ids + load.ids)
    assert set(load.replies) == {202}


@pytest.mark.slow
async def test_a_deleted_delay_queue_loses_no_retry(site, api):
    api.fault = script(Reply(503, {"Retry-After": "5"}))
    await site.start(one_hook(api))
    submission = await site.post({"n": "1"})
    await site.management.wait_for_depth("delay.5s", 1)

    await site.management.delete("delay.5s")

    await site.outcome(submission)
    assert_each_once(api, [submission])


@pytest.mark.slow
async def test_a_backlog_that_merely_waits_is_not_published_again(site, api):
    instance = await site.start(one_hook(api, integration='rate = "10/s"\ntimeout = "1s"'))
    ids = await site.post_many(130)

    await site.settled()

    assert not instance.events("lost messages requeued")
    assert await (await site.ledger()).shared.value("select max(generation) from delivery") == 2
    assert_each_once(api, ids)


@pytest.mark.slow
async def test_a_disk_alarm(site, api, stack):
    leaver = await site.start(two_hooks(api, 'rate = "40/s"'))
    ids = await site.post_many(200)
    await site.management.wait_for_queues(["plain.live"])
    stack.push_async_callback(asyncio.to_thread, site.rabbitmq.ctl, "set_disk_free_limit", "50MB")

    async with SteadyLoad(site, per_second=10) as load:
        await asyncio.to_thread(site.rabbitmq.ctl, "set_disk_free_limit", "100000GB")
        await more_calls(api, 100)  # what was queued still flows
        await eventually(lambda: leaver.events("publishing failed"))
        await site.start()
        load.avoid = leaver
        assert await asyncio.wait_for(leaver.stop(), 20) == 0
        await load.more(20)
        await asyncio.to_thread(site.rabbitmq.ctl, "set_disk_free_limit", "50MB")

    await assert_accounted_for(site, api, ids + load.ids)
    assert set(load.replies) == {202}


@pytest.mark.slow
@pytest.mark.timeout(300)
async def test_one_node_of_three_is_killed(site, api, stack, tmp_path):
    cluster = await started(stack, RabbitCluster(tmp_path / "cluster"))
    urls = json.dumps([node.url for node in cluster.nodes])
    instance = await site.start(two_hooks(api), broker=f"url = {urls}")

    async with SteadyLoad(site, per_second=20) as load:
        await more_calls(api, 100)
        cluster.nodes[0].kill()  # the one that it is connected to, which leads every queue
        await eventually(lambda: len(instance.events("broker connected")) >= 6)
        await more_calls(api, 200)

    await assert_accounted_for(site, api, load.ids)
    assert set(load.replies) == {202}
    assert await instance.stop() == 0


@pytest.mark.slow
async def test_a_retry_after_longer_than_the_consumer_timeout(site, api, stack, tmp_path):
    settings = {"consumer_timeout": "5000", "channel_tick_interval": "500"}
    rabbitmq = await started(stack, RabbitMQ(tmp_path / "impatient", settings=settings))
    # A consumer that does sit on its message shows that the timeout is in force.
    connection = await stack.enter_async_context(await aio_pika.connect(rabbitmq.url))
    channel = await connection.channel()
    queue = await channel.declare_queue("control", durable=True, arguments={"x-queue-type": "quorum"})
    await channel.default_exchange.publish(aio_pika.Message(b""), "control")
    await queue.consume(asyncio.Queue().put)

    api.fault = script(Reply(429, {"Retry-After": "15"}))
    instance = await site.start(two_hooks(api, 'rate = "5/s"'), broker=f'url = "{rabbitmq.url}"')
    ids = [await site.post({"n": "first"})]
    await site.until(lambda status: status["integrations"]["acme"]["cooldown_s"])
    ids += await site.post_many(3)

    await assert_accounted_for(site, api, ids)
    refused, *others = api.calls
    assert all(call.at - refused.at >= 15 for call in others if call.at - refused.at > 0.5)
    assert channel.is_closed
    assert (tmp_path / "impatient" / "rabbitmq.log").read_text().count("precondition_failed") == 1
    assert len(instance.events("broker connected")) == 3


async def test_tls_to_both_servers(site, api, tls):
    secure = {
        "database": f'url = "{site.postgres.url}"\nca_file = "{tls.ca}"',
        "broker": f'url = "{site.rabbitmq.tls_url}"\nca_file = "{tls.ca}"',
    }
    await site.start(one_hook(api), **secure)
    assert (await site.outcome(await site.post({"n": "1"})))["state"] == "delivered"
    encrypted = (
        "select bool_and(ssl) from pg_stat_ssl join pg_stat_activity using (pid) where application_name = 'forebay'"
    )
    assert await (await site.ledger()).shared.value(encrypted)


async def test_a_server_with_an_unknown_certificate_is_not_trusted(site, api, tmp_path):
    instance = await site.start(one_hook(api), broker=f'url = "{site.rabbitmq.tls_url}"')
    [away, *_] = await eventually(lambda: instance.events("broker unavailable"))
    assert "CERTIFICATE_VERIFY_FAILED" in away["error"]

    trustme.CA().cert_pem.write_to_path(tmp_path / "stranger.pem")
    site.prepare(database=f'url = "{site.postgres.url}"\nca_file = "{tmp_path}/stranger.pem"')
    assert "CERTIFICATE_VERIFY_FAILED" in (await site.cli("serve", code=1)).err
