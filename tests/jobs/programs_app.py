"""An application whose jobs start other processes."""

import asyncio
import multiprocessing
import os
import subprocess
import time

from app import FOLDER, note

from forebay import Job, Worker

worker = Worker()
fork = multiprocessing.get_context("fork")


def shell_line(job):
    """A shell whose own child records its pid, and then waits for the gate."""
    child = f"echo $$ > {FOLDER}/pid{job.data['n']}; until [ -e {FOLDER}/{job.data['until']} ]; do sleep 0.05; done"
    return f"sh -c '{child}'; true"


@worker.job("work")
def work(job: Job):
    note("start", job)
    match job.data["do"]:
        case "run":
            subprocess.run(shell_line(job), shell=True, check=True, capture_output=True, timeout=job.data.get("limit"))
        case "join":
            (helper := fork.Process(target=os.system, args=[shell_line(job)])).start()
            helper.join()
        case "helpers":
            codes = []
            for seconds in (0, *[600] * 5):
                (helper := fork.Process(target=time.sleep, args=[seconds])).start()
                if seconds:
                    helper.terminate()
                helper.join()
                codes.append(helper.exitcode)
            with fork.Pool(2) as pool:
                pool.apply_async(time.sleep, [600])
                note("results", job, codes=codes, absolute=pool.map(abs, [-1, -2]))
        case "print":
            print("about to crash")
            os._exit(3)
    note("end", job)


@worker.job("awaiting")
async def awaiting(job: Job):
    await (await asyncio.create_subprocess_shell(shell_line(job))).wait()
    note("end", job)
