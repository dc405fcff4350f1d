"""A child process of `forebay work`: it imports the application, and runs the jobs that its supervisor sends.

`async def` handlers run on the main thread's event loop, and `def` handlers in threads. Two more threads read from and
write to the supervisor, so a handler that blocks the loop does not cut the process off.
"""

import asyncio
import ctypes
import io
import itertools
import mmap
import os
import pickle
import pkgutil
import queue
import signal
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from forebay.worker import Job, Worker, outcomes
from forebay.worker.programs import Programs, leave_signals_to_supervisor, track_programs

LENGTH_BYTES = 4  # the size of the length field that precedes each pickled list of messages


class Stopped(BaseException):
    """Raised inside a handler to stop it. `except Exception` does not catch this exception."""


class Application(NamedTuple):
    """What the supervisor, which imports none of the application, needs to know about it."""

    slots: dict[str, int]  # job name -> concurrency
    settings: dict[str, dict[str, Any] | None]  # job name -> the settings that declare the job, if any
    url: str | None
    token: str | None


class _Run:
    def __init__(self, name: str, offer: dict[str, Any], flag_index: int) -> None:
        self.name = name
        self.offer = offer
        self.id: str = offer["run"]
        self.flag_index = flag_index  # the index of the run's "started" byte in the shared memory
        self.is_stopped = False
        self.thread: int | None = None  # the id of the thread in which a `def` handler is running
        self.task: asyncio.Task[None] | None = None
        self.programs = Programs()


class _Threads:
    """The threads that run one job's `def` handler.

    `ThreadPoolExecutor` is unsuitable: before Python 3.12, a process that is forked from its threads exits with code 1.
    """

    def __init__(self, name: str, limit: int, work: Callable[[_Run], None]) -> None:
        self._name, self._limit, self._work = name, limit, work
        self._waiting: queue.SimpleQueue[_Run | None] = queue.SimpleQueue()
        self._unfinished: set[_Run] = set()
        self._count = 0

    def submit(self, run: _Run) -> None:
        self._unfinished.add(run)
        self._waiting.put(run)
        if self._count < min(self._limit, len(self._unfinished)):
            self._count += 1
            threading.Thread(target=self._serve, name=f"{self._name}_{self._count}", daemon=False).start()

    def close(self) -> None:
        for _ in range(self._count):
            self._waiting.put(None)

    def _serve(self) -> None:
        while run := self._waiting.get():
            self._work(run)
            self._unfinished.remove(run)
            del run  # so that an idle thread does not keep the job's data


class Runner:
    def __init__(self, worker: Worker, supervisor: socket.socket, started: mmap.mmap) -> None:
        self._handlers = worker.handlers
        slots = {name: each.concurrency for name, each in self._handlers.items()}
        settings = {name: each.settings for name, each in self._handlers.items()}
        self._application = Application(slots, settings, worker.url, worker.token)
        self._supervisor = supervisor
        self._started = started  # a started flag for each run, which the supervisor reads if this process dies
        self._threads = {
            name: _Threads(name, each.concurrency, self._run_in_thread) for name, each in worker.handlers.items()
        }
        self._outgoing: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        self._runs: dict[str, _Run] = {}
        self._requests: dict[int, tuple[_Run, Future[Any]]] = {}
        self._numbers = itertools.count()
        self._stopping = threading.Lock()

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._dismissed = asyncio.Event()
        self._outgoing.put(("ready", self._application))
        for work in (self._read, self._write):
            threading.Thread(target=work, daemon=True).start()
        try:
            await self._dismissed.wait()
        finally:
            for threads in self._threads.values():
                threads.close()

    def _read(self) -> None:
        commands: dict[str, Callable[..., None]] = {"start": self._start, "answer": self._answer, "stop": self._stop}
        with suppress(OSError, EOFError, pickle.UnpicklingError), self._supervisor.makefile("rb") as stream:
            while length := int.from_bytes(stream.read(LENGTH_BYTES)):
                for kind, *arguments in pickle.loads(stream.read(length)):
                    commands[kind](*arguments)
        if self._runs:  # the supervisor has died, so these runs could be neither reported nor stopped
            os.killpg(os.getpid(), signal.SIGKILL)
        self._loop.call_soon_threadsafe(self._dismissed.set)

    def _write(self) -> None:
        with suppress(OSError):
            while True:
                messages = [self._outgoing.get()]
                messages += (self._outgoing.get() for _ in range(self._outgoing.qsize()))
                self._supervisor.sendall(packed(messages))

    def _start(self, name: str, offers: list[tuple[dict[str, Any], int]]) -> None:
        runs, handler = [_Run(name, *each) for each in offers], self._handlers[name]
        self._runs.update((run.id, run) for run in runs)
        if handler.is_async:
            self._loop.call_soon_threadsafe(self._start_tasks, runs)
        else:
            for run in runs:
                self._threads[name].submit(run)

    def _start_tasks(self, runs: list[_Run]) -> None:
        for run in runs:
            run.task = self._loop.create_task(self._run_as_task(run))

    async def _run_as_task(self, run: _Run) -> None:
        try:
            result = await self._handlers[run.name].function(self._begin(run))
            outcome = outcomes.done(run.name, run.offer["id"], result)
        except BaseException as error:
            outcome = self._not_done(run, error)
        self._end(run, outcome)

    def _run_in_thread(self, run: _Run) -> None:
        try:
            try:
                run.thread = threading.get_ident()
                result = self._handlers[run.name].function(self._begin(run))
            finally:
                with self._stopping:
                    run.thread = None
                    if run.is_stopped:
                        _raise_in(threading.get_ident(), None)
            outcome = outcomes.done(run.name, run.offer["id"], result)
        except BaseException as error:
            run.thread = None
            outcome = self._not_done(run, error)
        self._end(run, outcome)

    def _begin(self, run: _Run) -> Job:
        if run.is_stopped:
            raise Stopped
        offer, ask = run.offer, partial(self._ask, run)
        job = Job(
            offer["data"],
            id=offer["id"],
            key=offer["key"],
            attempt=offer["attempt"],
            results=offer["results"],
            steps=None if offer.get("has_steps", True) else {},
            traceparent=offer.get("traceparent"),
            _ask=ask,
        )
        run.programs.collect_from_here()
        self._started[run.flag_index] = 1
        return job

    def _end(self, run: _Run, outcome: dict[str, Any]) -> None:
        if run.is_stopped:
            run.programs.kill()  # the handler may have started more programs while it was stopping
        del self._runs[run.id]
        self._outgoing.put(("ended", run.id, outcome))

    def _not_done(self, run: _Run, error: BaseException) -> dict[str, Any]:
        if not self._started[run.flag_index]:
            return {"outcome": "unstarted"}
        was_stopped = run.is_stopped or isinstance(error, Stopped)
        return outcomes.not_done(run.name, run.offer["id"], error, was_stopped=was_stopped)

    def _ask(self, run: _Run, kind: str, content: dict[str, Any]) -> Future[Any]:
        # A stopped run must still record a step that has finished.
        if run.is_stopped and kind not in ("step", "progress"):
            raise Stopped
        number, answer = next(self._numbers), Future[Any]()
        self._requests[number] = run, answer
        self._outgoing.put(("ask", run.id, number, kind, content))
        return answer

    def _answer(self, number: int, value: Any, error: BaseException | None) -> None:
        if request := self._requests.pop(number, None):
            with suppress(InvalidStateError):  # the handler may have cancelled this future
                request[1].set_exception(error) if error else request[1].set_result(value)

    def _stop(self, run_id: str) -> None:
        """Interrupt a run, and kill its programs. The supervisor repeats the request until the run has ended."""
        if run := self._runs.get(run_id):
            # The interrupt comes first, so that the handler does not carry on as if its program had simply failed.
            run.programs.add_descendants()
            self._interrupt(run)
            run.programs.kill()

    def _interrupt(self, run: _Run) -> None:
        with self._stopping:
            was_stopped, run.is_stopped = run.is_stopped, True
            if run.thread:
                _raise_in(run.thread, Stopped)
        if run.task and was_stopped and asyncio.current_task(self._loop) is run.task:
            _raise_in(threading.main_thread().ident, Stopped)  # a task that blocks the loop cannot be cancelled
        elif run.task:
            self._loop.call_soon_threadsafe(self._cancel, run)
        else:
            for number in [number for number, (asker, _) in self._requests.copy().items() if asker is run]:
                self._answer(number, None, Stopped())

    def _cancel(self, run: _Run) -> None:
        if run.task and self._started[run.flag_index]:  # a task that has not started yet stops in `_begin`
            run.task.cancel()


def packed(messages: list[tuple[Any, ...]]) -> bytes:
    content = pickle.dumps(messages)
    return len(content).to_bytes(LENGTH_BYTES) + content


def _raise_in(thread: int | None, error: type[BaseException] | None) -> None:
    """Make a thread raise `error` as soon as it next runs Python code. None cancels a pending exception."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread or 0), error and ctypes.py_object(error))


def _load(target: str) -> Worker:
    sys.path.insert(0, os.getcwd())
    module_name, _, name = target.partition(":")
    try:
        module = pkgutil.resolve_name(f"{module_name.removesuffix('.py')}:")
    except ValueError:
        sys.exit(f'"{target}" is not MODULE:NAME, such as jobs:worker or shop.jobs:worker')
    worker = getattr(module, name or "worker", None)
    if not isinstance(worker, Worker):
        sys.exit(f'{module_name} has no Worker named "{name or "worker"}"')
    if not worker.handlers:
        sys.exit(f"{target} has no handler; decorate a function with @worker.task")
    worker.warm_up()
    return worker


def main() -> None:
    target, supervisor, started = sys.argv[1:]
    leave_signals_to_supervisor()
    track_programs()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    os.set_inheritable(int(supervisor), False)
    runner = Runner(_load(target), socket.socket(fileno=int(supervisor)), mmap.mmap(int(started), 0))
    asyncio.run(runner.run())
