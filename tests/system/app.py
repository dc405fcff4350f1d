"""The worker's application: one job with a step, a follow-up and a result. Each effect is a call to a receiver."""

import json
import os
import time
from http.client import HTTPConnection

from forebay import Job, Reject, Retry, Worker

worker = Worker()


def call(path, body):
    connection = HTTPConnection("127.0.0.1", int(os.environ["RECEIVER_PORT"]))
    try:
        connection.request("POST", path, json.dumps(body))
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


@worker.job("job")
def run(job: Job):
    body = job.data | {"key": job.key, "started_at": time.monotonic(), "amount": 1500}
    body["result"] = next(((each["json"] or {}).get("result") for each in job.results.values()), None)
    job.step("step", lambda: call("/job/step", body)[0])
    job.submit("receipt", {"n": job.data["n"]})
    status, reply = call("/job", body)
    if status == 422:
        raise Reject("the receiver rejected it")
    if status != 200:
        raise Retry(after=0.5, cool_down=status == 429)
    return json.loads(reply)
