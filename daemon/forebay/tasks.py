"""Background tasks: waking them, repeating them, and restarting those that crash."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from forebay.model.clock import SYSTEM_CLOCK, Clock
from forebay.model.errors import Away

Step = Callable[[], Awaitable[object]]

_FIRST_RESTART_S = 0.5
_LONGEST_RESTART_S = 60
_STOP_CHECK_S = 0.1
_REMEMBERED_S = 300  # long enough for one crash to fire an alert


def _never() -> bool:
    return False


class Wakeup:
    """Wakes one waiter. Calls to `ring` made while it is busy are not lost, and wake it once."""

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


async def repeat(step: Step, every_s: float, *, until: Callable[[], bool] = _never) -> None:
    """A server that is away has been logged where that was noticed, and is simply tried again."""
    while not until():
        with suppress(Away):
            await step()
        await asyncio.sleep(every_s)


@dataclass
class _Crashes:
    count: int
    error: str  # the latest one's type; its message might quote a lead
    at: float


class Supervisor:
    """Restarts background tasks that crash, so that none can end the process, and remembers which ones did."""

    def __init__(self, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._crashes: dict[str, _Crashes] = {}

    async def keep_running(self, name: str, run: Step, *, until: Callable[[], bool] = _never) -> None:
        """Returns when `run` does, or if `until` comes true while a restart is awaited."""
        while True:
            try:
                await run()
                return
            except Exception as error:
                gap_s = _FIRST_RESTART_S * 2 ** min(self.note_crash(name, error) - 1, 10)
            restart_at = self._clock.now() + min(gap_s, _LONGEST_RESTART_S)
            while self._clock.now() < restart_at:
                if until():
                    return
                await asyncio.sleep(_STOP_CHECK_S)

    async def repeat(self, name: str, step: Step, every_s: float, *, until: Callable[[], bool] = _never) -> None:
        await self.keep_running(name, partial(repeat, step, every_s, until=until), until=until)

    def note_crash(self, name: str, error: BaseException) -> int:
        """Call this while handling the error. Returns how many times the task has crashed lately."""
        import structlog  # slow to import, and commands need the rest of this module

        structlog.get_logger().exception("a task crashed", task=name)
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        count = self.recent_crashes().get(name, {"count": 0})["count"] + 1
        self._crashes[name] = _Crashes(count, type(error).__name__, self._clock.now())
        return int(count)

    def recent_crashes(self) -> dict[str, dict[str, Any]]:
        since = self._clock.now() - _REMEMBERED_S
        return {name: {"count": c.count, "error": c.error} for name, c in self._crashes.items() if c.at > since}
