"""Combines deliveries into one API call. A batch fills while it waits for quota or for the previous call.

A call counts against one partition's rate, and a 429 starts one partition's cooldown. So only deliveries of the same
partition share a call.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from forebay.connectors.attempt import Attempt, Permit
from forebay.model.outcomes import Failed, Forbidden, NotDone, Rejected, Unclear
from forebay.tasks import Wakeup

Item = TypeVar("Item")
Result = TypeVar("Result")

# The longest that a partly filled batch waits for the previous call, which may have hung.
_PATIENCE_S = 0.5
_SMALLER_FOR_S = 600


class TooMany(Failed):
    """An item failed because its whole batch failed. The item may succeed in a smaller batch."""


class _Member(NamedTuple, Generic[Item, Result]):
    item: Item
    attempt: Attempt
    result: asyncio.Future[Result]


class Batcher(Generic[Item, Result]):
    """Collects items into batches, and sends an item at once if no call is in progress.

    The `call` function sends one batch, and returns a result or a refusal for each item.
    """

    def __init__(self, call: Callable[[list[Item], Attempt], Awaitable[Sequence[Result | NotDone]]], size: int):
        self._call = call
        self._largest = self._smaller = size
        self._smaller_until = 0.0
        self._waiting: deque[_Member[Item, Result]] = deque()
        self._calls: dict[asyncio.Task[bool], bytes | None] = {}  # the partition key of each call in flight
        self._starter: asyncio.Task[None] | None = None
        self._changed = Wakeup()

    @property
    def _size(self) -> int:
        return self._smaller if time.monotonic() < self._smaller_until else self._largest

    def submit(self, item: Item, attempt: Attempt) -> asyncio.Future[Result]:
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Member(item, attempt, result))
        if self._starter is None:
            self._starter = asyncio.create_task(self._start_calls())
        elif len(self._waiting) == self._size:
            self._changed.ring()
        return result

    async def _start_calls(self) -> None:
        while self._waiting:
            await self._wait_to_fill()
            # The first waiting delivery takes the permit, so the call counts against that delivery's lane (live or
            # bulk) and retry budget.
            try:
                permit = await self._waiting[0].attempt.permit()
            except Exception as error:
                _finish(self._waiting.popleft(), error)
                continue
            members = self._next_batch()
            for member in members:
                self._waiting.remove(member)
            call = asyncio.create_task(self._call_for(members, permit))
            self._calls[call] = members[0].attempt.partition_key
            members[0].attempt.count_batch(len(members), in_flight=True)
            call.add_done_callback(partial(self._ended, members))
            for member in members:
                member.attempt.release_pacing_slot()
        self._starter = None

    def _next_batch(self) -> list[_Member[Item, Result]]:
        partition_key = self._waiting[0].attempt.partition_key
        return list(islice((each for each in self._waiting if each.attempt.partition_key == partition_key), self._size))

    async def _wait_to_fill(self) -> None:
        first, deadline = self._waiting[0].attempt, time.monotonic() + _PATIENCE_S
        while (
            first.partition_key in self._calls.values()
            and len(self._waiting) < self._size
            and (left_s := deadline - time.monotonic()) > 0
        ):
            await self._changed.wait(left_s)
        while self._calls and not first.has_room_for_batch(len(self._next_batch())):
            await self._changed.wait(_PATIENCE_S)

    def _ended(self, members: list[_Member[Item, Result]], call: asyncio.Task[bool]) -> None:
        members[0].attempt.count_batch(len(members), in_flight=False)
        del self._calls[call]
        self._changed.ring()

    async def _call_for(self, members: list[_Member[Item, Result]], permit: Permit | None = None) -> bool:
        """Make the call and give each delivery in the batch its result.

        Returns False if the batch was refused or any delivery failed.
        """
        results: Sequence[Result | Exception]
        try:
            with _SharedAttempt([member.attempt for member in members], permit) as attempt:
                results = await self._call([member.item for member in members], attempt)
                if len(results) != len(members):
                    raise Unclear("the reply does not match the batch")
        except Exception as error:
            if len(members) > 1 and isinstance(error, Rejected) and not isinstance(error, Forbidden):
                await self._call_in_halves(members)  # so that only the faulty item fails
                return False
            results = [error] * len(members)
        to_split = []
        for member, result in zip(members, results, strict=True):
            if isinstance(result, TooMany) and len(members) > 1:
                to_split.append(member)
            else:
                _finish(member, result)
        if to_split and await self._call_in_halves(to_split) and len(to_split) > 1:
            # Both halves succeeded, so the batch was too large. Use smaller batches for a while.
            self._smaller, self._smaller_until = (len(to_split) + 1) // 2, time.monotonic() + _SMALLER_FOR_S
        return not any(isinstance(result, Failed) for result in results)

    async def _call_in_halves(self, members: list[_Member[Item, Result]]) -> bool:
        halves = members[: len(members) // 2], members[len(members) // 2 :]
        went_through = [await self._call_for(half) for half in halves if half]
        return all(went_through)


class _SharedAttempt(Attempt):
    """The attempt for a batch call.

    It uses the first delivery's permits, and adds the call's time to every delivery.
    """

    def __init__(self, attempts: list[Attempt], permit: Permit | None) -> None:
        self._leader, *self._others = attempts
        self._permit = permit
        self.sent_at, self.spent_s = self._leader.sent_at, self._leader.spent_s
        self.span = self._leader.span and self._leader.span.shared_with([each.span for each in self._others])

    def __enter__(self) -> "_SharedAttempt":
        return self

    def __exit__(self, *_: object) -> None:
        self.release_pacing_slot()
        # Do not store the request of a batch: it quotes several people, and erasing one of them would not remove the
        # stored request.
        self._leader.describe_last_call = None if self._others else self.describe_last_call
        for attempt in self._others:
            attempt.spent_s += self._leader.spent_s - self.spent_s
            if self._leader.sent_at != self.sent_at:
                attempt.sent_at = self._leader.sent_at

    async def permit(self) -> Permit:
        held, self._permit = self._permit, None
        return held or await self._leader.permit()

    def release_pacing_slot(self) -> None:
        unused, self._permit = self._permit, None
        if unused:
            unused.close()


def _finish(member: _Member[Item, Result], result: Result | Exception) -> None:
    if member.result.done():
        return
    if isinstance(result, Exception):
        member.result.set_exception(result)
    else:
        member.result.set_result(result)
