"""Forebay, with every setting at its default."""

import os
import sys

from forebay import Job, Worker
from forebay.client import Client, Item
from scripts.bench.peers.jobs import chunks, note_run

tasks, threads, typed = Worker(), Worker(), Worker()


@tasks.job("empty")
async def in_a_task(job: Job) -> None:
    note_run(job.data["n"])


@threads.job("empty")
def in_a_thread(job: Job) -> None:
    note_run(job.data["n"])


@typed.task(name="empty")
async def with_types(n: int) -> None:
    note_run(n)


if __name__ == "__main__":
    client = Client(os.environ["FOREBAY_URL"], os.environ["FOREBAY_API_TOKEN"])
    for chunk in chunks():
        if sys.argv[2] == "typed":
            with_types.enqueue_many((n,) for n in chunk)
        else:
            client.send("empty", (Item({"n": n}) for n in chunk))
