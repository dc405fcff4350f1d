"""A job that submits follow-ups before and after it waits at a gate."""

import os
import time
from pathlib import Path

from forebay import Worker

FOLDER = Path(os.environ["FOLDER"])

worker = Worker()


@worker.job("work")
def work(job):
    for data in job.data["before"]:
        job.submit("contact", data)
    (FOLDER / f"waiting-{job.id}").touch()
    while not (FOLDER / "gate").exists():
        time.sleep(0.02)
    for data in job.data["after"]:
        job.submit("contact", data)
