"""A job that is written as the second release's manual says. Both that release's worker and the present one run it."""

import json
import os
import time
from pathlib import Path

from forebay import Job, Reject, Worker

FOLDER = Path(os.environ["FOLDER"])

worker = Worker()


def note(event, job):
    with (FOLDER / "events").open("a") as file:
        file.write(json.dumps({"event": event, "n": int(job.data["n"])}) + "\n")
    return f"{event} {job.data['n']}"


@worker.job("invoice")
def invoice(job: Job):
    receipt = job.step("charge", lambda: note("charge", job))
    follow_up = job.submit("receipts", {"receipt": receipt})
    if job.data.get("needs_approval") and not (FOLDER / "approved").exists():
        raise Reject("not approved")
    while job.data.get("is_long") and not (FOLDER / "gate").exists():
        time.sleep(0.05)
    job.step("book", lambda: note("book", job))
    return {"receipt": receipt, "follow_up": follow_up}
