"""`forebay work`: keeps the child processes running, and keeps a connection to Forebay for each job."""

import asyncio
import signal
import sys
import time

import aiohttp

from forebay.model.errors import ConfigError, ForebayError
from forebay.worker.children import Child
from forebay.worker.session import Session

_TICK_S = 0.1
_MAX_RESTART_DELAY_S = 30
_REPORT_TIMEOUT_S = 60  # how long a stopping worker keeps trying to report outcomes while Forebay is unavailable


class Supervisor:
    def __init__(self, target: str, url: str, token: str, processes: int) -> None:
        self._target = target
        self._url = url.rstrip("/")
        self._token = token
        self._processes = processes
        self._children: dict[Child, asyncio.Task[int]] = {}
        self._sessions: dict[Session, asyncio.Task[None]] = {}
        self._signals = 0

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._signalled)
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as self._http:
            keepers = [asyncio.create_task(self._keep_a_child()) for _ in range(self._processes)]
            try:
                await self._watch(keepers)
            finally:
                tasks = [*keepers, *self._sessions.values(), *self._children.values()]
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    async def _watch(self, keepers: list[asyncio.Task[None]]) -> None:
        """Enforces time limits. Returns after a signal, once the running jobs have finished and been reported."""
        last_busy_at = time.monotonic()
        while not (self._signals and all(task.done() for task in self._sessions.values())):
            await asyncio.sleep(_TICK_S)
            now, runs = time.monotonic(), [run for session in self._sessions for run in session.runs.values()]
            for task in (*keepers, *self._sessions.values()):
                if task.done():
                    task.result()
            for child in self._children:
                child.enforce_limits(now)
            self._changed()
            if self._sessions and all(each.refusal and not each.was_welcomed for each in self._sessions):
                raise ConfigError("; ".join(sorted({each.refusal or "" for each in self._sessions})))
            if not self._signals or any(run.child for run in runs):
                last_busy_at = now
            elif now - last_busy_at > (_REPORT_TIMEOUT_S if runs and self._signals == 1 else 1):
                if runs:
                    raise ForebayError(f"stopped before Forebay had recorded {len(runs)} outcomes")
                return

    async def _keep_a_child(self) -> None:
        gap_s = _TICK_S
        while not self._signals:
            child = Child(self._target, self._changed)
            task = self._children[child] = asyncio.create_task(self._run_child(child))
            await child.is_retired.wait()
            if not child.slots and not self._sessions and not self._signals:
                await task
                raise ConfigError(f"cannot load {self._target}")
            gap_s = _TICK_S if child.slots else min(2 * gap_s, _MAX_RESTART_DELAY_S)
            await asyncio.sleep(gap_s)

    async def _run_child(self, child: Child) -> int:
        try:
            exit_code = await child.run()
        except OSError as error:
            _say(f"cannot start a process: {error.strerror}")
            return 1
        finally:
            child.is_retired.set()
            del self._children[child]
        if child.slots and not self._signals:
            _say(f"a process ended with code {exit_code}; another takes its place")
        return exit_code

    def _changed(self) -> None:
        names = {name for child in self._children for name in child.slots}
        for name in () if self._signals else names - {session.name for session in self._sessions}:
            session = Session(name, self._url, self._http, self._children, _say)
            self._sessions[session] = asyncio.create_task(session.run())
        for session in self._sessions:
            session.changed.set()

    def _signalled(self) -> None:
        self._signals += 1
        if self._signals == 1:
            _say("finishing the jobs that have started; a second signal cuts them off")
            for session in self._sessions:
                session.drain()
        else:
            for child in self._children:
                child.kill()


def _say(text: str) -> None:
    print(f"forebay work: {text}", file=sys.stderr, flush=True)
