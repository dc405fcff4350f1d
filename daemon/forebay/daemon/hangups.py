"""Catches SIGHUP, which requests a reload, from early in startup. Its default action would kill the daemon."""

import signal
from collections.abc import Callable


class _Hangups:
    def __init__(self) -> None:
        self._came_early = False

    def hold(self) -> None:
        """Catch SIGHUP now, and remember it until `listen` is called."""
        self._came_early = False
        signal.signal(signal.SIGHUP, self._note)

    def listen(self, on_hangup: Callable[[], None]) -> None:
        import asyncio  # imported here because it is slow, and `hold` must run before any slow import

        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, on_hangup)
        if self._came_early:
            on_hangup()

    def call(self, on_hangup: Callable[[], None]) -> None:
        """Like `listen`, for a process that has no event loop."""
        signal.signal(signal.SIGHUP, lambda *_: on_hangup())
        if self._came_early:
            on_hangup()

    def _note(self, *_: object) -> None:
        self._came_early = True


hangups = _Hangups()
