"""Limits the memory that open requests use, and tracks them so that a shutdown can wait for their replies."""

import asyncio
import time
from dataclasses import dataclass, field
from mmap import mmap

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.typedefs import Handler

from forebay.config.limits import Limits
from forebay.config.units import format_duration, format_size
from forebay.intake.http.refusal import Problem, Refusal, past_limit, refuse, unavailable
from forebay.intake.http.responses import refusal_response
from forebay.model.errors import LedgerUnavailable
from forebay.telemetry import counters

# Bodies up to this size, which is nearly all, are exempt from `buffered_size`. `open_requests` bounds their memory.
_SMALL = 16 << 10
# Parsing, encrypting and storing each copy the body, so only this many large bodies are processed at once.
_LARGE_SLOTS = 32
# A body times out unless this many more bytes arrive in each `body_timeout`, so a very slow client counts as stalled.
_PROGRESS = 16 << 10
_STALLED_S = 1  # a body that has made no progress for this long is dropped when a limit is reached

_TOO_MANY = "Too many requests are open (limits.open_requests)."
_TOO_MUCH = "Too much data is waiting to be stored (limits.buffered_size)."


@dataclass(slots=True, eq=False)
class _Body:
    """A request body that is read in chunks, because it is large or did not arrive with its headers."""

    deadline: asyncio.Timeout
    chunks: list[bytes | mmap] = field(default_factory=list)
    size: int = 0
    drop_reason: str | None = None
    has_slot: bool = False


_BODY: web.RequestKey[_Body | None] = web.RequestKey("body")


class Admission:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._open_requests = 0
        self._bytes_held = 0
        self._last_progress: dict[_Body, float] = {}  # when each arriving body last made progress, oldest first
        self._large_slots = asyncio.Semaphore(_LARGE_SLOTS)
        self._idle = asyncio.Event()
        self._idle.set()
        self.draining = False

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._open_requests += 1
        self._idle.clear()
        request[_BODY] = None
        try:
            if self._open_requests > self._limits.open_requests and not self._drop_one_stalled(_TOO_MANY):
                raise unavailable(_TOO_MANY)
            response = await handler(request)
        except (Refusal, LedgerUnavailable, web.HTTPClientError) as error:
            refusal = _as_refusal(error)
            counters.refusals[refusal.status] += 1
            response = refusal_response(request, refusal)
        finally:
            if body := request[_BODY]:
                self._release(body)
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
        stream = request.content
        try:
            # Most bodies are small and arrive with their headers, and need no timer.
            if stream.is_eof() and stream.total_bytes <= min(_SMALL, limit):
                return stream.read_nowait()
            body = request[_BODY] = _Body(asyncio.timeout(self._limits.body_timeout))
            await self._receive(request, body, limit, limit_setting)
        except (ConnectionError, web.RequestPayloadError, HttpProcessingError):
            raise refuse(400, "INCOMPLETE", "The body broke off before its end.", text="too_slow") from None
        if body.size > _SMALL and limit_setting != "batch_size":  # the batch route has its own limit
            await self._take_slot(body)
        content = b"".join(body.chunks)
        body.chunks.clear()
        return content

    async def _receive(self, request: web.Request, body: _Body, limit: int, limit_setting: str) -> None:
        size_at_progress, self._last_progress[body] = 0, time.monotonic()
        try:
            async with body.deadline:
                while not request.content.at_eof():
                    body.chunks.append(_off_heap(await request.content.readany()))
                    if body.drop_reason:
                        raise TimeoutError
                    body.size += len(body.chunks[-1])
                    self._bytes_held += len(body.chunks[-1])
                    self._require_within(body.size, limit, limit_setting)
                    if body.size >= size_at_progress + _PROGRESS:
                        size_at_progress = body.size
                        self._note_progress(body)
                    if body.size > _SMALL:
                        self._require_room(body)
        except TimeoutError:
            if body.drop_reason:
                raise unavailable(body.drop_reason) from None
            message = f"The body stalled for {format_duration(self._limits.body_timeout)}"
            raise past_limit("body_timeout", message, 408, text="too_slow") from None
        finally:
            self._last_progress.pop(body, None)

    def _note_progress(self, body: _Body) -> None:
        del self._last_progress[body]
        self._last_progress[body] = time.monotonic()
        body.deadline.reschedule(asyncio.get_running_loop().time() + self._limits.body_timeout)

    def _require_room(self, body: _Body) -> None:
        """Drop stalled bodies to stay within `buffered_size`, or else refuse. A single body may exceed the limit."""
        while self._bytes_held > max(self._limits.buffered_size, body.size):
            if not self._drop_one_stalled(_TOO_MUCH, larger_than=_SMALL) or body.drop_reason:
                raise unavailable(_TOO_MUCH)

    def _drop_one_stalled(self, reason: str, larger_than: int = -1) -> bool:
        stalled_before = time.monotonic() - _STALLED_S
        for body, since in self._last_progress.items():
            if since > stalled_before:
                break
            if body.size > larger_than and not body.deadline.expired():
                del self._last_progress[body]
                self._release(body)
                body.drop_reason = reason
                body.deadline.reschedule(0)
                return True
        return False

    async def _take_slot(self, body: _Body) -> None:
        try:
            async with asyncio.timeout(self._limits.database_wait):
                body.has_slot = await self._large_slots.acquire()
        except TimeoutError:
            raise unavailable(_TOO_MUCH) from None

    def _release(self, body: _Body) -> None:
        self._bytes_held -= body.size
        body.size = 0
        body.chunks.clear()
        if body.has_slot:
            self._large_slots.release()

    @staticmethod
    def _require_within(size: int, limit: int, setting: str) -> None:
        if size > limit:
            raise past_limit(setting, f"The body is larger than {format_size(limit)}", text="too_long")


def _as_refusal(error: Refusal | LedgerUnavailable | web.HTTPClientError) -> Refusal:
    if isinstance(error, web.HTTPClientError):
        headers = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return Refusal(error.status, [Problem(error.reason.upper().replace(" ", "_"), f"{error.reason}.")], headers)
    return error if isinstance(error, Refusal) else unavailable("The database is unavailable.")


def _off_heap(chunk: bytes) -> bytes | mmap:
    """Copy a large chunk to its own memory mapping. Large chunks of varying sizes would fragment the heap."""
    if len(chunk) <= _SMALL:
        return chunk
    pages = mmap(-1, len(chunk))
    pages.write(chunk)
    return pages
