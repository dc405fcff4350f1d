import asyncio
import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.harness.site import API_TOKEN, FOREBAY
from tests.harness.waiting import eventually


class WorkerProcess:
    """A worker, in a process group of its own, and its children."""

    def __init__(self, command, log_file, variables, cwd):
        self._log_file = log_file
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | variables, cwd=cwd, start_new_session=True
            )

    def log(self):
        return self._log_file.read_text()

    def signal(self, number):
        """Signal every process, as a service manager may."""
        with suppress(psutil.NoSuchProcess):
            supervisor = psutil.Process(self.process.pid)
            for process in [supervisor, *supervisor.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
            self.process.wait()

    async def exit_code(self):
        return await asyncio.to_thread(self.process.wait, 30)


class Workers:
    def __init__(self, site, folder):
        self.folder = folder
        self.started = []
        self._site = site

    def launch(self, *command, token=API_TOKEN, cwd=Path(__file__).parents[1] / "jobs", variables=None):
        variables = {"FOREBAY_API_TOKEN": token, "FOLDER": str(self.folder)} | (variables or {})
        self.started.append(WorkerProcess(command, self.folder / f"worker{len(self.started)}.log", variables, cwd))
        return self.started[-1]

    async def start(self, target="app:threads", *arguments, url=None, **settings):
        worker = self.launch(FOREBAY, "work", target, "--url", url or self._site.url, *arguments, **settings)
        await eventually(lambda: ": connected" in worker.log())
        return worker

    def events(self, name, n=None):
        file = self.folder / "events"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [each for each in map(json.loads, lines) if each["event"] == name and n in (None, each["n"])]

    def numbers(self, name):
        return sorted(each["n"] for each in self.events(name))

    async def seen(self, name, count=1, n=None, timeout=30):
        return await eventually(lambda: len(events := self.events(name, n)) >= count and events, timeout)

    def open_gate(self, name="gate"):
        (self.folder / name).touch()


@pytest.fixture
def workers(site, tmp_path):
    workers = Workers(site, tmp_path)
    yield workers
    for each in workers.started:
        each.kill()
        print(f"--- a worker\n{each.log()[-3000:]}")


@pytest.fixture
def enqueue(site):
    async def enqueue(count=1, first=0, form="work", **data):
        """Jobs numbered from `first`. Returns their ids."""
        items = [{"data": {"n": n} | data} for n in range(first, first + count)]
        return [each["id"] for each in (await site.batch(items, form=form))["items"]]

    return enqueue
