"""The scheduler: moves waiting deliveries through their gates, for the destinations that this instance owns.

A *gate* is a reason to wait, such as `after` or `order_by` (see `Gate`). A waiting delivery stays in PostgreSQL, with
no broker message. Any change that may end a wait also inserts a *wakeup* row in the same transaction. The scheduler
reads only the deliveries that the wakeups refer to, so a waiting delivery costs nothing.
"""

import heapq
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import structlog

from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.scheduling.lanes import Lanes
from forebay.dispatch.scheduling.rules import Rule, next_gate
from forebay.ledger import Ledger
from forebay.ledger.db.database import BadRow
from forebay.ledger.queue.gates import WAKEUPS_AT_ONCE, Gates, Line, Move, PartitionQueue, Waiting, Wakeup, due_wakeups
from forebay.model.states import Gate, State

log = structlog.get_logger()

_DAMAGED_RETRY_S = 20
_POLL_S = 0.1  # polling finds the wakeups that other processes have added, and the wakeups that have become due
# A delivery that is handed straight to the dispatcher is also published to the broker after this long, unless it has
# been claimed by then.
_HAND_OVER_S = 1


@dataclass
class _Round:
    """The delivery moves and the new wakeups that result from one pass over a destination's wakeups."""

    moves: dict[str, Move] = field(default_factory=dict)  # by delivery key
    later: list[Wakeup] = field(default_factory=list)

    def move(self, delivery: Waiting, to: Gate | None, delay_s: float = 0, publish_in_s: float = 0) -> None:
        self.moves[delivery.ticket.key] = Move(delivery, to, delay_s, publish_in_s)


class Gatekeeper:
    """Decides which of one destination's deliveries pass their gates."""

    def __init__(
        self, ledger: Ledger, gates: Gates, destination: str, rule: Rule, limiter: Limiter, lanes: Lanes
    ) -> None:
        self.destination = destination
        self._ledger = ledger
        self._rule = rule
        self._limiter = limiter
        self._lanes = lanes
        self._gates = gates

    async def answer(self, wakeups: Mapping[int, Wakeup]) -> Sequence[Wakeup]:
        """Process these wakeups (wakeup id -> wakeup) and delete them. Returns the future wakeups that were added."""
        try:
            return await self._answer(wakeups)
        except BadRow as error:  # bisect, to find the wakeup that refers to the damaged row
            each = list(wakeups.items())
            if len(each) > 1:
                halves = each[: len(each) // 2], each[len(each) // 2 :]
                return [later for half in halves for later in await self.answer(dict(half))]
            log.warning("a waiting delivery is damaged, and is skipped", destination=self.destination, error=str(error))
            await self._gates.move(list(wakeups), [], [each[0][1]._replace(wait_s=_DAMAGED_RETRY_S)])
            return []

    async def _answer(self, wakeups: Mapping[int, Wakeup]) -> Sequence[Wakeup]:
        orders, partitions, submissions = dict[bytes, Wakeup](), dict[bytes, Wakeup](), dict[bytes, Wakeup]()
        for each in wakeups.values():
            {Gate.ORDER: orders, Gate.PARTITION: partitions}.get(each.gate, submissions).setdefault(each.subject, each)

        decided = _Round()
        if partitions and (limits := self._limiter.partitions.get(self.destination)):
            for queue in await self._gates.partitions(list(partitions), limits.queue_size(self._limiter.now())):
                self._share(queue, partitions[queue.key], decided)
        for order_key, line in (await self._gates.lines(list(orders)) if orders else {}).items():
            self._keep_order(line, orders[order_key], decided)
        for subject, delivery in (await self._gates.waiting(list(submissions)) if submissions else {}).items():
            self._advance(delivery, submissions[subject], decided)

        moved = await self._gates.move(list(wakeups), list(decided.moves.values()), decided.later)
        for key, ticket in moved.items():
            if decided.moves[key].publish_in_s:
                self._lanes.hand_over(self.destination, decided.moves[key].delivery.lane, ticket)
            else:
                (self._ledger.gated if decided.moves[key].to else self._ledger.queued).ring()
        return decided.later

    def _advance(self, delivery: Waiting, wakeup: Wakeup, decided: _Round) -> None:
        """Move a delivery on from a gate that depends only on the time and on its own submission's deliveries."""
        gate, delay_s = delivery.gate, 0.0
        if gate is Gate.NEW:
            gate, delay_s = self._place(delivery, decided)
            if delivery.is_sending:  # it was claimed before the rule changed; if the call fails, it must join its line
                gate = Gate.NEW if delivery.order_key else None
            decided.move(delivery, gate, delay_s)
        elif gate is Gate.SETTING and wakeup.gate is Gate.AFTER:  # it may have been waiting for a predecessor's result
            decided.move(delivery, Gate.NEW)
        elif gate in (Gate.SCHEDULED, Gate.DUE) and delivery.due_in_s > 0:
            decided.later.append(wakeup._replace(wait_s=delivery.due_in_s))
        elif gate is Gate.SCHEDULED:
            decided.move(delivery, Gate.AFTER if self._gates.after else Gate.ORDER)
        elif gate is Gate.DUE:
            decided.move(delivery, Gate.PARTITION)
        elif gate is Gate.AFTER:
            self._follow(delivery, wakeup, decided)

    def _place(self, delivery: Waiting, decided: _Round) -> tuple[Gate | None, float]:
        """Compute a delivery's order key and partition key. Returns its first gate, and its delay in seconds."""
        for gate, old_key in ((Gate.ORDER, delivery.order_key), (Gate.PARTITION, delivery.partition_key)):
            if old_key:  # wake any deliveries that waited behind this delivery under its old order or partition key
                decided.later.append(Wakeup(gate, delivery.lane, old_key))
        if delivery.submission is None:
            delivery.order_key = delivery.partition_key = None
            return None, 0
        rule = self._ledger.rules.get(self.destination, self._rule)  # a reload may have changed the forms
        place = rule.place(delivery.submission, delivery.ticket.key, delivery.run_in_s)
        delivery.order_key, delivery.partition_key = place.order_key, place.partition_key
        is_backing_off = place.gate is Gate.PARTITION and delivery.due_in_s > 0
        return Gate.DUE if is_backing_off else place.gate, place.delay_s

    def _follow(self, delivery: Waiting, wakeup: Wakeup, decided: _Round) -> None:
        """Handle the gate `AFTER`: move a delivery on once its predecessors (the deliveries in `after`) have ended.

        A predecessor that does not exist is waited for too, since it may yet be backfilled.
        """
        settings = self._rule.settings
        endings = [(delivery.predecessors or {}).get(name) for name in self._gates.after]
        states = {each and each.state for each in endings}
        # A dead predecessor may yet be replayed. With `after_wait`, the delivery goes ahead without that predecessor.
        awaited = {None, State.PENDING, State.SENDING} | (set() if settings.after_wait else {State.DEAD})
        if not settings.after_wait and states & {State.SUPPRESSED, State.CANCELLED}:
            ready_s_ago = math.inf  # the attempt will suppress this delivery, so skip its `delay`
        elif not states & awaited:
            ready_s_ago = min(each.ended_s_ago or 0 for each in endings if each)
        elif not settings.after_wait:
            return
        elif (ready_s_ago := delivery.age_s - settings.after_wait) < 0:
            decided.later.append(wakeup._replace(wait_s=-ready_s_ago))
            return
        delay_s = max(settings.delay - ready_s_ago, 0)
        due_in_s = max(delay_s, delivery.due_in_s)
        decided.move(delivery, next_gate(Gate.AFTER, delivery.order_key, delivery.partition_key, due_in_s), delay_s)

    def _keep_order(self, line: Line, wakeup: Wakeup, decided: _Round) -> None:
        """Handle the gate `ORDER`: of the deliveries with one order key (a line), let only the earliest through."""
        first, has_turn = line.first, line.has_turn
        if line.may_be_incomplete:
            decided.later.append(wakeup._replace(wait_s=_POLL_S))
        elif has_turn:
            # If an earlier delivery has joined the line, as after a replay, move the current delivery back to the gate.
            # The earlier delivery is released in a later round, because this move fails if the current delivery is
            # claimed first.
            if has_turn.ticket.key != first.ticket.key and not has_turn.is_sending:
                decided.move(has_turn, Gate.ORDER)
        elif first.gate is Gate.ORDER:
            gate = next_gate(Gate.ORDER, first.order_key, first.partition_key, first.due_in_s)
            # Hand the delivery straight to the dispatcher if possible. A line moves one delivery at a time, so passing
            # each through the broker would halve its speed.
            is_direct = not gate and first.due_in_s <= 0 and self._lanes.is_idle(self.destination, first.lane)
            decided.move(first, gate, publish_in_s=_HAND_OVER_S if is_direct else 0)

    def _share(self, queue: PartitionQueue, wakeup: Wakeup, decided: _Round) -> None:
        """Handle the gate `PARTITION`: release the deliveries that the partition's turn and its limits allow."""
        released, wait_s = self._limiter.partitions[self.destination].take_turn(queue, self._limiter.now())
        for delivery in released:
            decided.move(delivery, None)
        if wait_s:
            decided.later.append(wakeup._replace(wait_s=wait_s))


class GateRunner:
    """Passes each due wakeup to its destination's gatekeeper."""

    def __init__(self, ledger: Ledger, gatekeepers: Callable[[], Sequence[Gatekeeper]]) -> None:
        self._ledger = ledger
        self._gatekeepers = gatekeepers
        self._timers: list[float] = []  # a heap of the times of partitions' next wakeups

    async def run_round(self) -> None:
        """Wait until a wakeup may be due, then pass all the due wakeups to their gatekeepers."""
        await self._ledger.gated.wait(min([_POLL_S, *(at - time.monotonic() for at in self._timers[:1])]))
        while self._timers and self._timers[0] <= time.monotonic():
            heapq.heappop(self._timers)
        if not (gatekeepers := {each.destination: each for each in self._gatekeepers()}):
            return
        for destination, wakeups in (await due_wakeups(self._ledger, list(gatekeepers))).items():
            for each in await gatekeepers[destination].answer(wakeups):
                # Set an exact timer for these wakeups, because waking late would leave part of a partition's rate
                # unused.
                if each.gate is Gate.PARTITION or not each.wait_s:
                    heapq.heappush(self._timers, time.monotonic() + each.wait_s)
            if len(wakeups) == WAKEUPS_AT_ONCE:
                self._ledger.gated.ring()
