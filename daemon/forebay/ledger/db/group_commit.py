"""Group commit: one statement writes all the rows that arrived while the previous statement was running."""

import asyncio
import bisect
import itertools
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from forebay.model.errors import LedgerUnavailable, Unavailable

Row = TypeVar("Row")
Result = TypeVar("Result")

LARGEST_GROUP = 500
RETRY_GAP_S = 0.2
_SMALLEST_SPLIT = 48
_LARGEST_GROUP_BYTES = 2 << 20  # limited, because a write holds several copies of its group in memory


class _Waiter(NamedTuple, Generic[Row, Result]):
    row: Row
    result: asyncio.Future[Result]
    since: float


class GroupCommit(Generic[Row, Result]):
    """Collects rows and writes them in groups. There is no timer: when no write is running, a row is written at once.

    While the server is unavailable, a row is retried for `patience_s`, or for ever if that is None. A lost connection
    hides whether the commit happened, so `write` must be safe to repeat.
    """

    def __init__(
        self,
        write: Callable[[list[Row]], Awaitable[Sequence[Result]]],
        *,
        patience_s: float | None = None,
        size_of: Callable[[Row], int] | None = None,
    ) -> None:
        self._write = write
        self._patience_s = patience_s
        self._size_of = size_of
        self._waiting: deque[_Waiter[Row, Result]] = deque()
        self._writer: asyncio.Task[None] | None = None

    def submit(self, row: Row) -> asyncio.Future[Result]:
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiter(row, result, time.monotonic()))
        if self._writer is None:
            self._writer = asyncio.create_task(self._write_all())
        return result

    async def _write_all(self) -> None:
        group: list[_Waiter[Row, Result]] = []
        try:
            while self._waiting:
                group = [self._waiting.popleft() for _ in range(self._next_size(len(group)))]
                try:
                    await self._write_group(group)
                except Unavailable as outage:
                    self._waiting.extendleft(waiter for waiter in reversed(group) if not waiter.result.done())
                    self._fail_overdue(outage)
                    await asyncio.sleep(RETRY_GAP_S)
        finally:
            self._writer = None

    def _next_size(self, last_size: int) -> int:
        """Choose the next group's size.

        Successive groups are kept similar in size, so that the daemon prepares one while the database writes another.
        """
        waiting = len(self._waiting)
        size = min(waiting, LARGEST_GROUP, max(_SMALLEST_SPLIT, (waiting + last_size) // 2))
        if self._size_of is None:
            return size
        totals = itertools.accumulate(self._size_of(each.row) for each in itertools.islice(self._waiting, size))
        return max(bisect.bisect(list(totals), _LARGEST_GROUP_BYTES), 1)

    async def _write_group(self, group: list[_Waiter[Row, Result]]) -> None:
        try:
            async with asyncio.timeout(self._time_left(group[0])):
                results = await self._write([waiter.row for waiter in group])
        except TimeoutError:
            raise LedgerUnavailable("no answer in time") from None
        except Unavailable:
            raise
        except Exception as error:
            if len(group) == 1:
                self._fail(group[0], error)
                return
            # Split the group until the row that causes the error fails alone.
            await self._write_group(group[: len(group) // 2])
            await self._write_group(group[len(group) // 2 :])
        else:
            for waiter, result in zip(group, results, strict=True):
                if not waiter.result.done():
                    waiter.result.set_result(result)

    def _fail_overdue(self, outage: Unavailable) -> None:
        # If a row's time limit is nearly up, fail the row now. A timeout during its statement would hide whether it was
        # stored.
        while self._waiting and (left := self._time_left(self._waiting[0])) is not None and left < 2 * RETRY_GAP_S:
            self._fail(self._waiting.popleft(), type(outage)(*outage.args))

    def _time_left(self, waiter: _Waiter[Row, Result]) -> float | None:
        return None if self._patience_s is None else waiter.since + self._patience_s - time.monotonic()

    @staticmethod
    def _fail(waiter: _Waiter[Row, Result], error: Exception) -> None:
        if not waiter.result.done():
            waiter.result.set_exception(error)
