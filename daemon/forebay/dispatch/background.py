"""Reads that belong to no delivery. They use the integration's quota and workers, behind live traffic."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from forebay.dispatch.gate import Gate, Turn
from forebay.model import Deferred, Failed, Interrupted, Lane, Throttled, Withheld

T = TypeVar("T")

_LOOK_S = 0.02
_LONGEST_WAIT_S = 60
_TRIES = 3
# A live lead that arrives waits behind at most this much of the quota.
_LEAD_S = 0.2


class Background:
    def __init__(self, gate: Gate, live_work_waits: Callable[[], bool]) -> None:
        self.gate = gate
        self._live_work_waits = live_work_waits
        self._in_order = asyncio.Lock()
        calls = int(min(max(1, gate.config.paced_per_second * _LEAD_S), gate.config.fewest_workers))
        self._places = asyncio.Semaphore(calls * gate.config.deliveries_per_call)

    async def run(self, work: Callable[[Turn], Awaitable[T]]) -> T:
        """Waits out cooldowns, and tries again after a failure. Raises `Interrupted` when that does not help."""
        failures = 0
        while True:
            async with self._places:
                async with self._in_order:
                    turn = await self._take_turn(urgent=False)
                try:
                    return await self._call(work, turn)
                except Interrupted as stopped:
                    failures += isinstance(stopped.outcome, Failed)
                    if failures == _TRIES or not isinstance(stopped.outcome, Throttled | Withheld | Deferred | Failed):
                        raise
            await asyncio.sleep(failures / 2 + _LOOK_S)

    async def run_now(self, work: Callable[[Turn], Awaitable[T]]) -> T:
        """Once, without giving way, and even during an outage: someone wants to know what is wrong."""
        return await self._call(work, await self._take_turn(urgent=True))

    async def _take_turn(self, *, urgent: bool) -> Turn:
        while self._closed_for(urgent) or (self._live_work_waits() and not urgent):
            await asyncio.sleep(_LOOK_S)
        # Its worker is taken before it is free, or a backlog would take each one that came free.
        turn = Turn(self.gate, Lane.LIVE if urgent else Lane.BULK, probing=urgent)
        workers, per_call = self.gate.workers, self.gate.config.deliveries_per_call
        while workers.busy > max(workers.limit - workers.lingering, 1) * per_call + urgent:
            await asyncio.sleep(_LOOK_S)
        return turn

    def _closed_for(self, urgent: bool) -> float:
        gate = self.gate
        wait_s = gate.closed_for(Lane.LIVE if urgent else Lane.BULK, time.monotonic(), probing=urgent)
        if wait_s > _LONGEST_WAIT_S:
            causes = {"paused": gate.paused, "stopping": gate.stopping, "failing": gate.breaker.is_open}
            state = next((name for name, holds in causes.items() if holds), "out of quota")
            raise Interrupted(Withheld(f"the integration is {state}"))
        return wait_s

    async def _call(self, work: Callable[[Turn], Awaitable[T]], turn: Turn) -> T:
        try:
            with turn:
                return await work(turn)
        except Interrupted as stopped:
            if isinstance(stopped.outcome, Throttled):
                self.gate.heed(stopped.outcome, turn)
            raise
