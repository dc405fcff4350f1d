"""Finds out, one call at a time, whether an API whose breaker is open has come back."""

import time
from collections.abc import Sequence

from forebay.connectors.base import Connector
from forebay.dispatch.courier import Courier
from forebay.dispatch.gate import Gate, Turn
from forebay.dispatch.policy import OUTAGE_SIGNS
from forebay.ledger.claims import Claims
from forebay.model import Deferred, Interrupted, Lane, Reason, Throttled, Withheld


class Prober:
    def __init__(
        self, gate: Gate, connector: Connector, courier: Courier, claims: Claims, destinations: Sequence[str]
    ) -> None:
        self._gate = gate
        self._connector = connector
        self._courier = courier
        self._claims = claims
        self._destinations = destinations

    async def probe_when_due(self) -> None:
        gate, now = self._gate, time.monotonic()
        due = gate.breaker.is_open and now >= gate.breaker.probe_at and gate.workers.has_room
        if due and not gate.closed_for(Lane.LIVE, now, probing=True):
            with Turn(gate, Lane.LIVE, probing=True) as turn:
                if not await self._by_reading(turn):
                    await self._by_delivering(turn)

    async def _by_reading(self, turn: Turn) -> bool:
        """False if the API has nothing to read."""
        try:
            outcome = await self._connector.probe(turn)
        except Interrupted as stopped:
            outcome = stopped.outcome
        if isinstance(outcome, Throttled):
            self._gate.heed(outcome, turn)
        elif isinstance(outcome, OUTAGE_SIGNS):
            self._failed(cost_a_delivery=False)
        elif outcome and not isinstance(outcome, Withheld):
            self._gate.breaker.read_succeeded()
        return outcome is not None

    async def _by_delivering(self, turn: Turn) -> None:
        """The delivery is taken from the ledger, since the queues are shut."""
        if not (picked := await self._claims.pick_probe(self._destinations)):
            return
        ticket, destination, turn.lane = picked
        if not (settled := await self._courier.deliver(ticket, destination, turn, lambda: False)):
            return
        if isinstance(settled.outcome, OUTAGE_SIGNS):
            self._failed(cost_a_delivery=settled.reason == Reason.UNCLEAR)
        elif isinstance(settled.outcome, Deferred) and turn.sent_at is not None:  # a check got a reply
            self._gate.breaker.read_succeeded()

    def _failed(self, *, cost_a_delivery: bool) -> None:
        if self._gate.breaker.is_open:
            self._gate.breaker.probe_failed(time.monotonic(), cost_a_delivery=cost_a_delivery)
