"""Workers, connections and instances that die, freeze or leave."""

import asyncio
import os
import signal
from types import SimpleNamespace

import pytest

from tests.harness.proxy import Proxy
from tests.harness.waiting import eventually
from tests.jobs.test_running import jobs_of

IMPATIENT = '[jobs.work]\nvisibility = "3s"\n'


def proxy_to(instance):
    return Proxy(SimpleNamespace(port=int(instance.url.rpartition(":")[2]), url=f"{instance.url}/"))


async def unclear(site, ids):
    return [n for n, each in enumerate(ids) if (await site.delivery(each, "work"))["reason"] == "unclear"]


async def two_instances(site, tables):
    """The owner, and the other."""
    owner = await site.start(tables)
    await site.owner("work")
    return owner, await site.start()


@pytest.mark.slow
@pytest.mark.parametrize("when_unclear", ["hold", "resend"])
async def test_a_dead_worker_leaves_only_started_jobs_unclear(site, workers, enqueue, when_unclear):
    await site.start(f'{IMPATIENT}when_unclear = "{when_unclear}"\nbackoff = "50ms"')
    doomed = await workers.start("app:few")
    # The quick ones make Forebay claim ahead.
    ids = await enqueue(200) + await enqueue(100, first=200, until="gate", steps=["one"])
    await workers.seen("step", 2)
    await workers.seen("got", 2)

    doomed.kill()
    started = sorted(set(workers.numbers("start")) - set(workers.numbers("end")))
    workers.open_gate()
    await workers.start()

    if when_unclear == "hold":
        assert await site.settled() == {"delivered": 298, "dead": 2}
        assert await unclear(site, ids) == started
    else:
        assert await site.settled() == {"delivered": 300}
    assert workers.numbers("start") == sorted([*range(300), *(started if when_unclear == "resend" else ())])
    assert workers.numbers("step") == list(range(200, 300))


async def test_a_frozen_worker_gets_no_job_and_lifts_its_hold_when_it_returns(site, workers, enqueue):
    await site.start(IMPATIENT)
    frozen = await workers.start()
    await enqueue(until="gate")
    await workers.seen("start")

    frozen.signal(signal.SIGSTOP)
    await enqueue(20, first=1)
    await workers.start("app:few")
    assert await site.settled() == {"delivered": 20, "dead": 1}

    workers.open_gate()
    frozen.signal(signal.SIGCONT)
    await site.until(lambda report: report["destinations"]["work"]["delivered"] == 21)
    assert workers.numbers("start") == list(range(21))


async def test_a_crashed_process_is_replaced(site, workers, enqueue):
    await site.start("[jobs.work]")
    await workers.start("app:tasks")

    items = [{"data": {"n": n, "do": "crash" if n == 5 else None}} for n in range(60)]
    ids = [each["id"] for each in (await site.batch(items, form="work"))["items"]]

    await site.settled(15)
    assert workers.numbers("start") == list(range(60))
    held, crashed_in = await unclear(site, ids), workers.events("start", 5)[0]["pid"]
    assert 5 in held
    assert all(workers.events("start", n)[0]["pid"] == crashed_in for n in held)


async def test_children_do_not_outlive_their_supervisor(site, workers, enqueue):
    await site.start("[jobs.work]")
    worker = await workers.start()
    await enqueue(until="gate")
    [started] = await workers.seen("start")

    worker.process.kill()

    await eventually(lambda: not is_alive(started["pid"]))


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.slow
async def test_a_connection_that_keeps_dropping_loses_nothing(site, stack, workers, enqueue):
    proxy = await stack.enter_async_context(proxy_to(await site.start("[jobs.work]")))
    await workers.start("app:few", url=proxy.url)
    await enqueue(1200, steps=["one"])

    for cut in range(1, 6):
        await workers.seen("start", 100 * cut)
        proxy.losing_replies = True  # so jobs, releases and replies about steps are lost on their way
        await asyncio.sleep(0.1)
        proxy.cut()
        proxy.losing_replies = False

    assert await site.settled() == {"delivered": 1200}
    assert workers.numbers("start") == workers.numbers("step") == list(range(1200))


@pytest.mark.slow
@pytest.mark.parametrize("how", ["stop", "kill"])
async def test_a_restart_of_the_daemon_loses_no_outcome(site, workers, enqueue, how):
    instance = await site.start("[jobs.work]")
    await workers.start()
    await enqueue(2, until="early")
    await enqueue(2, first=2, until="late")
    await workers.seen("start", 4)
    await enqueue(3000, first=4)
    await workers.seen("start", 300)

    if how == "stop":
        assert await instance.stop() == 0  # it did not wait for the four
    else:
        instance.process.kill()
    workers.open_gate("early")
    await instance.start()
    await site.until(lambda report: report["destinations"]["work"]["delivered"] == 3002)
    workers.open_gate("late")

    assert await site.settled() == {"delivered": 3004}
    assert workers.numbers("start") == list(range(3004))


async def test_a_worker_that_dies_with_the_daemon_leaves_its_jobs_unclear(site, workers, enqueue):
    instance = await site.start(IMPATIENT)
    worker = await workers.start("app:few")
    await enqueue(5, until="gate")
    await workers.seen("start", 2)

    await instance.stop()
    worker.kill()
    workers.open_gate()
    await instance.start()
    await workers.start()

    assert await site.settled() == {"delivered": 3, "dead": 2}
    assert workers.numbers("start") == list(range(5))


async def test_workers_reach_the_owner_through_another_instance(site, workers, enqueue):
    owner, other = await two_instances(site, "[jobs.work]\nconcurrency = 5")
    await workers.start(url=other.url)
    await workers.start("app:tasks", url=other.url)
    await enqueue(20, large="é" * 50_000, steps=["one"], permits=1)
    await site.settled()
    await enqueue(20, first=20, until="gate")
    await workers.seen("start", 25)

    assert await site.owner("work") is owner
    await owner.stop()
    await site.until(lambda report: jobs_of(report).get("connected") == 2 and jobs_of(report)["free_slots"] == 111)
    assert len(workers.events("start")) == 25  # the next owner counts the five that are running
    workers.open_gate()

    assert await site.settled() == {"delivered": 40}
    assert workers.numbers("start") == list(range(40))
    assert workers.events("start", 0)[0]["data"]["large"] == "é" * 50_000


@pytest.mark.slow
async def test_an_outage_of_the_database_is_not_held_against_workers(site, workers, enqueue, postgres):
    _, other = await two_instances(site, IMPATIENT)
    worker = await workers.start(url=other.url)
    await enqueue(2, until="gate")
    await workers.seen("start", 2)

    await asyncio.to_thread(postgres.stop)
    await eventually(lambda: "cannot work" in worker.log().partition(": connected")[2])  # the owner's lease has ended
    await asyncio.sleep(4)  # longer than `visibility`
    await asyncio.to_thread(postgres.start)
    await eventually(lambda: worker.log().count(": connected") == 2)
    workers.open_gate()

    assert await site.settled() == {"delivered": 2}
    assert not [each for instance in site.instances for each in instance.events("worker lost")]


@pytest.mark.slow
async def test_a_long_job_stays_claimed_even_if_it_blocks_its_process(site, api, workers, enqueue):
    await site.start(f"""
        [integrations.acme]
        type = "http"
        base_url = "{api.url}"
        timeout = "500ms"
        visibility = "3s"
        [jobs.work]
        integration = "acme"
        visibility = "3s"
    """)
    await workers.start()
    await enqueue(until="gate")
    [started] = await workers.seen("start")

    os.kill(started["pid"], signal.SIGSTOP)
    await asyncio.sleep(6)  # twice either `visibility`
    workers.open_gate()
    os.kill(started["pid"], signal.SIGCONT)

    assert await site.settled() == {"delivered": 1}
    assert await (await site.ledger()).shared.value("select array_agg(outcome) from attempt") == ["done"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "data", "ends_its_process"),
    [
        ("app:threads", {"do": "spin"}, False),
        ("app:threads", {"do": "block"}, True),
        ("app:threads", {"do": "hold the interpreter"}, True),
        ("app:tasks", {"until": "never"}, False),
        ("app:tasks", {"do": "spin"}, False),
        ("app:tasks", {"do": "block"}, True),
    ],
)
async def test_the_time_limit_stops_the_code(site, workers, enqueue, kind, data, ends_its_process):
    await site.start('[jobs.work]\ntimeout = "1s"')
    await workers.start(kind)

    [slow] = await enqueue(**data)
    assert (await site.outcome(slow, "work", 15))["reason"] == "unclear"
    spins = workers.events("spin")
    await enqueue(first=1)

    assert await site.settled() == {"dead": 1, "delivered": 1}
    assert "Timeout" in (await site.cli("show", slow)).out
    assert (workers.events("spin"), workers.numbers("end")) == (spins, [1])
    assert is_alive(workers.events("start")[0]["pid"]) != ends_its_process


async def test_sigterm_drains_a_worker(site, workers, enqueue):
    await site.start("[jobs.work]")
    worker = await workers.start("app:few")
    await enqueue(10, until="gate")
    await workers.seen("start", 2)

    worker.signal(signal.SIGTERM)
    await eventually(lambda: "finishing" in worker.log())
    workers.open_gate()

    assert await worker.exit_code() == 0
    report = (await site.status())["destinations"]["work"]
    assert (report["delivered"], report["dead"], len(workers.events("start"))) == (2, 0, 2)
    await workers.start()
    assert await site.settled() == {"delivered": 10}


async def test_a_second_signal_cuts_jobs_off_and_reports_them(site, workers, enqueue):
    await site.start('[jobs.work]\nvisibility = "1h"')
    worker = await workers.start()
    await enqueue(until="gate")
    await workers.seen("start")

    worker.signal(signal.SIGINT)
    await eventually(lambda: "finishing" in worker.log())
    worker.signal(signal.SIGINT)

    await worker.exit_code()
    assert await site.settled() == {"dead": 1}
