"""Whether this instance should be sent traffic."""

from collections.abc import Callable

from aiohttp import web

from forebay.spool.watch import Watch


class Health:
    def __init__(self, watch: Watch, is_draining: Callable[[], bool]) -> None:
        self._watch = watch
        self._is_draining = is_draining

    async def alive(self, _request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(self, _request: web.Request) -> web.Response:
        """Ready while PostgreSQL or the spool takes posts, whatever the state of any destination."""
        if self._is_draining():
            return web.Response(status=503, text="draining\n")
        if not self._watch.fault:
            return web.Response(text="ready\n")
        # This endpoint is public, so it does not show PostgreSQL's own error.
        reason = self._watch.upgrade_state or "the database is unavailable"
        if self._watch.can_spool:
            return web.Response(text=f"ready, but {reason}: posts are spooled\n")
        return web.Response(status=503, text=f"{reason}, and the spool is unavailable\n")
