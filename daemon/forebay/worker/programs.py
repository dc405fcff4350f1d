"""The programs that a job starts: stopping them with the job, and giving them the usual response to signals."""

import functools
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from multiprocessing.process import BaseProcess
from typing import Any

import psutil

# What each signal does in an ordinary Python process.
_USUAL_HANDLERS: dict[signal.Signals, Any] = {
    signal.SIGTERM: signal.SIG_DFL,
    signal.SIGHUP: signal.SIG_DFL,
    signal.SIGINT: signal.default_int_handler,
}

_of_current_run: ContextVar["Programs"] = ContextVar("programs")


class Programs:
    """The processes that one run has started through `subprocess`, `asyncio` or `multiprocessing`."""

    __slots__ = ("_started", "_was_killed")

    def __init__(self) -> None:
        self._started: set[psutil.Process] = set()
        self._was_killed = False

    def collect_from_here(self) -> None:
        """Collect the processes that the current thread or task starts from now on."""
        _of_current_run.set(self)

    def add(self, pid: int) -> None:
        self._started -= {each for each in self._started.copy() if not each.is_running()}
        with suppress(psutil.Error):
            self._started.add(psutil.Process(pid))
        # `kill` missed this process, which was still starting. Record its descendants for the next `kill` now, because
        # the stopping handler may end the process first, and its descendants could then not be found.
        if self._was_killed:
            self.add_descendants()

    def add_descendants(self) -> None:
        """Record the processes' descendants, such as a shell's commands, which cannot be found once the shell exits."""
        for process in self._started.copy():
            with suppress(psutil.Error):
                self._started.update(process.children(recursive=True))

    def kill(self) -> None:
        self._was_killed = True
        self.add_descendants()
        for process in self._started.copy():
            with suppress(psutil.Error):
                process.kill()


def track_programs() -> None:
    """Record which run starts each process. Runs share a process, and Python has no hook that gives a new pid."""
    for kind, method in ((subprocess.Popen, "__init__"), (BaseProcess, "start")):
        setattr(kind, method, _tracking(getattr(kind, method)))


def _tracking(start: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(start)
    def start_and_record(process: object, *arguments: Any, **options: Any) -> None:
        try:
            start(process, *arguments, **options)
        finally:
            if (programs := _of_current_run.get(None)) and (pid := getattr(process, "pid", None)):
                programs.add(pid)

    return start_and_record


def leave_signals_to_supervisor() -> None:
    """Ignore the signals that stop or restart a worker, which a service manager may send to all of its processes.

    A process that a handler forks gets the usual handlers back, so that `Process.terminate()` ends it.
    """
    before_fork = threading.local()

    def ignore(*_: object) -> None:
        """Unlike SIG_IGN, a handler is not passed on to the programs that this process runs."""

    def block() -> None:  # a signal must not reach the new process until it has its own handlers
        before_fork.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _USUAL_HANDLERS)

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, before_fork.mask)

    def restore() -> None:
        for number, handler in _USUAL_HANDLERS.items():
            if signal.getsignal(number) is ignore:
                signal.signal(number, handler)
        unblock()

    for number in _USUAL_HANDLERS:
        signal.signal(number, ignore)
    os.register_at_fork(before=block, after_in_parent=unblock, after_in_child=restore)
