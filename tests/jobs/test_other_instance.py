"""Workers and commands that reach an integration's owner from another process."""

import asyncio
import json
from types import SimpleNamespace

import aiohttp
import pytest

from forebay.rehearsal.simulator import Hang, json_reply
from tests.harness.proxy import Proxy
from tests.harness.receiver import busiest
from tests.harness.site import BEARER, one_hook
from tests.harness.waiting import eventually
from tests.jobs.test_faults import IMPATIENT, proxy_to, two_instances
from tests.jobs.test_protocol import take_one, welcomed
from tests.jobs.test_running import jobs_of

MB = 1 << 20
RESENT_IF_LOST = IMPATIENT + 'when_unclear = "resend"\nbackoff = "50ms"\n'


async def worker_by_hand(site, stack, instance):
    async def connect():
        try:
            return await site.http.ws_connect(f"{instance.url}/v1/jobs/work/worker", headers=BEARER, max_msg_size=0)
        except aiohttp.WSServerHandshakeError:
            return None

    socket = await eventually(connect)
    stack.push_async_callback(socket.close)
    await socket.send_json([{"type": "hello", "worker": "by-hand-1", "connection": 1, "runs": []}])
    return await welcomed(socket)


def since_connecting(worker):
    return worker.log().partition(": connected")[2]


def lost_workers(site):
    return [each for instance in site.instances for each in instance.events("worker lost")]


async def test_a_frame_of_16_mb_reaches_the_owner(site, stack, enqueue):
    _, other = await two_instances(site, "[jobs.work]")
    socket = await worker_by_hand(site, stack, other)
    await enqueue()
    finish = {"type": "finish", "run": (await take_one(socket))["run"], "outcome": "done", "padding": ""}
    finish["padding"] = "x" * (16 * MB - len(json.dumps([finish])))

    await socket.send_str(json.dumps([finish]))

    assert await site.settled() == {"delivered": 1}


@pytest.mark.slow
async def test_a_worker_that_stops_reading_is_sent_a_bounded_amount_and_delays_nobody(site, stack, workers, enqueue):
    _, other = await two_instances(site, '[jobs.work]\nvisibility = "5m"\n')
    socket, jobs = await worker_by_hand(site, stack, other), 400
    for first in range(0, jobs, 20):
        await enqueue(20, first=first, large="x" * 200_000)

    # Ask for every job, many times over, and read none of the 80 MB.
    for _ in range(150):
        await socket.send_json([{"type": "take", "count": jobs}])
        await asyncio.sleep(0.03)
    held = jobs_of(await site.status())["running"]
    assert 0 < held < jobs / 4
    await workers.start("app:tasks", url=other.url)
    await site.until(lambda report: report["destinations"]["work"]["delivered"] > jobs * 3 / 4, timeout=90)

    async def finish_what_was_sent():
        async for frame in socket:
            for job in (job for message in frame.json() for job in message.get("jobs", ())):
                by_hand.append(job["data"]["n"])
                await socket.send_json([{"type": "finish", "run": job["run"], "outcome": "done"}])

    by_hand = []
    reading = asyncio.create_task(finish_what_was_sent())
    assert await site.settled() == {"delivered": jobs}
    reading.cancel()
    assert by_hand and sorted(by_hand + workers.numbers("start")) == list(range(jobs))


@pytest.mark.slow
async def test_a_broker_restart_loses_and_repeats_no_job(site, workers, enqueue, rabbitmq):
    owner, other = await two_instances(site, RESENT_IF_LOST)
    distant = await workers.start("app:few", url=other.url)
    await enqueue(1, until="during")
    await enqueue(1, first=1, until="after")
    await workers.seen("start", 2)
    await workers.start("app:few", url=owner.url)
    await enqueue(1, first=2, until="during")
    await workers.seen("start", 3)

    await asyncio.to_thread(rabbitmq.kill)
    await eventually(lambda: "needs RabbitMQ to reach its owner" in since_connecting(distant))
    workers.open_gate("during")
    await site.until(lambda report: report["destinations"]["work"]["delivered"] == 1)  # by the owner's own worker
    await enqueue(20, first=3)
    await asyncio.sleep(4)  # longer than `visibility`
    await asyncio.to_thread(rabbitmq.start)
    await eventually(lambda: distant.log().count(": connected") > 1)
    workers.open_gate("after")

    assert await site.settled() == {"delivered": 23}
    assert workers.numbers("start") == list(range(23))
    assert not lost_workers(site)


@pytest.mark.slow
async def test_jobs_stay_with_a_worker_whose_instance_is_cut_off_from_the_broker(site, stack, workers, enqueue):
    """The owner's own connection works throughout, and the outage outlasts the job's `timeout`."""
    await site.start(RESENT_IF_LOST + 'timeout = "4s"')
    await site.owner("work")
    proxy = await stack.enter_async_context(Proxy(site.rabbitmq))
    other = await site.start(broker=f'url = "{proxy.url}"')
    distant = await workers.start("app:few", url=other.url)
    await enqueue(2, until="gate")
    await workers.seen("start", 2)

    proxy.silent = True
    workers.open_gate()
    await workers.start()  # it would take the two jobs if they were sent again
    await eventually(lambda: "cannot work" in since_connecting(distant))
    await asyncio.sleep(4)
    proxy.silent = False
    proxy.cut()

    assert await site.settled() == {"delivered": 2}
    assert workers.numbers("start") == [0, 1]
    assert not lost_workers(site)

    await enqueue(200, first=2, until="never")
    await eventually(lambda: len({each["pid"] for each in workers.events("start")[2:]}) > 1)
    distant.kill()
    await eventually(lambda: lost_workers(site))  # with the broker back, a dead worker is noticed again


@pytest.mark.slow
@pytest.mark.timed
async def test_jobs_that_are_delayed_on_their_way_to_a_worker_stay_within_the_rate(site, stack, workers, enqueue):
    proxy = await stack.enter_async_context(proxy_to(await site.start('[jobs.work]\nrate = "5/s"')))
    await workers.start(url=proxy.url)
    await enqueue(25)
    await workers.seen("start", 5)

    for _ in range(2):
        proxy.reply_delay_s, started = 0.7, len(workers.events("start"))
        await workers.seen("start", started + 2)
        proxy.reply_delay_s = 0
        await workers.seen("start", started + 7)

    await site.settled()
    assert busiest([SimpleNamespace(at=each["at"]) for each in workers.events("start")], 1) <= 5


async def test_a_single_instance_notices_a_dead_worker_without_the_broker(site, stack, workers, enqueue):
    proxy = await stack.enter_async_context(Proxy(site.rabbitmq))
    await site.start(IMPATIENT, broker=f'url = "{proxy.url}"')
    worker = await workers.start()
    [job] = await enqueue(until="gate")
    await workers.seen("start")

    proxy.refusing = True
    proxy.cut()
    worker.kill()

    assert (await site.outcome(job, "work"))["reason"] == "unclear"


@pytest.mark.slow
async def test_a_killed_owner_is_replaced_under_load(site, workers, enqueue):
    owner, other = await two_instances(site, RESENT_IF_LOST)
    await workers.start(url=other.url)
    await enqueue(2, until="gate")
    await enqueue(2000, first=2)
    await workers.seen("start", 200)

    owner.process.kill()
    assert await site.owner("work") is other
    workers.open_gate()

    assert await site.settled(120) == {"delivered": 2002}
    assert workers.numbers("start") == list(range(2002))


@pytest.mark.slow
async def test_a_schedules_request_follows_a_change_of_owner(site, api):
    owner = await site.start(one_hook(api))
    await site.owner()
    schedule = """
        [schedules.sync]
        form = "contact"
        cron = "0 0 1 1 *"
        source = { integration = "acme", url = "/search", body = { all = true }, items_field = "data" }
    """
    first, second = await site.start(one_hook(api) + schedule), await site.start()

    def searches():
        return [call for call in api.calls if call.route == "/search"]

    page = json_reply(200, {"data": [{"id": 1}, {"id": 2}], "padding": "x" * 900_000})
    api.fault = lambda call: None if call.route != "/search" else page if not owner.process.running else Hang()
    running = asyncio.create_task(site.cli("schedule", "run", "sync"))
    await eventually(searches)
    owner.process.kill()
    await running

    assert await site.settled() == {"delivered": 2}
    assert [(call.method, call.json()) for call in searches()] == [("POST", {"all": True})] * 2
    assert not first.events("schedule failed") + second.events("schedule failed")


async def connection_check(site, code):
    checks = (await site.cli("check", "--live", "--json", code=code)).json()["checks"]
    return next(each["ok"] for each in checks if each["name"] == "acme: connection")


async def test_commands_use_the_owner_and_still_work_without_the_broker(site, api, stack):
    proxy = await stack.enter_async_context(Proxy(site.rabbitmq))
    instance = await site.start(
        one_hook(api, destination='verify_path = "/leads/{{ key }}"'), broker=f'url = "{proxy.url}"'
    )
    await site.post_many(3)
    await site.settled()

    async def reconciled():
        return (await site.cli("reconcile", "--json")).json()["destinations"]["hook"]["checked"]

    assert await reconciled() == 3
    assert not instance.events("integration released")

    proxy.refusing = True
    proxy.cut()
    assert await reconciled() == 3
    assert await connection_check(site, code=1)  # only the broker's own check fails

    proxy.refusing = False
    await site.post_many(1)
    assert await site.settled() == {"delivered": 4}
    assert len((await site.status())["instances"]) == 1


@pytest.mark.slow
async def test_a_command_with_no_route_to_a_working_owner(site, api, stack):
    instance = await site.start(one_hook(api, destination='verify_path = "/leads/{{ key }}"'))
    await site.post_many(1)
    await site.settled()
    proxy = await stack.enter_async_context(Proxy(site.rabbitmq))
    proxy.refusing = True
    site.prepare(broker=f'url = "{proxy.url}"')

    # `reconcile` may take long, so it must not take the lease away from live leads.
    assert (
        "cannot reach the instance that owns acme: RabbitMQ is unavailable" in (await site.cli("reconcile", code=1)).out
    )
    assert not instance.events("integration released")
    assert await connection_check(site, code=1)
