"""Three workers and two instances, killed in a seeded order."""

import asyncio
import os
from collections import Counter
from random import Random, choice

import pytest

from scripts.servers import free_port
from tests.harness.site import one_hook
from tests.jobs.test_running import most_within

JOBS, RATE = 5000, 200


@pytest.mark.slow
@pytest.mark.timed
async def test_no_step_or_follow_up_happens_twice(site, api, stack, workers):
    chance = Random(os.environ.get("FAULT_SEED", "1"))
    await site.start(one_hook(api) + f'[jobs.work]\nrate = "{RATE}/s"\nvisibility = "8s"')
    await site.start()
    url = await load_balancer(stack, site.instances)
    running = [await workers.start(kind, url=url) for kind in ("app:threads", "app:tasks", "app:threads")]
    items = [{"data": {"n": n, "steps": ["delete"], "submit": [{"n": n}]}} for n in range(JOBS)]
    await site.batch(items, form="work")

    faults = chance.sample(["worker"] * 3 + ["kill"] * 2 + ["stop"], 6)
    for fault, after in zip(faults, sorted(chance.sample(range(JOBS - 500), 6)), strict=True):
        await workers.seen("start", after, timeout=60)
        if fault == "worker":
            running.pop(chance.randrange(3)).kill()
            running.append(await workers.start(url=url))
        else:
            owner = await site.owner("work")
            await asyncio.to_thread(getattr(owner.process, fault))
            await owner.start()

    await site.settled(120)
    jobs = (await site.status())["destinations"]["work"]
    print(f"{jobs['dead']} held")
    assert jobs["delivered"] + jobs["dead"] == JOBS
    assert jobs["dead"] <= 3 * (100 + RATE // 10)  # a dead worker's slots, and those claimed just ahead
    mails = [call.json()["data"]["n"] for call in api.calls]
    for numbers in (workers.numbers("start"), workers.numbers("step"), mails):
        assert max(Counter(numbers).values()) == 1
    assert len(workers.events("end")) >= jobs["delivered"]
    assert most_within([each["at"] for each in workers.events("start")], 0.9) <= RATE


async def load_balancer(stack, instances):
    async def pipe(reader, writer):
        try:
            while data := await reader.read(1 << 16):
                writer.write(data)
        finally:
            writer.close()

    async def serve(from_client, to_client):
        try:
            from_server, to_server = await asyncio.open_connection(*choice(addresses))
        except OSError:
            to_client.close()
        else:
            await asyncio.gather(pipe(from_client, to_server), pipe(from_server, to_client), return_exceptions=True)

    addresses, port = [("127.0.0.1", int(each.url.rpartition(":")[2])) for each in instances], free_port()
    stack.callback((await asyncio.start_server(serve, "127.0.0.1", port)).close)
    return f"http://127.0.0.1:{port}"
