"""SIGHUP, which asks for a reload. Left alone it would end a daemon that is still starting, so it is caught early."""

import signal
from collections.abc import Callable


class _Hangups:
    def __init__(self) -> None:
        self._came_early = False

    def hold(self) -> None:
        """Remember one until someone listens."""
        signal.signal(signal.SIGHUP, self._note)

    def listen(self, on_hangup: Callable[[], None]) -> None:
        import asyncio  # slow to import, and `hold` must come first

        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, on_hangup)
        if self._came_early:
            on_hangup()

    def _note(self, *_: object) -> None:
        self._came_early = True


hangups = _Hangups()
