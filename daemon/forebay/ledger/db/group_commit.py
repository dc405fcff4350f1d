"""One statement for whatever has gathered while the previous one ran."""

import asyncio
import bisect
import itertools
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from forebay.model.errors import Away, LedgerAway

Row = TypeVar("Row")
Result = TypeVar("Result")

LARGEST_GROUP = 500
RETRY_GAP_S = 0.2
_SMALLEST_SPLIT = 48
_LARGEST_GROUP_BYTES = 2 << 20  # a write holds several copies of its group


class _Waiter(NamedTuple, Generic[Row, Result]):
    row: Row
    result: asyncio.Future[Result]
    since: float


class GroupCommit(Generic[Row, Result]):
    """There is no timer: a row that finds the database idle is written at once.

    While the database is away, a row is tried again for `patience_s`, or for ever. Since a lost
    connection hides whether the commit happened, `write` must be safe to repeat.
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
                except Away as away:
                    self._waiting.extendleft(waiter for waiter in reversed(group) if not waiter.result.done())
                    self._fail_overdue(away)
                    await asyncio.sleep(RETRY_GAP_S)
        finally:
            self._writer = None

    def _next_size(self, last_size: int) -> int:
        """Keeps groups of like size. With one big group, the database and the daemon would each wait for the other."""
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
            raise LedgerAway("no answer in time") from None
        except Away:
            raise
        except Exception as error:
            if len(group) == 1:
                self._fail(group[0], error)
                return
            # Halving isolates a bad row, so that it fails alone.
            await self._write_group(group[: len(group) // 2])
            await self._write_group(group[len(group) // 2 :])
        else:
            for waiter, result in zip(group, results, strict=True):
                if not waiter.result.done():
                    waiter.result.set_result(result)

    def _fail_overdue(self, away: Away) -> None:
        # A row with too little time left would be cut off in mid-statement, stored or not.
        while self._waiting and (left := self._time_left(self._waiting[0])) is not None and left < 2 * RETRY_GAP_S:
            self._fail(self._waiting.popleft(), type(away)(*away.args))

    def _time_left(self, waiter: _Waiter[Row, Result]) -> float | None:
        return None if self._patience_s is None else waiter.since + self._patience_s - time.monotonic()

    @staticmethod
    def _fail(waiter: _Waiter[Row, Result], error: Exception) -> None:
        if not waiter.result.done():
            waiter.result.set_exception(error)
