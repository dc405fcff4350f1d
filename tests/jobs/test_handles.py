"""What an application can do with a task: enqueue it once, follow it, read its result and cancel it."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from forebay.client import AsyncClient, Client, Refused
from forebay.client.tasks import NewTask
from tests.harness.site import API_TOKEN, BEARER
from tests.harness.waiting import eventually
from tests.jobs.by_hand import HandWorker

pytestmark = pytest.mark.asyncio(loop_scope="module")

VIEWER, READER, LIMITED = "the-token-of-a-viewer", "the-token-of-a-reader", "the-token-of-a-limited-program"
TABLES = f"""
[forms.contact]
destinations = ["echo"]
public = true
[jobs.echo]
[users.viewer]
role = "viewer"
token = "{VIEWER}"
[users.reader]
role = "reader"
token = "{READER}"
[users.limited]
role = "submitter"
forms = ["own"]
token = "{LIMITED}"
"""


@pytest.fixture
def client(front):
    return AsyncClient(front.site.url, API_TOKEN)


async def until(client, task_id, holds):
    async def look():
        return holds(task := await client.task(task_id)) and task

    return await eventually(look)


async def test_job_data_is_not_a_form_and_a_result_is_kept(front, client):
    site, rows = front.site, {"rows": [{"id": n, "sku": "a", "count": 1} for n in range(400)]}
    odd = {"_id": 7, "_next": "x", "_gotcha": "y", "_charset_": "", "tags[]": 1, "tags": 2}
    async with HandWorker(site, "echo") as worker:
        for data in (odd, odd, {}, rows):
            sent = await client.submit("echo", data)
            await worker.finish(job := await worker.take(), result=job["data"])
            task = await client.task(sent.id, wait_s=10)
            assert (task.state, task.data, task.result) == ("delivered", data, data)
        assert '"sku"' in (await site.cli("show", sent.id, "--reveal")).out

        lead = await site.post({"email": "ana@example.com"})
        await worker.finish(await worker.take(), result="private")
    assert await client.task(lead) is None  # a lead that a job handles is not the application's task
    assert await client.cancel(lead) is None
    assert (await AsyncClient(site.url, READER).task(sent.id)).result == rows
    assert (await site.cli("audit", "--json")).json()[0]["actor"] == "reader"
    for refused in (AsyncClient(site.url, VIEWER).task(sent.id), AsyncClient(site.url, READER).cancel(sent.id)):
        with pytest.raises(Refused, match="403"):
            await refused


async def test_progress_failures_and_the_result_reach_a_waiting_handle(front, client):
    async with HandWorker(front.site, "long", {"backoff": "10ms", "max_attempts": 3}) as worker:
        [sent] = await client.enqueue("long", [NewTask({"email": "bo@example.com"})])
        waiting = asyncio.create_task(asyncio.to_thread(Client(front.site.url, API_TOKEN).task, sent.id, wait_s=30))
        exception = {"class": "app.Gone", "message": "no such canary"}
        await worker.finish(await worker.take(), "failed", error="Gone", traceback="line 1", exception=exception)

        job = await worker.take()
        for done in (1, 2):
            await worker.send("progress", run=job["run"], progress={"done": done, "of": "canary"})
        running = await until(client, sent.id, lambda task: task.progress == {"done": 2, "of": "canary"})
        assert (running.state, waiting.done()) == ("sending", False)
        assert (await client.task(sent.id, wait_s=0.1)).state == "sending"
        await worker.finish(job, result=[1.5, "canary"])

    task = await asyncio.wait_for(waiting, 5)
    assert (task.state, task.result, task.job) == ("delivered", [1.5, "canary"], "long")
    assert [(each.outcome, each.error, each.exception) for each in task.attempts] == [
        ("failed", "Gone", exception),
        ("done", None, None),
    ]
    assert task.enqueued_at <= task.attempts[1].ended_at <= task.finished_at
    assert b"canary" not in await asyncio.to_thread(front.site.dump)

    await front.site.cli("erase", "bo@example.com")
    erased = await client.task(sent.id)
    assert not erased or (erased.data, erased.result, erased.progress, erased.attempts[0].exception) == (None,) * 4


async def test_a_task_that_is_erased_while_it_runs_keeps_no_progress_or_result(front, client):
    database = (await front.site.ledger()).shared
    async with HandWorker(front.site, "erased", {}) as worker:
        [sent] = await client.enqueue("erased", [NewTask({"account": 7})])
        job = await worker.take()
        await worker.send("progress", run=job["run"], progress="before")
        await until(client, sent.id, lambda task: task.progress)
        erasing = asyncio.create_task(front.site.cli("erase", "--id", sent.id))
        await until(client, sent.id, lambda task: task.data is None)
        await worker.send("progress", run=job["run"], progress="after")
        await worker.finish(job, result="private")
        await erasing

    async def is_forgotten():
        return not await database.value(
            "select result is not null or exists (select from step where key = d.key) "
            "from delivery d where submission_id = $1",
            sent.id,
        )

    await until(client, sent.id, lambda task: task.has_ended)
    await eventually(is_forgotten)
    task = await client.task(sent.id)
    assert (task.data, task.result, task.progress) == (None, None, None)


async def test_a_token_that_is_limited_to_one_job_reaches_no_other_jobs_tasks(front, client):
    limited = AsyncClient(front.site.url, LIMITED)
    [own] = await limited.enqueue("own", [NewTask({})], settings={})
    [other] = await client.enqueue("other", [NewTask({})], settings={})

    assert (await limited.task(other.id), await limited.cancel(other.id)) == (None, None)
    for name in ("other", "new"):
        with pytest.raises(Refused, match="403"):
            await limited.enqueue(name, [NewTask({})], settings={})
    assert (await client.task(other.id)).state == "pending"
    assert (await limited.cancel(own.id)).state == (await client.cancel(other.id)).state == "cancelled"


@pytest.mark.slow
async def test_a_cancelled_task_keeps_its_place_until_its_code_has_stopped(front, client):
    settings = {"order_by": "{{ data.account }}", "idempotent": True, "visibility": "3s"}
    async with HandWorker(front.site, "ordered", settings) as worker:
        tasks = [NewTask({"account": "a", "n": n}) for n in range(5)]
        stopped, waiting, finished, deaf, last = (each.id for each in await client.enqueue("ordered", tasks))

        async def cancel_running(task_id):
            job = await worker.take()
            assert job["id"] == task_id
            asked = await client.cancel(task_id)
            assert (asked.state, asked.reason) == ("sending", "cancelling")
            await eventually(lambda: {"type": "cancel", "run": job["run"]} in worker.messages)
            return job

        assert (await client.cancel(waiting)).state == "cancelled"
        job = await cancel_running(stopped)
        assert (await front.site.delivery(finished, "ordered"))["waiting_for"]
        await worker.finish(job, "unclear")  # an idempotent job would otherwise run again
        await worker.finish(await cancel_running(finished), result="too late")
        await cancel_running(deaf)  # a worker that ignores `cancel` gets a `release`
        await worker.finish(await worker.take())

    states = [(await client.cancel(each)).state for each in (stopped, waiting, finished, deaf, last)]
    assert states == ["cancelled", "cancelled", "delivered", "cancelled", "delivered"]


async def test_keys(front, client):
    async def enqueue(*tasks):
        return await client.enqueue("keyed", tasks, settings={})

    first = NewTask({"n": 1}, key="acme", unique="pending")
    racing = [NewTask({"n": n}, key="acme", unique="pending") for n in range(20)]
    [sent] = await enqueue(first)
    twins = [*await enqueue(*racing), *(each for [each] in await asyncio.gather(*map(enqueue, racing)))]
    assert {(each.status, each.id) for each in twins} == {("duplicate", sent.id)}

    async with HandWorker(front.site, "keyed") as worker:
        await worker.finish(await worker.take(), "rejected")
        again = [each for [each] in await asyncio.gather(*map(enqueue, racing))]
        assert sorted(each.status for each in again) == ["duplicate"] * 19 + ["received"]
        assert len({sent.id, *(each.id for each in again)}) == 2
        await worker.finish(await worker.take())
    assert await enqueue(first) == [("duplicate", sent.id, None, None)]  # a retry whose first reply was lost
    assert (await client.cancel(sent.id)).state == "dead"

    later = NewTask({"n": 1}, key="once", lane="bulk", run_at=datetime.now(UTC) + timedelta(days=1))
    plain = NewTask({})
    results = await enqueue(later, NewTask({"n": 1}, key="once"), NewTask({"n": 2}, key="once"), plain, plain)
    assert [each.status for each in results] == ["received", "duplicate", "rejected", "received", "duplicate"]
    stored = await client.task(results[0].id)
    assert (stored.lane, abs(stored.run_at - later.run_at) < timedelta(seconds=5)) == ("bulk", True)
    assert (await client.task(plain.id)).id == results[3].id


async def test_a_job_enqueues_a_task_once_and_declares_its_job(front, client):
    async with HandWorker(front.site, "parent", {"backoff": "10ms"}) as worker:
        await client.enqueue("parent", [NewTask({})])
        ids = []
        for outcome in ("failed", "done"):
            job = await worker.take()
            task = {"settings": {}, "key": "k", "unique": "pending", "lane": "bulk"}
            body, url = {"form": "child", "key": "#0", "data": {}, "task": task}, f"/v1/runs/{job['run']}/submissions"
            async with front.site.http.post(front.site.url + url, json=body, headers=BEARER) as reply:
                ids.append((await reply.json())["id"])
            async with front.site.http.post(
                front.site.url + url, json=body | {"form": "contact"}, headers=BEARER
            ) as reply:
                assert reply.status == 422
            assert (await client.cancel(ids[-1])).lane == "bulk"  # this frees the key
            await worker.finish(job, outcome)

    assert ids[0] == ids[1]


async def test_bad_requests_get_clear_errors(front):
    async def post(body, **headers):
        async with front.site.http.post(
            f"{front.site.url}/v1/jobs/echo/tasks", data=body, headers=BEARER | headers
        ) as reply:
            return reply.status, await reply.json()

    for body in ("", "[]", "{}", '{"tasks": 1}', '{"tasks": [', '{"tasks": [], "more": 1}', '{"tasks": []} x'):
        assert (await post(body))[0] == 400, body
    assert (await post('{"tasks": []}', **{"Forebay-Settings": "{"}))[0] == 422
    options = (
        '"id": 1',
        '"lane": "retry"',
        '"lane": []',
        '"unique": "pending"',
        '"unique": 1',
        '"key": []',
        '"run_at": 1',
    )
    tasks = [
        "1",
        "{}",
        '{"data": {"a": "\\ud800"}}',
        '{"data": {}, "x": 1}',
        *(f'{{"data": {{}}, {each}}}' for each in options),
    ]
    status, reply = await post(f'{{"tasks": [{",".join(tasks)}]}}')
    assert (status, [each["status"] for each in reply["tasks"]]) == (202, ["rejected"] * len(tasks))
    for path, status in (("nonsense", 404), (f"{NewTask({}).id}?wait=nan", 400)):
        async with front.site.http.get(f"{front.site.url}/v1/tasks/{path}", headers=BEARER) as reply:
            assert reply.status == status
