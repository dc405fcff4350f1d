"""Typed tasks, with a real daemon and a real worker."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import asyncpg
import psycopg
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from forebay import JobCancelled, JobFailed, JobNotFound, Worker
from forebay.client import Refused, outbox
from tests.harness.tools import ROOT
from tests.harness.waiting import eventually
from tests.worker.shapes import LINE, ORDER
from tests.worker.typed_app import crash_once, crawl, listen, record, refuse, total

TOKEN = "the-token-of-the-worker-role"
WORKER_USER = f'[users.worker]\nrole = "worker"\ntoken = "{TOKEN}"\n'


@pytest.fixture
def start_worker(site, workers, monkeypatch):
    monkeypatch.setenv("FOREBAY_API_TOKEN", TOKEN)
    return lambda: workers.start("tests.worker.typed_app:worker", cwd=ROOT, token=TOKEN)


@pytest.mark.slow
async def test_results_failures_progress_and_cancelling(site, workers, start_worker, monkeypatch):
    await site.start(WORKER_USER)
    monkeypatch.setenv("FOREBAY_URL", site.url)

    run = await total.aenqueue("acme", ORDER)  # no table declares the job, and no worker has started
    never = await record.using(run_at=datetime.now(UTC) + timedelta(hours=1)).aenqueue(9)
    assert (await run.astate(), await run.aprogress()) == ("pending", None)
    with pytest.raises(TimeoutError, match="total is still pending"):
        await run.aresult(timeout=0.05)
    worker = await start_worker()

    assert await run.aresult(timeout=30) == replace(LINE, price=2 * LINE.price) == total.handle(run.id).result()
    assert (never.cancel(), never.state(), run.cancel()) == (True, "cancelled", False)
    await workers.seen("record", 3)

    with pytest.raises(JobFailed, match=r"refuse is dead \(rejected\): .*Reject: no such customer") as raised:
        await refuse.enqueue("no such customer").aresult(timeout=30)
    assert "raise Reject(why)" in raised.value.traceback

    for task, last in ((crawl, (100_000, 100_000, None)), (listen, (0, None, "listening"))):
        running = task.enqueue()
        await eventually(lambda running=running, last=last: running.progress() == last)
        assert (running.state(), await running.acancel()) == ("sending", True)
        with pytest.raises(JobCancelled):
            await running.aresult(timeout=30)
    assert workers.numbers("stopped") == ["crawl", "listen"]

    assert await crash_once.enqueue().aresult(timeout=30) == 2

    assert (workers.numbers("find"), workers.numbers("record")) == (["acme"], [1, 2, 3])
    assert "refuse raised Reject" in worker.log()
    assert "no such customer" not in worker.log()
    with pytest.raises(JobNotFound):
        record.handle(run.id).state()


async def test_keys_and_refusals(site, start_worker, monkeypatch):
    await site.start(WORKER_USER)
    monkeypatch.setenv("FOREBAY_URL", site.url)
    always, pending = record.using(key="a"), record.using(key="b", unique="pending")

    first, waiting = always.enqueue(1), pending.enqueue(2)
    assert (always.enqueue(1).id, pending.enqueue(3).id) == (first.id, waiting.id)
    with pytest.raises(Refused, match=r"1 of 2 calls were refused, and the others are stored\. Call 1: "):
        record.enqueue_many([(4,), always.prepare(5)])
    with pytest.raises(Refused, match="rate"):
        Worker().task(name="slow", rate="fast")(lambda: None).enqueue()
    await start_worker()

    assert await waiting.aresult(timeout=30) == 2
    assert await pending.enqueue(6).aresult(timeout=30) == 6
    assert await site.settled() == {"delivered": 4}
    with pytest.raises(JobNotFound):
        await record.handle(str(uuid4())).aresult()


async def test_a_job_is_enqueued_if_and_only_if_the_transaction_commits(app, site, workers, start_worker, monkeypatch):
    url, committed = app.url.replace("postgresql:", "postgresql+psycopg:"), []
    with psycopg.connect(app.url) as connection:
        outbox.create_table(connection)
    await app.start_forebay(settings=WORKER_USER)
    monkeypatch.setenv("FOREBAY_URL", site.url)
    await start_worker()

    engine, async_engine = sqlalchemy.create_engine(url), create_async_engine(url.replace("psycopg", "asyncpg"))
    for n, connection in enumerate([psycopg.connect(app.url), Session(engine), engine.connect()]):
        with connection:
            record.using(connection=connection).enqueue(-1)
            connection.rollback()
            committed.append(record.using(connection=connection).enqueue(n))
            assert committed[-1].state() == "pending"
            connection.commit()
    for n, connection in enumerate([await psycopg.AsyncConnection.connect(app.url), AsyncSession(async_engine)], 3):
        async with connection:
            with pytest.raises(TypeError, match="such as aenqueue"):
                record.using(connection=connection).enqueue(-1)
            await record.using(connection=connection).aenqueue(-1)
            await connection.rollback()
            committed.append(await record.using(connection=connection).aenqueue(n))
            await connection.commit()
    async with app.database.transaction():
        committed += await record.using(connection=app.database).aenqueue_many((n,) for n in range(5, 50))
        failing = await refuse.using(connection=app.database, key="k").aenqueue("it's 100% :odd \0")
        later = await record.using(connection=app.database, delay=3600).aenqueue(-1)
    with pytest.raises(TypeError, match="not Engine"):
        record.using(connection=engine).enqueue(-1)
    async with asyncpg.create_pool(app.url, min_size=0) as pool:
        with pytest.raises(TypeError, match="not Pool"):
            await record.using(connection=pool).aenqueue(-1)
    engine.dispose()
    await async_engine.dispose()

    assert await later.acancel()
    assert await asyncio.gather(*(each.aresult(timeout=30) for each in committed)) == list(range(50))
    with pytest.raises(JobFailed, match="it's 100% :odd \0"):
        await failing.aresult(timeout=30)
    assert (workers.numbers("record"), await app.rows()) == (list(range(50)), 0)
