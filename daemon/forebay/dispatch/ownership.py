"""Decides which instance owns each integration, and runs a dispatcher for each lease that this instance holds."""

import asyncio
import os
import secrets
import socket
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import structlog

from forebay.config.settings import Config
from forebay.dispatch.context import DispatchContext, instance_service
from forebay.dispatch.dispatcher import Dispatcher
from forebay.dispatch.leases import CAN_CONSUME, Leases
from forebay.dispatch.limits.limiter import Limiter
from forebay.ledger.cluster.leases import Cluster
from forebay.model.errors import Unavailable


def assign(offers: Mapping[str, Mapping[str, int]], holders: Mapping[str, str]) -> dict[str, str]:
    """Give each integration to an instance with the highest score. Balance the load, moving as few as possible.

    `offers` gives each instance's score for each integration that it knows.
    """
    candidates: dict[str, list[str]] = {}
    for integration in sorted({name for offered in offers.values() for name in offered}):
        scores = {instance: offered[integration] for instance, offered in offers.items() if integration in offered}
        candidates[integration] = sorted(name for name, score in scores.items() if score == max(scores.values()))

    owners = {name: holders[name] for name, able in candidates.items() if holders.get(name) in able}
    load = dict.fromkeys(offers, 0)
    for holder in owners.values():
        load[holder] += 1

    moved = True
    while moved:
        moved = False
        # Place integrations that have no owner first, since that may balance the load without any move.
        for integration in sorted(candidates, key=owners.__contains__):
            lightest, owner = min(candidates[integration], key=load.__getitem__), owners.get(integration)
            if owner is None or load[owner] - load[lightest] > 1:
                if owner is not None:
                    load[owner] -= 1
                owners[integration], moved = lightest, True
                load[lightest] += 1
    return owners


log = structlog.get_logger()

_HEARTBEAT_S = 0.3
# If an instance cannot consume from an integration's queues for `_CONSUME_TIMEOUT_S`, it lowers its score for
# `_LOW_SCORE_S`, so that another instance takes the integration.
_CONSUME_TIMEOUT_S = 3
_LOW_SCORE_S = 30


class Ownership:
    def __init__(self, context: DispatchContext) -> None:
        self.instance = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.dispatchers: dict[str, Dispatcher] = {}
        self.context = context
        self._supervisor = context.supervisor
        self._cluster = Cluster(context.ledger)
        self._leases = Leases(context.config, context.ledger, self.instance)
        self._contexts: dict[str, DispatchContext] = {}  # the context that each held lease runs with
        self._announced: DispatchContext | None = None  # the context whose configuration was last sent to the ledger
        self._low_score_until: dict[str, float] = {}
        self._stopping = False
        context.ledger.rules.update(context.rules)

    async def run(self) -> None:
        """Take, renew and release leases until `stop` is called.

        Each lease is renewed until its dispatcher has finished its calls in flight.
        """
        async with asyncio.TaskGroup() as tasks:
            tunnels = tasks.create_task(self._run_tunnels())
            marking = tasks.create_task(self._supervisor.keep_running("restores", self.context.restores.run))
            heartbeat = partial(self._heartbeat, tasks)
            await self._supervisor.repeat(
                "leases", heartbeat, _HEARTBEAT_S, until=lambda: self._stopping and not self._leases.held
            )
            tunnels.cancel()
            marking.cancel()
        with suppress(Unavailable):
            await self._cluster.leave(self.instance)
            await self.context.restores.record_work(is_stopping=True)

    def stop(self) -> None:
        self._stopping = True
        for limiter in self._leases.held.values():
            limiter.stop()

    def adopt(self, context: DispatchContext) -> None:
        """Apply a reload. Changed integrations are released and taken again; unchanged integrations keep running."""
        self.context = context
        context.ledger.rules.clear()
        context.ledger.rules.update(context.rules)
        self._leases.adopt(context.config)
        for name in self._contexts:
            self._bring_up_to_date(name)

    def _bring_up_to_date(self, name: str) -> None:
        if self._contexts[name].made_from[name] == self.context.made_from.get(name):
            self._contexts[name] = self.context
            if dispatcher := self.dispatchers.get(name):
                dispatcher.adopt(self.context)
        else:
            self._leases.held[name].stop()

    async def _run_tunnels(self) -> None:
        tunnels = self.context.tunnels
        with tunnels.serving(instance_service(self.instance), lambda stream: stream.close()):
            await self._supervisor.repeat("tunnels", tunnels.run, _HEARTBEAT_S)

    async def _heartbeat(self, tasks: asyncio.TaskGroup) -> None:
        cluster, context, held = self._cluster, self.context, self._leases.held
        await context.restores.check()
        await self._leases.renew({name: each.report() for name, each in self.dispatchers.items()})
        link = context.broker.consuming
        offers = self._offers(context.config, link.is_up)
        # The link starts to connect at the same time as the first heartbeat. That is no outage.
        broker_ok = link.is_up or not link.tried.is_set()
        while self._announced is not context or not await cluster.check_in(
            self.instance, offers, broker_ok, self._supervisor.recent_crashes()
        ):
            await cluster.enrol(list(context.config.integrations))
            await cluster.join(self.instance, context.config.digests())
            self._announced = context
        owners = assign(await cluster.offers(), await cluster.holders())
        self._leases.budget.divide_among(len(set(owners.values())) or 1)
        for name, limiter in held.items():
            if owners.get(name, self.instance) != self.instance:
                limiter.stop()
        names = context.ledger.names.integrations
        already_held = names.all_stored(
            held
        )  # a lease may still be draining under the name that it had before a reload
        wanted = [
            name for name, owner in owners.items() if owner == self.instance and names.stored(name) not in already_held
        ]
        if wanted and context is self.context:  # a reload can happen during any `await`, including the next
            for limiter in await self._leases.acquire(wanted):
                self._contexts[limiter.lease.integration] = context
                self._bring_up_to_date(limiter.lease.integration)
                if self._stopping:
                    limiter.stop()
                tasks.create_task(self._own(limiter))

    async def _own(self, limiter: Limiter) -> None:
        """Run a dispatcher, and replace it if it crashes. The limiter is kept, so quota and cooldown still apply."""
        name = limiter.lease.integration
        log.info("integration taken", integration=name, epoch=limiter.lease.epoch)
        task = f"integration {name}"
        await self._supervisor.keep_running(task, partial(self._dispatch, limiter), until=lambda: limiter.is_stopping)
        del self._contexts[name]
        await self._supervisor.keep_running(task, partial(self._leases.release, limiter), until=lambda: True)
        log.info("integration released", integration=name)

    async def _dispatch(self, limiter: Limiter) -> None:
        name = limiter.lease.integration
        dispatcher = self.dispatchers[name] = Dispatcher(self._contexts[name], limiter)
        try:
            await dispatcher.run()
        finally:
            del self.dispatchers[name]

    def _offers(self, config: Config, connected: bool) -> dict[str, int]:
        """This instance's score for each integration; see `CAN_CONSUME`."""
        if self._stopping:
            return {}
        now, counts = time.monotonic(), Counter(each.integration for each in config.destinations.values())
        for name, dispatcher in self.dispatchers.items():
            if now - (dispatcher.lanes.failing_since or now) > _CONSUME_TIMEOUT_S:
                self._low_score_until[name] = now + _LOW_SCORE_S
        return {
            name: counts[name] + CAN_CONSUME * (connected and now >= self._low_score_until.get(name, 0))
            for name in config.integrations
        }
