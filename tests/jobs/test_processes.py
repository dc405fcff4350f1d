"""The processes of `forebay work`: the programs that jobs start, restarts, and the limits on a child's life."""

import os
import pty
import signal
import subprocess
from collections import Counter

import psutil
import pytest

from tests.harness.site import API_TOKEN, FOREBAY, forebay
from tests.harness.waiting import eventually
from tests.jobs.test_faults import is_alive

VERSIONED = """
import os, time
from app import FOLDER, is_held, note
from forebay import Worker

worker, kept = Worker(), []

@worker.job("{name}")
def work(job):
    note("start", job, version={version})
    kept.append(b"x" * job.data.get("leak", 0))
    while is_held(job):
        time.sleep(0.02)
"""


@pytest.fixture
def code(tmp_path):
    """An application that a test can edit."""

    class Code:
        folder = tmp_path / "code"
        settings = {"cwd": folder, "variables": {"PYTHONPATH": os.path.dirname(__file__)}}  # noqa: RUF012

        def write(self, version, name="work"):
            self.folder.mkdir(exist_ok=True)
            (self.folder / "versioned.py").write_text(VERSIONED.format(version=version, name=name))

    Code().write(1)
    return Code()


async def program_of(workers, n):
    file = workers.folder / f"pid{n}"
    return int(await eventually(lambda: file.exists() and file.read_text()))


async def test_programs_stop_with_their_job_and_otherwise_behave_as_usual(site, workers, enqueue):
    await site.start('[jobs.work]\ntimeout = "3s"\n[jobs.awaiting]\ntimeout = "3s"')
    worker = await workers.start("programs_app:worker")

    await enqueue(first=0, do="run", until="never")
    await enqueue(first=1, do="run", until="never", limit=600)
    await enqueue(first=2, do="join", until="never")
    await enqueue(first=3, form="awaiting", until="never")
    programs = [await program_of(workers, n) for n in range(4)]
    assert await site.settled() == {"dead": 4}
    assert not any(map(is_alive, programs))
    assert not workers.events("end")

    await enqueue(first=4, do="helpers")
    assert await site.settled() == {"dead": 4, "delivered": 1}
    [results] = workers.events("results")
    assert (results["codes"], results["absolute"]) == ([0, *[-signal.SIGTERM] * 5], [1, 2])
    assert results["pid"] == workers.events("start", 0)[0]["pid"], "stopping a program must not end the process"

    await enqueue(first=5, do="print")
    await site.settled()
    assert "about to crash" in worker.log()


async def test_a_timeout_spares_the_programs_of_other_jobs_and_so_does_ctrl_c(site, workers, enqueue):
    await site.start('[jobs.work]\n[jobs.awaiting]\ntimeout = "1s"')
    worker = await workers.start("programs_app:worker")
    await enqueue(do="run", until="gate")
    program = await program_of(workers, 0)
    [slow] = await enqueue(first=1, form="awaiting", until="never")
    await site.outcome(slow, "awaiting")

    worker.press_ctrl_c()
    await eventually(lambda: "finishing" in worker.log())
    assert is_alive(program)
    workers.open_gate()

    assert await worker.exit_code() == 0
    assert await site.settled() == {"delivered": 1, "dead": 1}
    assert workers.numbers("start") == workers.numbers("end") == [0]


async def test_no_program_outlives_a_job_that_is_cut_off(site, workers, enqueue):
    await site.start("[jobs.work]\n[jobs.awaiting]")
    worker = await workers.start("programs_app:worker")

    for n, victim in enumerate(["child", "supervisor"]):
        await enqueue(first=n, do="run", until="never")
        program = await program_of(workers, n)
        os.kill(workers.events("start", n)[0]["pid"] if victim == "child" else worker.process.pid, signal.SIGKILL)
        await eventually(lambda program=program: not is_alive(program))


async def test_sighup_loads_the_new_code_while_running_jobs_finish(site, workers, enqueue, code):
    await site.start("[jobs.work]\n[jobs.added]")
    worker = await workers.start("versioned", **code.settings)
    await enqueue(until="gate")
    [old] = await workers.seen("start")
    await enqueue(300, first=1)

    code.write(22)
    worker.signal(signal.SIGHUP)
    await eventually(lambda: "restarting" in worker.log())
    await enqueue(first=301)
    assert (await workers.seen("start", n=301))[0]["version"] == 22
    assert is_alive(old["pid"])
    workers.open_gate()
    assert await site.settled() == {"delivered": 302}
    assert workers.numbers("start") == list(range(302))
    await eventually(lambda: not is_alive(old["pid"]))

    code.write("a syntax error")
    worker.signal(signal.SIGHUP)
    await eventually(lambda: "SyntaxError" in worker.log())
    code.write(333, name="added")
    await enqueue(first=302, form="added")
    assert (await workers.seen("start", n=302))[0]["version"] == 333
    await site.until(lambda report: report["integrations"]["work"]["jobs"]["work"]["connected"] == 0)


async def test_reload_follows_edits_and_waits_for_a_mistake_to_be_fixed(site, workers, enqueue, code):
    await site.start("[jobs.work]")
    code.write("a syntax error")
    worker = workers.launch(FOREBAY, "work", "versioned", "--url", site.url, "--reload", **code.settings)
    await eventually(lambda: "waiting for a file to change" in worker.log())

    for version in (1, 2):
        code.write(version)
        await eventually(lambda version=version: worker.log().count(": connected") == version)
        await enqueue(first=version)
        assert (await workers.seen("start", n=version))[0]["version"] == version

    assert "versioned.py has changed" in worker.log()
    assert await site.settled() == {"delivered": 2}


async def test_a_process_is_replaced_after_max_jobs_or_above_max_memory(site, workers, enqueue, code):
    await site.start("[jobs.work]")
    worker = await workers.start("versioned", "--max-jobs", "5", "--max-memory", "150MB", **code.settings)

    await enqueue(leak=200 << 20)
    [leaked] = await workers.seen("start")
    await eventually(lambda: not is_alive(leaked["pid"]))
    await enqueue(15, first=1, until="gate")
    await workers.seen("start", 11)
    assert len(psutil.Process(worker.process.pid).children()) == 2
    workers.open_gate()

    assert await site.settled() == {"delivered": 16}
    assert workers.numbers("start") == list(range(16))
    assert sorted(Counter(each["pid"] for each in workers.events("start")).values()) == [1, 5, 5, 5]
    assert "ended with code" not in worker.log()


async def test_closing_its_terminal_drains_a_worker(site, stack, workers, enqueue):
    await site.start("[jobs.work]")
    terminal, inside = pty.openpty()
    worker = subprocess.Popen(
        ["setsid", "--ctty", FOREBAY, "work", "app:threads", "--url", site.url],
        stdin=inside,
        stdout=inside,
        stderr=inside,
        cwd=os.path.dirname(__file__),
        env=os.environ | {"FOREBAY_API_TOKEN": API_TOKEN, "FOLDER": str(workers.folder)},
    )
    stack.callback(worker.kill)
    os.close(inside)
    await enqueue(until="gate")
    await workers.seen("start")

    os.close(terminal)
    workers.open_gate()

    await eventually(lambda: worker.poll() is not None)
    assert await site.settled() == {"delivered": 1}


async def test_the_url_and_the_token_may_be_arguments_of_the_worker(site, workers, enqueue, code):
    await site.start("[jobs.work]")
    for arguments, complaint in ((["--url", site.url], "set FOREBAY_API_TOKEN"), (["--url", "http://a:b"], "--url")):
        token = "" if complaint != "--url" else API_TOKEN
        worker = workers.launch(FOREBAY, "work", "versioned", *arguments, token=token, **code.settings)
        assert (await worker.exit_code(), complaint in worker.log()) == (2, True)

    source = code.folder / "versioned.py"
    source.write_text(source.read_text().replace("Worker()", f"Worker(url={site.url!r}, token={API_TOKEN!r})"))
    workers.launch(FOREBAY, "work", "versioned", token="", **code.settings)
    await enqueue()
    assert await site.settled() == {"delivered": 1}


async def test_a_size_needs_its_unit():
    ran = await forebay("work", "app:threads", "--max-memory", "512")
    assert (ran.code, "--max-memory" in ran.err, "a size with its unit" in ran.err) == (2, True, True)
