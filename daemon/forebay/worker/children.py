"""The supervisor's view of a child process, and of the runs in that process."""

import asyncio
import math
import mmap
import os
import pickle
import signal
import socket
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import psutil

from forebay.worker.runner import LENGTH_BYTES, Application, packed

# Supervisor and child share one byte of memory for each run, which the child sets just before it calls the handler.
# If the child dies, the byte shows whether the run had started.
_MAX_STARTED_FLAGS = 1 << 20
_STOP_GRACE_S = 1  # time for a stopped handler to run its `finally` blocks
_EXIT_TIMEOUT_S = 5
_MAX_FREEZE_S = 10


class Reporter(Protocol):
    name: str

    def ended(self, run: "Run", outcome: dict[str, Any]) -> None: ...
    def ask(self, run: "Run", kind: str, content: dict[str, Any]) -> asyncio.Future[Any]: ...


@dataclass(slots=True, eq=False)
class Run:
    id: str
    session: Reporter
    deadline: float
    child: "Child | None" = None  # the process that is running it, until the run ends
    flag_index: int = 0  # the index of the run's "started" byte in the shared memory
    stopped_at: float | None = None
    requests: set[asyncio.Future[Any]] = field(default_factory=set)
    report: str | None = None  # the `finish` message, once the run has ended

    def stop(self) -> None:
        if self.child and self.stopped_at is None:
            self.stopped_at = time.monotonic()
            self.child.send(("stop", self.id))


class Lifetime(NamedTuple):
    """A child process is replaced when it reaches either of these limits."""

    jobs: int | None = None
    memory_bytes: int | None = None


class Child:
    def __init__(self, target: str, lifetime: Lifetime, changed: Callable[[], None]) -> None:
        self.application: Application | None = None  # None until the child has imported the application
        self.is_retired = asyncio.Event()  # set when the child takes no more jobs and must be replaced
        self.reached_limit = False  # whether its `Lifetime` made the child retire
        self.was_dismissed = False  # whether the child was asked to exit, as opposed to crashing or being killed
        self._target = target
        self._lifetime = lifetime
        self._changed = changed
        self._runs: dict[str, Run] = {}
        self._jobs_taken = 0
        self._busy = Counter[str]()
        self._spare_flags: list[int] = []
        self._frozen_since: float | None = None
        self._dismissal = asyncio.Event()
        self._process: asyncio.subprocess.Process | None = None

    def free(self, name: str) -> int:
        if not self.application or self.is_retired.is_set() or self._frozen_since is not None:
            return 0
        jobs_left = (self._lifetime.jobs or math.inf) - self._jobs_taken
        return int(min(self.application.slots.get(name, 0) - self._busy[name], jobs_left))

    async def run(self) -> int:
        """Start the child process, wait for it to exit, and return its exit code. Cancelling this ends the process."""
        ours, theirs = socket.socketpair()
        reader, self._writer = await asyncio.open_connection(sock=ours)
        with theirs, tempfile.TemporaryFile() as flags:
            flags.truncate(_MAX_STARTED_FLAGS)
            self._started = mmap.mmap(flags.fileno(), 0)
            shared = (theirs.fileno(), flags.fileno())
            code = "from forebay.worker.runner import main; main()"
            # In a session of its own, the child and the programs that its jobs run do not receive a terminal's Ctrl-C.
            process = self._process = await asyncio.create_subprocess_exec(
                sys.executable,
                "-P",
                "-c",
                code,
                self._target,
                *map(str, shared),
                pass_fds=shared,
                start_new_session=True,
            )
        reading, dismissal = asyncio.create_task(self._read(reader)), asyncio.create_task(self._dismissal.wait())
        try:
            await asyncio.wait([asyncio.create_task(process.wait()), dismissal], return_when=asyncio.FIRST_COMPLETED)
            # Wait only briefly for the last messages, since a process that the handler forked may keep the socket open.
            await asyncio.wait([reading, dismissal], timeout=0.2, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.is_retired.set()
            self.was_dismissed = process.returncode is None
            reading.cancel()
            dismissal.cancel()
            self._writer.close()  # this asks the child to exit
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _EXIT_TIMEOUT_S)
            self.kill()
            exit_code = await process.wait()
            for run in list(self._runs.values()):
                died = {"outcome": "unclear", "error": "ProcessDied" if run.stopped_at is None else "Stopped"}
                self._ended(run.id, died if self._started[run.flag_index] else {"outcome": "unstarted"})
            self._changed()
        return exit_code

    def start(self, name: str, runs: list[tuple[Run, dict[str, Any]]]) -> None:
        for run, _ in runs:
            run.child, run.flag_index = self, self._spare_flags.pop() if self._spare_flags else len(self._runs)
            self._started[run.flag_index] = 0
            self._runs[run.id] = run
        self._busy[name] += len(runs)
        self._jobs_taken += len(runs)
        self.send(("start", name, [(offer, run.flag_index) for run, offer in runs]))
        if self._jobs_taken == self._lifetime.jobs:
            self._retire_at_limit()

    def send(self, message: tuple[Any, ...]) -> None:
        if not self._writer.is_closing():
            self._writer.write(packed([message]))

    def kill(self) -> None:
        """Kill the child, and the programs that it has started.

        If the child has already exited with no job unfinished, the programs that it left running on purpose are spared.
        """
        if self._process and (self._process.returncode is None or self._runs):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def enforce_limits(self, now: float) -> None:
        """Stop the runs that are past their time limit, kill a child that stays frozen, and dismiss a retired child.

        A thread that is stuck outside Python can be ended only by killing its process. So a child with a stuck run
        takes no more jobs, and is killed once its other runs have finished.
        """
        stuck = 0
        for run in self._runs.values():
            if run.stopped_at is None:
                if now > run.deadline:
                    run.stop()
            elif now - run.stopped_at > _STOP_GRACE_S:
                self.send(("stop", run.id))
                stuck += now - run.stopped_at > 1.5 * _STOP_GRACE_S
        if stuck:
            self.is_retired.set()
        self._frozen_since = (self._frozen_since or now) if self._is_frozen() else None
        if (stuck and stuck == len(self._runs)) or now - (self._frozen_since or now) > _MAX_FREEZE_S:
            self.kill()
        elif self.is_retired.is_set() and not self._runs:
            self._dismissal.set()
        elif self._has_outgrown_its_memory():
            self._retire_at_limit()

    def _retire_at_limit(self) -> None:
        if not self.is_retired.is_set():
            self.reached_limit = True
            self.is_retired.set()

    def _has_outgrown_its_memory(self) -> bool:
        # A child may always run one job, so that a limit below the application's own size causes no endless restarts.
        if self._process and self._lifetime.memory_bytes and self._jobs_taken:
            with suppress(psutil.Error):
                return bool(psutil.Process(self._process.pid).memory_info().rss > self._lifetime.memory_bytes)
        return False

    def _is_frozen(self) -> bool:
        with suppress(ChildProcessError):
            return bool(self._process and os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT))
        return False

    async def _read(self, reader: asyncio.StreamReader) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length = int.from_bytes(await reader.readexactly(LENGTH_BYTES))
                for kind, *arguments in pickle.loads(await reader.readexactly(length)):
                    if kind == "ended":
                        self._ended(*arguments)
                    elif kind == "ask":
                        self._ask(*arguments)
                    else:
                        self.application = arguments[0]
                        self._changed()

    def _ended(self, run_id: str, outcome: dict[str, Any]) -> None:
        run = self._runs.pop(run_id)
        run.child = None
        self._spare_flags.append(run.flag_index)
        self._busy[run.session.name] -= 1
        if outcome["outcome"] == "unclear" and (run.stopped_at or 0) > run.deadline:
            outcome["error"] = "Timeout"
        run.session.ended(run, outcome)

    def _ask(self, run_id: str, number: int, kind: str, content: dict[str, Any]) -> None:
        def answer(request: asyncio.Future[Any]) -> None:
            if not request.cancelled():
                error = request.exception()
                self.send(("answer", number, None if error else request.result(), error))

        if run := self._runs.get(run_id):
            run.session.ask(run, kind, content).add_done_callback(answer)
        else:
            self.send(("answer", number, None, RuntimeError("the job has ended")))
