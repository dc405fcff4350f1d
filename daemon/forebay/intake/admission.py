"""Bounds what open requests can hold in memory, and knows when the last has been answered."""

import asyncio
from contextlib import nullcontext

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.typedefs import Handler

from forebay import counters
from forebay.config.limits import Limits
from forebay.config.units import format_duration, format_size
from forebay.errors import LedgerAway
from forebay.intake.refusal import Problem, Refusal, past_limit, refuse, unavailable
from forebay.intake.responses import refusal_response

_BYTES_HELD = web.RequestKey("bytes_held", int)


class Admission:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._open_requests = 0
        self._bytes_held = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self.draining = False

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._open_requests += 1
        self._idle.clear()
        request[_BYTES_HELD] = 0
        try:
            response = await self._answer(request, handler)
        except Refusal as refusal:
            counters.refusals[refusal.status] += 1
            response = refusal_response(request, refusal)
        finally:
            self._bytes_held -= request[_BYTES_HELD]
            self._open_requests -= 1
            if not self._open_requests:
                self._idle.set()
        if self.draining:
            response.force_close()
        return response

    async def wait_until_idle(self) -> None:
        await self._idle.wait()

    async def read_body(self, request: web.Request, limit_setting: str) -> bytes:
        limit: int = getattr(self._limits, limit_setting)
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise refuse(415, "COMPRESSED", "Compressed bodies are not accepted; send no Content-Encoding.")
        self._require_within(request.content_length or 0, limit, limit_setting)
        chunks: list[bytes] = []
        try:
            # Most bodies arrive with their headers, and need no timer.
            async with nullcontext() if request.content.is_eof() else asyncio.timeout(self._limits.body_timeout):
                while not request.content.at_eof():
                    chunks.append(chunk := await request.content.readany())
                    self._require_within(self._hold(request, len(chunk)), limit, limit_setting)
        except TimeoutError:
            waited = format_duration(self._limits.body_timeout)
            raise past_limit("body_timeout", f"The body did not arrive within {waited}", 408) from None
        except (ConnectionError, web.RequestPayloadError, HttpProcessingError):
            raise refuse(400, "INCOMPLETE", "The body broke off before its end.") from None
        return b"".join(chunks)

    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._open_requests > self._limits.open_requests:
            raise unavailable("Too many requests are open (limits.open_requests).")
        try:
            return await handler(request)
        except LedgerAway:
            raise unavailable("The database is unavailable.") from None
        except web.HTTPClientError as error:
            headers = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
            problem = Problem(error.reason.upper().replace(" ", "_"), f"{error.reason}.")
            raise Refusal(error.status, [problem], headers) from None

    def _hold(self, request: web.Request, size: int) -> int:
        held = request[_BYTES_HELD] = request[_BYTES_HELD] + size
        self._bytes_held += size
        if self._bytes_held > max(self._limits.buffered_size, held):
            raise unavailable("Too much data is waiting to be stored (limits.buffered_size).")
        return held

    @staticmethod
    def _require_within(size: int, limit: int, setting: str) -> None:
        if size > limit:
            raise past_limit(setting, f"The body is larger than {format_size(limit)}")
