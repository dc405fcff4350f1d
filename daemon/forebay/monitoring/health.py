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
        if self._watch.can_spool:
            return web.Response(text="ready, but the database is unavailable: posts are spooled\n")
        return web.Response(status=503, text="the database is unavailable, and so is the spool\n")
