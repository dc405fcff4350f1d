"""Runs one integration on the instance that owns it: takes messages from its queues, and starts their deliveries."""

import asyncio
import math
import time
from functools import partial
from typing import Any, Protocol, runtime_checkable

import structlog

from forebay.broker.feed import Message
from forebay.broker.tunnels import Stream
from forebay.connectors.registry import Connectors
from forebay.dispatch.context import DispatchContext
from forebay.dispatch.executor import Executor
from forebay.dispatch.faults.breaker import Breaker
from forebay.dispatch.faults.probe import Probe
from forebay.dispatch.faults.recovery import Recovery
from forebay.dispatch.limits.attempt import LimitedAttempt
from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.owner_requests import RequestRunner, requests_service
from forebay.dispatch.polling import Poller
from forebay.dispatch.reads import Reader
from forebay.dispatch.scheduling.gatekeeper import Gatekeeper
from forebay.dispatch.scheduling.lanes import Lanes, prefetch_for
from forebay.ledger.cluster.vault import StoredSecrets
from forebay.ledger.queue.controls import Controls
from forebay.ledger.queue.gates import Gates
from forebay.ledger.queue.trials import Trials
from forebay.ledger.reports.access import write_audit_entry
from forebay.model.errors import Unavailable
from forebay.model.states import Lane
from forebay.tasks import Action

log = structlog.get_logger()

_TICK_S = 0.2


@runtime_checkable
class Service(Protocol):
    """A connector that runs a background task for as long as this instance owns the integration."""

    async def serve(self, dispatcher: "Dispatcher", calls: asyncio.TaskGroup) -> None:
        """Run the background task. This must return soon after the dispatcher's limiter stops."""

    def report(self) -> dict[str, Any]:
        """Entries to add to the integration's report in `status`."""


class Dispatcher:
    def __init__(self, context: DispatchContext, limiter: Limiter) -> None:
        self._name = name = limiter.lease.integration
        self.context = context
        self._connectors = Connectors(context.config, name, StoredSecrets(context.ledger))
        self.limiter = limiter
        self.destinations = context.config.destinations_of(name)
        per_call = {
            name: each.batch_size or limiter.config.deliveries_per_call for name, each in self.destinations.items()
        }
        self.lanes = Lanes(context.broker, per_call, prefetch_for(limiter.config), limiter.changed.ring)
        self._reader = Reader(limiter, lambda: Lane.LIVE in self.lanes.with_work())
        probe = Probe(limiter, self._connectors.own)
        self.executor = Executor(context, limiter, self._connectors, probe)
        self._services = [each for each in self._connectors.independent if isinstance(each, Service)]
        self._recovery = Recovery(limiter, probe, self.executor, Trials(context.ledger))

        self.gatekeepers: list[Gatekeeper] = []
        self._undeclared = list(self.destinations)
        self._close_destinations()

    def adopt(self, context: DispatchContext) -> None:
        """Switch to a reloaded configuration in which this integration and its destinations are unchanged."""
        self.context = self.executor.context = context

    def report(self) -> dict[str, Any]:
        """The entries that the integration's connectors add to `status`."""
        return {key: value for each in self._services for key, value in each.report().items()}

    async def run(self) -> None:
        """Run the integration until its limiter is stopped, and every call in flight has its outcome recorded."""
        limiter, repeat = self.limiter, self.context.supervisor.repeat
        try:
            async with asyncio.TaskGroup() as background:
                # The periodic tasks keep running until the calls in flight have ended.
                tasks = [
                    background.create_task(repeat(f"{self._name}: {name}", action, every_s))
                    for name, action, every_s in self._periodic_tasks()
                ]
                name, is_done = f"{self._name}: rules", lambda: not self._undeclared
                tasks.append(background.create_task(repeat(name, self._declare_rules, _TICK_S, until=is_done)))
                async with asyncio.TaskGroup() as calls:
                    for name, action in self._calling_tasks(calls).items():
                        calls.create_task(
                            repeat(f"{self._name}: {name}", action, _TICK_S, until=lambda: limiter.is_stopping)
                        )
                    for service in self._services:
                        calls.create_task(service.serve(self, calls))
                    answer = partial(self._answer_request, calls)
                    with self.context.tunnels.serving(requests_service(self._name), answer, self._accepts_requests):
                        while not limiter.is_stopping:
                            await limiter.changed.wait(self._start_deliveries(calls))
                for task in tasks:
                    task.cancel()
        finally:
            await asyncio.gather(self._connectors.aclose(), self.lanes.close())

    def _periodic_tasks(self) -> list[tuple[str, Action, float]]:
        """List the periodic tasks.

        Keep the list short: with many integrations, they are most of an idle daemon's CPU use.
        """
        return [
            ("slots", self._adjust_slots, _TICK_S),
            ("consumers", self._adjust_consumers, 0.5),
            ("claims", self.executor.renew_claims, 0.5),
            ("moved dead letters", self._replay_moved, 1),
        ]

    def _calling_tasks(self, calls: asyncio.TaskGroup) -> dict[str, Action]:
        """The periodic tasks that call the API. Unlike the other periodic tasks, they stop when a handover begins."""
        actions: dict[str, Action] = {"recovery": partial(self._start_recoveries, calls)}
        if self.limiter.config.poll_every_s:
            actions["poll"] = Poller(lambda: self.context, self._connectors.own, self._reader).poll_when_due
        return actions

    def _accepts_requests(self) -> bool:
        return self.limiter.has_lease and not self.limiter.is_stopping

    async def _answer_request(self, calls: asyncio.TaskGroup, stream: Stream) -> None:
        if (request := await stream.receive()) and self._accepts_requests():
            runner = RequestRunner(self.context.ledger, self.context.contacts, self._connectors, self._reader)
            # The request runs in `calls`, so that a handover waits for its API calls to end.
            await asyncio.wait([task := calls.create_task(runner.answer(request))])
            if not task.cancelled() and (answer := task.result()):
                await stream.send(answer)

    def _start_deliveries(self, calls: asyncio.TaskGroup) -> float | None:
        """Start every delivery that may start. Returns the seconds to the next check, or None to await an event."""
        limiter, now = self.limiter, self.limiter.now()
        closed_s = {lane: limiter.closed_for(lane, now) for lane in self.lanes.with_work()}
        open_lanes, may_start = [lane for lane in closed_s if not closed_s[lane]], partial(self._may_start, now)
        while lanes := self.lanes.with_work():
            if wait_s := max(min(map(closed_s.__getitem__, lanes)), limiter.time_to_claim(now), 0):
                return min(max(wait_s, 0.002), _TICK_S)
            if not (taken := self.lanes.take(open_lanes, may_start)):
                if limiter.slots.busy + limiter.slots.lingering and not limiter.is_pacing:
                    limiter.slots.starved()
                return None
            lane, message = taken
            calls.create_task(self._deliver(message, LimitedAttempt(limiter, lane, message.feed.destination)))
        return None

    def _may_start(self, now: float, destination: str) -> bool:
        limiter, capacity = self.limiter, self._connectors.of(self.destinations[destination]).capacity(destination)
        return limiter.may_start(destination, now) and limiter.slots.held_by(destination) < capacity

    async def _start_recoveries(self, calls: asyncio.TaskGroup) -> None:
        """Start the probe or trial of each open breaker that is due.

        Each breaker gets its own task, so that a hanging trial does not delay other destinations.
        """
        for breaker in self._recovery.due():
            calls.create_task(self._recover(breaker))

    async def _recover(self, breaker: Breaker) -> None:
        try:
            await self._recovery.try_again(breaker)
        except Unavailable:
            pass  # the next tick tries again
        except Exception as error:
            self.context.supervisor.note_crash(f"{self._name}: recovery", error)

    async def _deliver(self, message: Message, attempt: LimitedAttempt) -> None:
        feed = message.feed
        try:
            with attempt:
                transition = await self.executor.deliver(
                    message.ticket, feed.destination, attempt, lambda: feed.is_open
                )
            # Without a lease every claim is refused, so keep the message: it may not be stale.
            keep = transition.keeps_message if transition else not self.limiter.has_lease
        except Exception as error:
            # Raising here would cancel the other calls in flight. The sweeper recovers this delivery later.
            self.context.supervisor.note_crash(f"{self._name}: deliveries", error)
            keep = False
        self.limiter.changed.ring()
        if keep:
            self.lanes.put(attempt.lane, message)
        else:
            feed.acknowledge(message)

    async def _adjust_slots(self) -> None:
        self.limiter.slots.adjust(self.limiter.now())
        if self.lanes.with_work():
            self.limiter.changed.ring()

    async def _declare_rules(self) -> None:
        """Store each destination's scheduling settings (its rule) in the ledger.

        A destination that has a rule sends nothing until the rule has been applied to its whole backlog.
        """
        ledger, rules = self.context.ledger, self.context.rules
        while self._undeclared:
            name = self._undeclared[0]
            gates = Gates(ledger, name, self.destinations[name].after, self.limiter.lease)
            await gates.declare(rules[name].digest if name in rules else None)
            if name in rules:
                self.gatekeepers.append(Gatekeeper(ledger, gates, name, rules[name], self.limiter, self.lanes))
            del self._undeclared[0]

    def _close_destinations(self) -> None:
        context, now = self.context, time.time()
        self.limiter.closed_destinations = {
            name
            for name, each in self.destinations.items()
            if (name in self._undeclared and name in context.rules)
            or (each.hours and each.hours.next_period(now, context.config.server.time_zone)[0] > now)
        }

    async def _adjust_consumers(self) -> None:
        self._close_destinations()
        await self.context.restores.has_read_mark.wait()
        if not self.limiter.is_stopping:  # calls in flight still need their channels
            await self.lanes.tend(self._closed_for)

    def _closed_for(self, destination: str, lane: Lane) -> float:
        if self.limiter.breakers.stop(destination) or destination in self.limiter.closed_destinations:
            return math.inf
        return self.limiter.closed_for(lane, self.limiter.now())

    async def _replay_moved(self) -> None:
        """Replay the dead letters that an operator has moved back to a work queue in RabbitMQ's UI."""
        while self.lanes.moved:
            moved = self.lanes.moved[:]
            tickets = [message.ticket for message in moved]
            async with self.context.ledger.transaction() as ledger:
                if replayed := await Controls(ledger).replay(tickets, unclear_too=False, check_first=True):
                    subject = f"{len(replayed):,} moved from a dead queue"
                    await write_audit_entry(ledger, "a user of RabbitMQ", "replayed", subject, about=replayed)
            log.info("dead letters moved back", moved=len(moved), replayed=len(replayed))
            del self.lanes.moved[: len(moved)]
            for message in moved:
                message.feed.acknowledge(message)
