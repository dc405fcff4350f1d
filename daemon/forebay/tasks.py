"""Background tasks: waking them, repeating them, and restarting those that crash."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from forebay.model.clock import SYSTEM_CLOCK, Clock, backoff
from forebay.model.errors import Unavailable

Action = Callable[[], Awaitable[object]]

_FIRST_RESTART_S = 0.5
_LONGEST_RESTART_S = 60
_STOP_CHECK_S = 0.1
_REMEMBERED_S = 300  # long enough for a single crash to fire an alert


def _never() -> bool:
    return False


class Periodic(NamedTuple):
    """A background task. The daemon's own are listed in daemon/periodic.py, and may be cut off at any point."""

    name: str
    run: Action
    every_s: float | None = None  # the pause between runs; None if `run` has a loop of its own
    settings: object = None  # a reload restarts the task only if these have changed
    on_one_instance: bool = False  # in each period, only the first instance to try runs the task
    needs_ledger: bool = True  # the task does not start until the daemon has reached PostgreSQL


class Wakeup:
    """Wakes one waiter. If `ring` is called while the waiter is busy, its next wait returns at once."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def wait(self, at_most_s: float | None = None) -> None:
        if at_most_s is None:
            await self._rung.wait()
        else:
            timer = asyncio.get_running_loop().call_later(at_most_s, self.ring)
            try:
                await self._rung.wait()
            finally:
                timer.cancel()
        self._rung.clear()


async def repeat(action: Action, every_s: float, *, until: Callable[[], bool] = _never) -> None:
    """Call `action` again and again. An unavailable server is ignored here, because its connection logs the outage."""
    while not until():
        with suppress(Unavailable):
            await action()
        await asyncio.sleep(every_s)


@dataclass
class _Crashes:
    count: int
    error: str  # the type of the latest exception, without its message, which might quote a lead
    at: float


class Supervisor:
    """Restarts background tasks that crash, so that a crash never ends the process, and records the crashes."""

    def __init__(self, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._crashes: dict[str, _Crashes] = {}

    async def run(self, task: Periodic, *, until: Callable[[], bool] = _never) -> None:
        """Run a task at its interval until `until` is true. A task with no interval runs until it returns."""
        run = task.run if task.every_s is None else partial(repeat, task.run, task.every_s, until=until)
        while True:
            try:
                await run()
                return
            except Exception as error:
                crashes = self.note_crash(task.name, error)
            restart_at = self._clock.now() + backoff(crashes, _FIRST_RESTART_S, _LONGEST_RESTART_S)
            while self._clock.now() < restart_at:
                if until():
                    return
                await asyncio.sleep(_STOP_CHECK_S)

    async def keep_running(self, name: str, run: Action, *, until: Callable[[], bool] = _never) -> None:
        await self.run(Periodic(name, run), until=until)

    async def repeat(self, name: str, action: Action, every_s: float, *, until: Callable[[], bool] = _never) -> None:
        await self.run(Periodic(name, action, every_s), until=until)

    def note_crash(self, name: str, error: BaseException) -> int:
        """Log the exception that is being handled. Returns how many times the task has crashed recently."""
        import structlog  # slow to import, and commands need only the rest of this module

        structlog.get_logger().exception("a task crashed", task=name)
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        count = self.recent_crashes().get(name, {"count": 0})["count"] + 1
        self._crashes[name] = _Crashes(count, type(error).__name__, self._clock.now())
        return int(count)

    def recent_crashes(self) -> dict[str, dict[str, Any]]:
        since = self._clock.now() - _REMEMBERED_S
        return {name: {"count": c.count, "error": c.error} for name, c in self._crashes.items() if c.at > since}
