"""Typed tasks, which the tests enqueue and their workers run. Each effect is a line in the file `events`."""

import asyncio
import json
import os
import time
from decimal import Decimal
from pathlib import Path

from forebay import Reject, Worker, current_job
from tests.worker.shapes import Line, Order

worker = Worker()


def note(event, n):
    with open(Path(os.environ["FOLDER"]) / "events", "a") as events:
        events.write(json.dumps({"event": event, "n": n}) + "\n")
    return n


@worker.task(rate="1000/s", partition_by="tenant", backoff=0.1, max_attempts=2)
def total(tenant: str, order: Order) -> Line:
    """Fails once after its step and its follow-ups."""
    job = current_job()
    dearest = job.step("find", lambda: note("find", tenant) and max(order.lines, key=lambda line: line.price))
    record.using(delay=0.01).enqueue_many([(1,), (2,)])
    assert record.enqueue(3).result(timeout=30) == 3
    if job.attempt == 1:
        raise ConnectionError
    return Line(dearest.sku, dearest.price * Decimal(2), dearest.colour)


@worker.task
async def record(n: int) -> int:
    return note("record", n)


@worker.task
def refuse(why: str) -> None:
    raise Reject(why)


@worker.task
def crawl() -> None:
    try:
        for n in range(100_000):
            current_job().progress(n + 1, 100_000)
        while True:
            time.sleep(0.02)
    finally:
        note("stopped", "crawl")


@worker.task
async def listen() -> None:
    current_job().progress(0, message="listening")
    try:
        await asyncio.sleep(600)
    finally:
        note("stopped", "listen")


@worker.task(idempotent=True, backoff=0.1)
def crash_once() -> int:
    if current_job().attempt == 1:
        os._exit(3)
    return current_job().attempt
