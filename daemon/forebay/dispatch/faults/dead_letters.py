"""Copies the ledger's dead deliveries to each owned destination's dead queue in RabbitMQ."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from forebay.broker import Broker
from forebay.broker.dead_queue import SHOWN, DeadQueue
from forebay.dispatch.dispatcher import Dispatcher
from forebay.ledger.reports.queries import Reports

# An unchanged queue is checked this often, in case an operator has purged it or the broker has lost its data.
_RECHECK_S = 5
# Rebuilding a queue publishes every message again, so rebuilds are spaced to stay below this average rate.
_MESSAGES_PER_S = 500


@dataclass
class _Mirror:
    queue: DeadQueue
    mark: object = None  # a value that changes whenever the destination's dead deliveries change
    shown_at: float = -float("inf")


class DeadLetters:
    def __init__(self, reports: Reports, broker: Broker, dispatchers: Mapping[str, Dispatcher]) -> None:
        self._reports = reports
        self._broker = broker
        self._dispatchers = dispatchers
        self._mirrors: dict[str, _Mirror] = {}

    async def refresh(self) -> None:
        self._mirrors = {
            name: self._mirrors.get(name) or _Mirror(self._broker.dead_queue(name))
            for dispatcher in self._dispatchers.values()
            for name in dispatcher.destinations
        }
        for name, mark in (await self._reports.dead_marks(list(self._mirrors))).items():
            mirror, count = self._mirrors[name], min(mark[0], SHOWN)
            rested_s = time.monotonic() - mirror.shown_at - count / _MESSAGES_PER_S
            due = (mark != mirror.mark and rested_s >= 0) or (count and rested_s >= _RECHECK_S)
            if due and await mirror.queue.show(await self._reports.dead([name], limit=SHOWN)):
                mirror.mark, mirror.shown_at = mark, time.monotonic()
