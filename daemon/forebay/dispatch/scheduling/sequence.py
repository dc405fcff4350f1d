"""What a delivery waits for: the destinations that it comes `after`, and earlier deliveries under `order_by`."""

import asyncio
import math
from contextlib import suppress
from itertools import starmap

from forebay.config.routing import ancestors
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.queue.claims import Claims
from forebay.ledger.queue.ordering import Ordering
from forebay.ledger.queue.results import Replies
from forebay.model.deliveries import Claim, Transition
from forebay.model.outcomes import Deferred, Suppressed
from forebay.model.states import State
from forebay.model.submissions import Submission

_LONGEST_RECHECK_S = 300


class Blocked(Deferred):
    """Another delivery must end first, and wakes this one when it does. The wait matters only if that is missed."""


class Sequencer:
    def __init__(self, config: Config, ledger: Ledger, claims: Claims) -> None:
        destinations = config.destinations
        self._destinations = destinations
        self._claims = claims
        self._replies = Replies(ledger)
        self._ancestors = {name: ancestors(name, destinations) for name in destinations}
        self._orderings = {
            name: Ordering(ledger, name, each.ordering, each.order_value)
            for name, each in destinations.items()
            if each.ordering
        }
        self._sending: dict[str, tuple[str, bytes]] = {}  # by delivery key, its destination and order key
        self.followers: dict[str, list[str]] = {}  # the destinations that come directly after each
        for name, destination in destinations.items():
            for earlier in destination.after:
                self.followers.setdefault(earlier, []).append(name)
        self.involved = {*self.followers, *self._orderings, *(name for name in destinations if self._ancestors[name])}

    def share_turns_with(self, other: "Sequencer") -> None:
        self._sending = other._sending

    async def require_turn(self, claim: Claim, submission: Submission) -> None:
        """Raises `NotDone` unless the delivery may go now, and gives the submission the results that it may read."""
        await self._require_earlier_destinations(claim, submission)
        order_key = await self._require_earlier_submissions(claim, submission)
        # A replayed delivery is earlier than one that may be on its way.
        if order_key:
            if (claim.destination, order_key) in self._sending.values():
                raise Deferred("behind another delivery with the same order_by", wait_s=1)
            self._sending[claim.key] = claim.destination, order_key

    def release(self, key: str) -> None:
        """Call this however the attempt ends."""
        self._sending.pop(key, None)

    async def read_results(self, claim: Claim, submission: Submission) -> dict[str, State | None]:
        """Gives the submission the results that this delivery may read. Returns the state of each that it follows."""
        names = [] if submission.is_opt_out else self._ancestors[claim.destination]
        read = await asyncio.gather(*(self._replies.result_at(submission.id, name) for name in names))
        results = dict(zip(names, read, strict=True))
        submission.results = {name: each.values for name, each in results.items() if each.state is State.DELIVERED}
        return {name: results[name].state for name in self._destinations[claim.destination].after if name in results}

    async def attempt_ended(self, transition: Transition, submission: Submission) -> None:
        """Call this once the transition is recorded. It wakes whatever can now go."""
        claim, name = transition.claim, transition.claim.destination
        ordering = self._orderings.get(name)
        order_key = ordering.key_of(submission, claim.key) if ordering else None
        if transition.state is not State.PENDING:
            waking = [(submission.id, follower) for follower in self.followers.get(name, ())]
            if ordering and order_key and (following := await ordering.first(order_key, submission.id)):
                waking.append((following, name))
            await asyncio.gather(*starmap(self._claims.wake, waking))
        elif isinstance(transition.outcome, Blocked):
            # What it waits for may have ended while it was claimed, when it could not be woken.
            with suppress(Blocked):
                with suppress(Suppressed):
                    await self._require_earlier_destinations(claim, submission)
                    await self._require_earlier_submissions(claim, submission)
                await self._claims.wake(submission.id, name)

    async def _require_earlier_destinations(self, claim: Claim, submission: Submission) -> None:
        settings, states = self._destinations[claim.destination], await self.read_results(claim, submission)
        # One that does not exist is waited for: its destination may have been renamed, or may yet be backfilled.
        left_s, unended = (settings.after_wait or math.inf) - claim.age_s, [State.PENDING, State.SENDING, None]
        if not settings.after_wait:
            if {State.SUPPRESSED, State.CANCELLED}.intersection(states.values()):
                raise Suppressed("after")
            unended.append(State.DEAD)  # it may yet be replayed
        if left_s > 0 and (awaited := [name for name, state in states.items() if state in unended]):
            raise Blocked(f"after {awaited[0]}", wait_s=min(_recheck_s(claim), left_s))

    async def _require_earlier_submissions(self, claim: Claim, submission: Submission) -> bytes | None:
        """Returns its order key, if it has one."""
        ordering = self._orderings.get(claim.destination)
        if not ordering or not (order_key := ordering.key_of(submission, claim.key)):
            return None
        if (first := await ordering.first(order_key, submission.id)) and first < submission.id:
            raise Blocked("behind an earlier delivery with the same order_by", wait_s=_recheck_s(claim))
        return order_key


def _recheck_s(claim: Claim) -> float:
    return min(max(claim.age_s, 1), _LONGEST_RECHECK_S)
