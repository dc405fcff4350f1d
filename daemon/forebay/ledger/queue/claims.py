"""Claims deliveries for sending, and records the outcome of each attempt.

A claim puts a delivery in the state `sending` under a random token. Every later write checks that token, so an attempt
that has lost its claim cannot overwrite the result of a newer attempt.
"""

import asyncio
import random
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from asyncpg import Record

from forebay.ledger import Ledger
from forebay.ledger.db.database import columns
from forebay.ledger.db.group_commit import GroupCommit
from forebay.ledger.queue import transitions
from forebay.ledger.queue.damaged import NOT_DAMAGED, DamagedDeliveries
from forebay.ledger.queue.results import seal_exchange, seal_result
from forebay.ledger.queue.spool_hold import HELD_AFTER
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission
from forebay.model.deliveries import Claim, Lease, RunId, Ticket, Transition
from forebay.model.errors import LedgerFault
from forebay.model.outcomes import Deferred, Done, NotDone, Withheld
from forebay.model.states import Lane, State
from forebay.model.submissions import Submission

_CLAIM_COLUMNS = f"""
    d.key::text, d.claim, d.destination, d.lane::text, d.attempts,
    date_part('epoch', now() - d.first_due_at) as age_s,
    date_part('epoch', now() - d.doubt_since) as doubt_s, d.partition_key,
    {SUBMISSION_COLUMNS}
"""

_CLAIM = f"""
    with d as ({transitions.CLAIM})
    select {_CLAIM_COLUMNS}, (s.received_at > {HELD_AFTER}) is true as is_ahead_of_spool,
        s.quarantine is not null as is_quarantined,
        (select true from step where key = d.key limit 1) is not null as has_steps
    from d, lateral (select * from submission where id = d.submission_id limit 1) as s
"""

_EXPIRED = f"""
    select {_CLAIM_COLUMNS}
    from delivery d, lateral (select * from submission where id = d.submission_id limit 1) as s
    where d.state = 'sending' and d.claimed_until < now() and (d.destination = any ($1)) is true and {NOT_DAMAGED}
    limit 1000
"""


_UNDER_WAY = f"""
    select {_CLAIM_COLUMNS}, false as was_presumed
    from delivery d, lateral (select * from submission where id = d.submission_id limit 1) as s
    where d.state = 'sending' and (d.destination = $1) is true
"""

# Of the claims given by delivery key ($2) and token ($3), selects the claims whose outcome has not been recorded, or
# has been recorded only as unclear.
_UNFINISHED = f"""
    select {_CLAIM_COLUMNS}, d.state <> 'sending' as was_presumed
    from unnest($2::uuid[], $3::bigint[]) as q (key, token),
        lateral (select * from delivery where key = q.key limit 1) as d,
        lateral (select * from submission where id = d.submission_id limit 1) as s
    where d.claim = q.token and d.destination = $1 and d.state <> 'delivered' and (
        d.state = 'sending' or (select bool_and(outcome = 'unclear') from attempt where key = q.key and claim = q.token)
    )
"""

_CANCELLING = f"select claim from delivery d where key = any ($1::uuid[]) and ({transitions.IS_CANCELLING}) is true"

_NO_RESULT = Done()


class _Request(NamedTuple):
    key: str
    generation: int
    storage_name: str
    token: int
    integration: str
    epoch: int
    visibility_s: float
    destination: str  # the configured name, for the returned `Claim`; not sent to the database


class Claims:
    def __init__(self, ledger: Ledger) -> None:
        self._steady = ledger.steady
        self._shared = ledger.shared
        self._names = ledger.names
        self._keys = ledger.keys
        self._ledger = ledger
        self._queued = ledger.queued
        self._damaged = DamagedDeliveries(ledger)
        self.made = 0  # how many claims this process has made
        self.position = 0  # the highest ledger position seen, for detecting a restore; see cluster/restores.py
        self._claims = GroupCommit(self._damaged.isolating(self._claim_all, lambda request: request.key))
        self._records = GroupCommit(self._damaged.isolating(self._record_all, lambda each: each.claim.key, keep=True))

    def claim(
        self, ticket: Ticket, destination: str, lease: Lease, visibility_s: float
    ) -> asyncio.Future[Claim | None]:
        """Claim a delivery for `visibility_s` seconds. Waits for as long as the database is unavailable.

        The result is None if the broker message (`ticket`) is out of date, or if this instance's lease has ended.
        """
        token = random.getrandbits(63)
        stored, integration = (
            self._names.destinations.stored(destination),
            self._names.integrations.stored(lease.integration),
        )
        return self._claims.submit(
            _Request(ticket.key, ticket.generation, stored, token, integration, lease.epoch, visibility_s, destination)
        )

    def record(self, transition: Transition) -> asyncio.Future[None]:
        """Store an attempt's outcome and the delivery's next state.

        Retries for as long as the database is unavailable.
        """
        return self._records.submit(transition)

    async def renew(self, claims: Sequence[Claim], visibility_s: float) -> None:
        await self._shared.fetch(transitions.RENEW, [c.key for c in claims], [c.token for c in claims], visibility_s)

    async def stop_spam(self, claim: Claim) -> None:
        """Cancel a claimed delivery, unless its submission has been released from quarantine since the claim."""
        await self._shared.fetch(transitions.STOP_CLAIMED_SPAM, claim.key, claim.token)

    async def expired(self, destinations: Sequence[str]) -> list[Claim]:
        # First retry the outcomes that could not be written, so that those claims are not presumed unclear.
        await self._damaged.write_kept()
        names = {self._names.destinations.stored(name): name for name in destinations}
        return [
            self._claim_from(row, names[row["destination"]])
            for row in await self._damaged.fetch(self._shared, _EXPIRED, list(names))
        ]

    async def unfinished(self, destination: str, runs: Collection[RunId] | None = None) -> list[Claim]:
        """Return the claims among `runs` whose real outcome has not been recorded.

        Without `runs`, return the claims of all the destination's deliveries that are in the state `sending`.
        """
        stored = self._names.destinations.stored(destination)
        query = (_UNFINISHED, stored, *zip(*runs, strict=True)) if runs else (_UNDER_WAY, stored)
        claims = []
        for row in await self._shared.fetch(*query):
            claims.append(claim := self._claim_from(row, destination))
            claim.attempts = max(claim.attempts - row["was_presumed"], 0)
        return claims

    async def cancelling(self, claims: Sequence[Claim]) -> set[int]:
        """The tokens of the claims whose tasks have been asked to stop."""
        return {row[0] for row in await self._shared.fetch(_CANCELLING, [each.key for each in claims])}

    async def expire_overdue(self, max_ages: Mapping[str, float]) -> int:
        stored = self._names.destinations.all_stored(max_ages)
        return len(await self._damaged.fetch(self._shared, transitions.EXPIRE, stored, list(max_ages.values())))

    async def unblock(self, destinations: Sequence[str], config_digest: str) -> None:
        """Requeue the deliveries that wait for a missing setting, if the configuration has changed since then."""
        stored = self._names.destinations.all_stored(destinations)
        while await self._damaged.fetch(self._shared, transitions.UNBLOCK, stored, config_digest):
            self._queued.ring()

    async def _claim_all(self, requests: list[_Request]) -> list[Claim | None]:
        arguments = *columns(requests, as_text=7)[:7], self.position
        rows = {row["claim"]: row for row in await self._steady.fetch(_CLAIM, *arguments)}
        self.made += len(rows)
        if self._ledger.rules and any(row["partition_key"] for row in rows.values()):
            self._ledger.gated.ring()
        return [
            self._claim_from(rows[each.token], each.destination) if each.token in rows else None for each in requests
        ]

    def _claim_from(self, row: Record, destination: str) -> Claim:
        submission: Submission | None
        try:
            submission = open_submission(self._ledger, row)
        except LedgerFault:
            submission = None
        return Claim(
            row[0],
            row[1],
            destination,
            Lane(row[3]),
            row[4],
            row[5],
            row[6],
            submission,
            row[7],
            row.get("is_ahead_of_spool", False),
            row.get("is_quarantined", False),
            row.get("has_steps", True),
        )

    async def _record_all(self, changes: list[Transition]) -> list[None]:
        # If two changes concern the same claim, keep the later change. An SQL update would apply only one of them,
        # arbitrarily.
        latest = {(each.claim.key, each.claim.token): each for each in changes}
        await self._steady.fetch(transitions.RECORD, *columns(map(self._record_row, latest.values()), as_text=11))
        self._ledger.recorded.ring()
        if any(each.state is State.PENDING for each in changes):
            self._queued.ring()
        if self._ledger.rules:
            self._ledger.gated.ring()
        return [None] * len(changes)

    def _record_row(self, transition: Transition) -> tuple[object, ...]:
        claim, outcome = transition.claim, transition.outcome
        done = outcome if isinstance(outcome, Done) else _NO_RESULT
        exchange = outcome.exchange if isinstance(outcome, NotDone) else None
        keeps_reply = transition.keeps_result and done is outcome
        worth_logging = outcome.status is not None or not isinstance(outcome, Withheld | Deferred)
        return (
            claim.key,
            claim.token,
            transition.state,
            transition.lane,
            transition.attempts,
            transition.wait_s,
            transition.keeps_message,
            transition.presumed,
            outcome.name if worth_logging else None,
            round(transition.duration_s * 1000),
            outcome.status,
            transition.reason,
            transition.doubt_s,
            self._keys.seal(done.remote_id.encode(), claim.key) if done.remote_id else None,
            outcome.cause or None,
            done.left_out or None,
            # A dict, because asyncpg would read a list as a second array dimension.
            dict.fromkeys(done.kept) if done.kept else None,
            seal_exchange(self._keys, claim.key, exchange) if exchange else None,
            seal_result(self._keys, claim.key, done, keeps_reply) if done.url or keeps_reply else None,
            transition.gate,
            transition.config_digest,
        )
