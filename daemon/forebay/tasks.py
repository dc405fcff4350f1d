"""The two shapes that the daemon's background loops take."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from forebay.errors import Away

Step = Callable[[], Awaitable[object]]


class Wakeup:
    """A bell for one waiter. Rings made while it works are not lost, and count as one."""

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


async def repeat(step: Step, every_s: float, *, until: Callable[[], bool] = lambda: False) -> None:
    """A server that is away has been logged where that was noticed, and is simply tried again."""
    while not until():
        with suppress(Away):
            await step()
        await asyncio.sleep(every_s)
