"""The protocol page, spoken by a worker in another language and by hand."""

import pytest

from tests.harness.site import BEARER, one_hook
from tests.harness.waiting import eventually


@pytest.mark.system
async def test_a_node_worker_through_a_restart(site, api, workers, enqueue):
    instance = await site.start(one_hook(api) + '[jobs.work]\nbackoff = "50ms"')
    workers.launch("node", "--experimental-websocket", "worker.mjs", site.url)

    [failing] = await enqueue(fails=True)
    await enqueue(399, first=1)
    await workers.seen("start", 50)
    await instance.stop()
    await instance.start()

    assert await site.settled() == {"delivered": 800}
    assert workers.numbers("start") == [0, *range(400)]
    assert workers.numbers("step") == sorted(call.json()["data"]["n"] for call in api.calls) == list(range(400))
    assert "RangeError: not yet" in (await site.cli("show", failing, "--reveal")).out


async def connect(site, stack):
    await site.until(lambda report: report["integrations"].get("work", {}).get("jobs"))
    return await stack.enter_async_context(site.http.ws_connect(f"{site.url}/v1/jobs/work/worker", headers=BEARER))


async def greeted(site, stack, number=1, runs=()):
    socket = await connect(site, stack)
    await socket.send_json([{"type": "hello", "worker": "by-hand-1", "connection": number, "runs": list(runs)}])
    return socket


async def take_one(socket):
    async def take():
        await socket.send_json([{"type": "take", "count": 1}])
        while not (replies := [each for each in await socket.receive_json() if each["type"] == "jobs"]):
            pass
        return replies[0]["jobs"]

    return (await eventually(take))[0]


async def test_a_job_that_never_arrived_is_free_and_its_old_run_has_ended(site, stack, enqueue):
    await site.start("[jobs.work]")
    await enqueue()
    lost = await take_one(await welcomed(await greeted(site, stack)))

    again = await take_one(await welcomed(await greeted(site, stack, 3)))
    overtaken = await greeted(site, stack, 2)

    assert (again["key"], again["attempt"]) == (lost["key"], 1)
    assert (await overtaken.receive()).type.name == "CLOSE"
    for run, status in ((lost["run"], 409), (again["run"], 200), (again["key"] + ".1", 409), ("nonsense", 404)):
        async with site.http.get(f"{site.url}/v1/runs/{run}/steps", headers=BEARER) as reply:
            assert reply.status == status


async def welcomed(socket):
    assert await socket.receive_json() == [{"type": "welcome", "timeout": 900}]
    return socket


async def test_bad_input_gets_a_clear_error(site, stack, enqueue):
    await site.start("[jobs.work]")
    await enqueue()
    for frame in ("{", "{}", "[1]", '[{"type": "take", "count": 1}]', '[{"type": "hello", "worker": "x"}]'):
        socket = await connect(site, stack)
        await socket.send_str(frame)
        assert (await socket.receive_json())[0]["type"] == "error"

    run = (await take_one(await welcomed(await greeted(site, stack))))["run"]
    for path, body in (
        ("steps", "["),
        ("steps", '{"name": 1}'),
        ("steps", '{"name": "\\ud800"}'),
        ("submissions", '{"form": "nowhere", "key": "a", "data": {"a": 1}}'),
        ("submissions", '{"form": "work", "key": "a", "data": []}'),
    ):
        async with site.http.post(f"{site.url}/v1/runs/{run}/{path}", data=body, headers=BEARER) as reply:
            assert reply.status == 400
    for path in ("jobs/work/worker", f"runs/{run}/steps"):
        async with site.http.get(f"{site.url}/v1/{path}") as reply:
            assert reply.status == 401
