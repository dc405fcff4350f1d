"""`forebay work`: keeps the child processes running, and keeps a connection to Forebay for each job."""

import asyncio
import os
import signal
import sys
import time
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from forebay.client.connections import Connections
from forebay.model.clock import backoff
from forebay.model.errors import ConfigError, ForebayError
from forebay.worker.children import Child, Lifetime
from forebay.worker.runner import Application
from forebay.worker.session import Session
from forebay.worker.sources import Sources

_TICK_S = 0.1
_MAX_RESTART_DELAY_S = 30
_REPORT_TIMEOUT_S = 60  # how long a stopping worker keeps trying to report outcomes while Forebay is unavailable


class Supervisor:
    def __init__(
        self, target: str, url: str | None, processes: int, lifetime: Lifetime, sources: Sources | None
    ) -> None:
        """`url` overrides the application's own. A change to any of `sources` restarts the children."""
        self._target = target
        self._url = url
        self._processes = processes
        self._lifetime = lifetime
        self._sources = sources
        self._children: dict[Child, asyncio.Task[int]] = {}
        self._sessions: dict[Session, asyncio.Task[None]] = {}  # includes those that are draining after a restart
        self._current: dict[str, Session] = {}  # job name -> the session that takes new jobs
        self._next_restart = asyncio.Event()
        self._has_loaded = self._was_welcomed = False
        self._had_terminal = sys.stderr.isatty()
        self._signals = 0

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._signalled)
        loop.add_signal_handler(signal.SIGHUP, self._hung_up)
        keepers = [asyncio.create_task(self._keep_a_child()) for _ in range(self._processes)]
        keepers += [asyncio.create_task(self._follow(self._sources))] if self._sources else []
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
        while self._sessions or not self._signals:
            await asyncio.sleep(_TICK_S)
            now, runs = time.monotonic(), [run for session in self._sessions for run in session.runs.values()]
            for task in (*keepers, *self._sessions.values()):
                if task.done():
                    task.result()
            self._require_a_welcome()
            self._open_sessions()
            self._sessions = {session: task for session, task in self._sessions.items() if not task.done()}
            for child in self._children:
                child.enforce_limits(now)
            self._changed()
            if not self._signals or any(run.child for run in runs):
                last_busy_at = now
            elif now - last_busy_at > (_REPORT_TIMEOUT_S if runs and self._signals == 1 else 1):
                if runs:
                    raise ForebayError(f"stopped before Forebay had recorded {len(runs)} outcomes")
                return

    def _require_a_welcome(self) -> None:
        """Stop a new worker if Forebay refuses all of its jobs. A worker that has worked before keeps trying."""
        self._was_welcomed |= any(each.was_welcomed for each in self._sessions)
        refusals = {each.refusal or "" for each in self._sessions}
        if refusals and all(refusals) and not self._was_welcomed:
            raise ConfigError("; ".join(sorted(refusals)))

    async def _keep_a_child(self) -> None:
        failed_loads, renewed = 0, None
        while not self._signals:
            child, restart = Child(self._target, self._lifetime, self._changed), self._next_restart
            task = self._children[child] = asyncio.create_task(self._run_child(child))
            await child.is_retired.wait()
            if restart.is_set() or self._signals:
                failed_loads = 0
            elif child.reached_limit:
                # The next child starts while this child finishes its jobs. No more than those two may run at once.
                if renewed:
                    await asyncio.wait([renewed])
                renewed = task
            elif not child.application and self._sources:
                await asyncio.wait([task])
                _say(f"cannot load {self._target}; waiting for a file to change")
                await restart.wait()
            elif not self._has_loaded:
                await task
                raise ConfigError(f"cannot load {self._target}")
            else:
                failed_loads = 0 if child.application else failed_loads + 1
                with suppress(TimeoutError):
                    await asyncio.wait_for(restart.wait(), backoff(failed_loads + 1, _TICK_S, _MAX_RESTART_DELAY_S))

    async def _run_child(self, child: Child) -> int:
        try:
            exit_code = await child.run()
        except OSError as error:
            _say(f"cannot start a process: {error.strerror}")
            return 1
        finally:
            child.is_retired.set()
            del self._children[child]
        if child.application and not child.was_dismissed and not self._signals:
            _say(f"a process ended with code {exit_code}; another takes its place")
        return exit_code

    async def _follow(self, sources: Sources) -> None:
        async for path in sources.changes():
            self._restart(f"{path} has changed")

    def _open_sessions(self) -> None:
        for child in self._children:
            if child.application and not child.is_retired.is_set() and not self._signals:
                for name in child.application.slots.keys() - self._current.keys():
                    self._open_session(name, child.application)

    def _open_session(self, name: str, application: Application) -> None:
        if not application.token:
            raise ConfigError("set FOREBAY_API_TOKEN to the token of a user whose role is `worker`")
        http = Connections(_parse(self._url or application.url or ""))
        session = Session(name, application.settings[name], http, application.token, self._children, _say)
        self._current[name], self._sessions[session] = session, asyncio.create_task(session.run())
        self._sessions[session].add_done_callback(lambda _: http.close())

    def _changed(self) -> None:
        self._has_loaded |= any(child.application for child in self._children)
        for session in self._sessions:
            session.changed.set()

    def _restart(self, reason: str) -> None:
        """Replace every child and every session, since the new code may declare other jobs. Running jobs finish."""
        if self._signals:
            return
        _say(f"restarting, because {reason}; the jobs that have started will finish")
        self._next_restart.set()
        self._next_restart = asyncio.Event()
        for child in self._children:
            child.is_retired.set()
        self._drain_sessions()

    def _drain_sessions(self) -> None:
        while self._current:
            self._current.popitem()[1].drain()

    def _hung_up(self) -> None:
        if not self._had_terminal or os.isatty(sys.stderr.fileno()):
            self._restart("SIGHUP was received")
        elif not self._signals:  # the terminal was closed
            self._signalled()

    def _signalled(self) -> None:
        self._signals += 1
        if self._signals == 1:
            _say("finishing the jobs that have started; a second signal cuts them off")
            self._drain_sessions()
        else:
            for child in self._children:
                child.kill()


def _parse(url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url.rstrip("/"))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:  # `port` also checks the number
            return parts
    raise ConfigError("--url or FOREBAY_URL must be an address such as https://forms.example.com")


def _say(text: str) -> None:
    with suppress(OSError):  # the terminal may have been closed
        print(f"forebay work: {text}", file=sys.stderr, flush=True)
