"""The pages that show batches and their progress."""

import math
import time
from collections import Counter, OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from aiohttp import web

from forebay.console.views import CONTEXT, id_from, id_in, render
from forebay.model.batches import SCHEDULE
from forebay.model.states import State
from forebay.operations.actions import history
from forebay.operations.context import Context, NotFound
from forebay.operations.status.deadlines import expected_end

_LISTED = 25
_MOST_CACHED = 500
_TIME_LIMIT_S = 0.05
_RECOUNT_ENDED_AFTER_S = 60


class Count(NamedTuple):
    batch: dict[str, Any]
    states: Counter[str]  # over all the batch's deliveries
    expected_end: datetime | None
    at: datetime

    @property
    def left(self) -> int:
        return self.states[State.PENDING] + self.states[State.SENDING]


class BatchPages:
    """Renders the batch pages, with cached counts.

    Counting a batch reads all its deliveries, so counting a whole page of large batches would be slow. A request
    therefore recounts for a limited time, stalest batch first, and shows cached counts for the rest.
    """

    def __init__(self) -> None:
        self._counts: OrderedDict[str, Count] = OrderedDict()

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/batches", self._list), web.get("/batches/{id}", self._one)]

    async def _list(self, request: web.Request) -> web.Response:
        found = await history.batches(request[CONTEXT], _LISTED + 1, id_in(request.query, "before"))
        listed = found[:_LISTED]
        await self._count_some(request[CONTEXT], [each["id"] for each in listed])
        before = listed[-1]["id"] if len(found) > _LISTED else None
        return render(request, "batches", batches=listed, counts=self._counts, before=before)

    async def _one(self, request: web.Request) -> web.Response:
        count = await self._count(request[CONTEXT], id_from(request.match_info["id"]))
        return render(request, "batch", batch=count.batch, count=count, states=list(State), scheduled=SCHEDULE)

    async def _count_some(self, context: Context, ids: Sequence[str]) -> None:
        deadline = time.monotonic() + _TIME_LIMIT_S
        for batch_id in sorted(ids, key=self._due_at):
            with suppress(NotFound):  # retention has just deleted the batch
                await self._count(context, batch_id)
            if time.monotonic() > deadline:
                return

    def _due_at(self, batch_id: str) -> float:
        if not (count := self._counts.get(batch_id)):
            return -math.inf
        return count.at.timestamp() + (0 if count.left else _RECOUNT_ENDED_AFTER_S)

    async def _count(self, context: Context, batch_id: str) -> Count:
        batch = await history.batch(context, batch_id)
        states = sum(map(Counter[str], batch["destinations"].values()), Counter[str]())
        count = Count(batch, states, await expected_end(context.config, context.ledger, batch), datetime.now(UTC))
        self._counts[batch_id] = count
        if len(self._counts) > _MOST_CACHED:
            self._counts.popitem(last=False)
        return count
