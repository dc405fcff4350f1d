"""One integration, as its owner runs it."""

import asyncio
import math
import time
from typing import Any

import structlog

from forebay import connectors, counters
from forebay.broker import Broker
from forebay.broker.feed import Message
from forebay.config.crm import CrmIntegration
from forebay.config.settings import Config
from forebay.connectors.crm import Crm
from forebay.dispatch.background import Background
from forebay.dispatch.budget import RetryBudget
from forebay.dispatch.clearance import Clearance
from forebay.dispatch.courier import Courier
from forebay.dispatch.errands import Errands
from forebay.dispatch.gate import Gate, Turn
from forebay.dispatch.lanes import Lanes, prefetch_for
from forebay.dispatch.people import People
from forebay.dispatch.polling import Poller
from forebay.dispatch.prober import Prober
from forebay.errors import LedgerFault
from forebay.ledger import Ledger
from forebay.ledger.cluster import Grant
from forebay.model import Lane
from forebay.tasks import Step, Wakeup, repeat

log = structlog.get_logger()

_TICK_S = 0.2


class Station:
    def __init__(self, grant: Grant, config: Config, ledger: Ledger, broker: Broker, budget: RetryBudget) -> None:
        self.lease = grant.lease
        self.destinations = config.destinations_of(self.lease.integration)
        self._settings = settings = config.integrations[self.lease.integration]
        self._ledger = ledger
        self._wakeup = Wakeup()
        self._connector = connectors.connect(config, self.lease.integration, ledger.vault)
        self.gate = Gate(settings, grant, ledger.quotas, budget)
        self.lanes = Lanes(broker, list(self.destinations), prefetch_for(settings), self._wakeup.ring)
        self._people = People(config, ledger)
        clearance = Clearance(config, ledger, self._people, self._connector)
        self.courier = Courier(self.destinations, ledger.claims, clearance, self.gate)
        self._call_rate = counters.CallRate(self.lease.integration)

    async def run(self) -> None:
        """Returns after `stop`, when every call in flight has been recorded."""
        try:
            async with asyncio.TaskGroup() as chores:
                tasks = [chores.create_task(repeat(*chore)) for chore in self._chores()]
                async with asyncio.TaskGroup() as deliveries:
                    for step in self._calls_besides_deliveries():
                        deliveries.create_task(repeat(step, _TICK_S, until=lambda: self.gate.stopping))
                    while not self.gate.stopping:
                        await self._wakeup.wait(self._start_deliveries(deliveries))
                for task in tasks:
                    task.cancel()
            await asyncio.gather(self.lanes.close(), self.gate.close())
        finally:
            await self._connector.aclose()

    def stop(self) -> None:
        self.gate.stopping = True
        self._wakeup.ring()

    def report(self) -> dict[str, Any]:
        now = time.monotonic()
        per_second, bulk_closed_s = self.gate.throttle.per_second(now), self.gate.closed_for(Lane.BULK, now)
        return {
            "breaker": "open" if self.gate.breaker.is_open else "closed",
            "workers": self.gate.workers.limit,
            "in_flight": self.gate.workers.busy,
            "lingering": self.gate.workers.lingering,
            "rate_per_s": round(per_second, 3) if per_second < math.inf else None,
            "halted": self.gate.paused,
            "quota_spent": self.gate.quota_spent,
            "calls_per_s": self._call_rate.per_second(now),
            "bulk_closed_s": round(bulk_closed_s, 1) if bulk_closed_s < math.inf else None,
        }

    def _chores(self) -> list[tuple[Step, float]]:
        """Each with its period. With many integrations, these wake-ups are most of what an idle daemon does."""
        return [
            (self._tick, _TICK_S),
            (self._tend_lanes, 0.5),
            (self.courier.renew_claims, 0.5),
            (self._replay_moved, 1),
        ]

    def _calls_besides_deliveries(self) -> list[Step]:
        settings, connector = self._settings, self._connector
        background = Background(self.gate, lambda: Lane.LIVE in self.lanes.with_work())
        steps: list[Step] = [
            Prober(self.gate, connector, self.courier, self._ledger.claims, list(self.destinations)).probe_when_due,
            Errands(self._people, connector, background).run_next,
        ]
        if isinstance(connector, Crm) and isinstance(settings, CrmIntegration) and settings.poll_opt_outs:
            steps.append(Poller(self._people, connector, background, settings.poll_opt_outs).poll_when_due)
        return steps

    def _start_deliveries(self, deliveries: asyncio.TaskGroup) -> float | None:
        """Start all that can start. Returns when to look again, unless something wakes the station sooner."""
        now = time.monotonic()
        closed_s = {lane: self.gate.closed_for(lane, now) for lane in self.lanes.with_work()}
        while lanes := self.lanes.with_work():
            if wait_s := max(min(map(closed_s.__getitem__, lanes)), self.gate.time_to_claim(now), 0):
                return min(max(wait_s, 0.002), _TICK_S)
            if not self.gate.workers.has_room:
                if not self.gate.is_pacing:
                    self.gate.workers.starved()
                break
            lane, message = self.lanes.take([lane for lane in lanes if not closed_s[lane]])
            deliveries.create_task(self._deliver(message, Turn(self.gate, lane)))
        return None

    async def _deliver(self, message: Message, turn: Turn) -> None:
        feed = message.feed
        try:
            with turn:
                settled = await self.courier.deliver(message.ticket, feed.destination, turn, lambda: feed.is_open)
            # With no lease, a refused claim does not show that the message is stale.
            keep = settled.keeps_message if settled else time.monotonic() >= self.gate.lease_deadline
        except LedgerFault as fault:
            log.error("a delivery could not be claimed or recorded", key=message.ticket.key, error=str(fault))
            keep = False
        self._wakeup.ring()
        if keep:
            self.lanes.put(turn.lane, message)
        else:
            feed.acknowledge(message)

    async def _tick(self) -> None:
        self.gate.workers.adjust(time.monotonic(), urgent=self.courier.urgent)
        if self.lanes.with_work():
            self._wakeup.ring()

    async def _tend_lanes(self) -> None:
        if not self.gate.stopping:  # calls in flight still need their channels
            await self.lanes.tend(self.gate.closed_for)

    async def _replay_moved(self) -> None:
        while self.lanes.moved:
            moved = self.lanes.moved[:]
            tickets = [message.ticket for message in moved]
            replayed = await self._ledger.controls.replay(tickets, unclear_too=False, check_first=True)
            log.info("dead letters moved back", moved=len(moved), replayed=len(replayed))
            del self.lanes.moved[: len(moved)]
            for message in moved:
                message.feed.acknowledge(message)
