"""Tracks which instances are running, and which instance holds each integration's lease.

Only the instance that holds an integration's lease (its "owner") may call that integration's API.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from asyncpg import Record

from forebay import __version__
from forebay.ledger import Ledger
from forebay.model.deliveries import Lease

LEASE_S = 8
# An owner stops making calls this long before its lease expires and another instance could take over.
_MARGIN_S = 1
# A heartbeat is several database writes in a row. When writes are slow, leases and check-ins are extended by the time
# that this many writes take.
_WRITES_ALLOWED_FOR = 5

# An SQL expression on the `lease` table: the seconds left of an integration's cooldown (its pause after a 429).
COOLDOWN_LEFT_S = "greatest(least(date_part('epoch', cooldown_until - now()), cooldown_s), 0)"

_JOIN = """
    with gone as (delete from instance where seen_at < now() - interval '1 hour' and id <> $1)
    insert into instance (id, version, digests, offers, broker_ok) values ($1, $2, $3, '{}', true)
    on conflict (id) do update set digests = excluded.digests
"""
_ADD_LEASES = "insert into lease (integration) select unnest($1::text[]) order by 1 on conflict do nothing"
_CHECK_IN = """
    update instance set offers = $2, broker_ok = $3, crashes = $4, seen_at = now() + $5 * interval '1 second'
    where id = $1 returning 1
"""
_OFFERS = "select id, offers from instance where seen_at > now() - interval '3 seconds'"
_HOLDERS = "select integration, holder from lease where expires_at > now()"
_FORMS = f"""
    select distinct substr(name, length('forms.') + 1) from instance, jsonb_object_keys(digests) as name
    where seen_at > now() - interval '{LEASE_S} seconds' and name like 'forms.%'
    union select name from job_declaration where declared_at > now() - interval '{LEASE_S} seconds'
"""

# An expired lease can still be renewed if its epoch is unchanged, which shows that no other instance has taken it.
_RENEW = """
    update lease l
    set expires_at = now() + $6 * interval '1 second', last_call_at = now() + $6 * interval '1 second',
        cooldown_until = now() + r.cooldown_s * interval '1 second', cooldown_s = r.cooldown_s, report = r.report
    from unnest($2::text[], $3::bigint[], $4::float8[], $5::jsonb[]) as r (integration, epoch, cooldown_s, report)
    where l.integration = r.integration and l.epoch = r.epoch and l.holder = $1
    returning l.integration, l.paused, l.resumes
"""

_ACQUIRE = f"""
    update lease l
    set holder = $1, epoch = l.epoch + 1, report = '{{}}',
        expires_at = now() + $3 * interval '1 second', last_call_at = now() + $3 * interval '1 second'
    from (
        select *, {COOLDOWN_LEFT_S} as cooldown_left_s from lease
        where integration = any ($2) and (expires_at <= now() or holder = $1)
        for update skip locked
    ) as before
    where l.integration = before.integration
    returning l.integration, l.epoch, l.paused, l.resumes,
        greatest(date_part('epoch', now() - before.last_call_at), 0), before.cooldown_left_s
"""

_RELEASE = """
    update lease
    set holder = null, expires_at = 'epoch', report = '{}', cooldown_s = $4,
        last_call_at = now() - $3 * interval '1 second', cooldown_until = now() + $4 * interval '1 second'
    where integration = $1 and epoch = $2
"""

_PAUSE = "update lease set paused = true where integration = $1 and not paused returning true"

_RESUME = f"""
    update lease set paused = false, resumes = resumes + 1, cooldown_until = now(), cooldown_s = 0
    where integration = $1 and (paused or {COOLDOWN_LEFT_S} > 0 or report -> 'outages' <> '{{}}')
    returning true
"""


@dataclass(frozen=True)
class Handover:
    """What an integration's next owner needs to know about the previous owner's calls."""

    quiet_s: float  # seconds for which the previous owner is known to have made no call
    cooldown_s: float


class Orders(NamedTuple):
    """An operator's pause and resume commands for one integration."""

    paused: bool
    resumes: int  # how many times an operator has resumed the integration; each resume ends any cooldown


@dataclass(frozen=True)
class Grant:
    lease: Lease
    orders: Orders
    handover: Handover


class Cluster:
    def __init__(self, ledger: Ledger) -> None:
        self._steady = ledger.steady
        self._shared = ledger.shared
        self._names = ledger.names.integrations
        self._heartbeats_s = ledger.heartbeats_s
        self._granted_s: float = LEASE_S  # the longest lease that a holder may be relying on

    def deadline(self, now: float) -> float:
        """Return the time at which API calls must stop unless the lease is renewed again.

        Call this just before `acquire` or `renew`, so that the deadline can be too early but never too late.
        """
        return now + LEASE_S + self._extra_s - _MARGIN_S

    @property
    def _extra_s(self) -> float:
        return _WRITES_ALLOWED_FOR * min(self._heartbeats_s)

    async def _heartbeat_write(self, sql: str, *arguments: object) -> list[Record]:
        began = time.monotonic()
        rows = await self._steady.fetch(sql, *arguments)
        self._heartbeats_s.append(time.monotonic() - began)
        return rows

    async def enrol(self, integrations: Sequence[str]) -> None:
        await self._steady.fetch(_ADD_LEASES, self._names.all_stored(integrations))

    async def join(self, instance: str, digests: Mapping[str, str]) -> None:
        await self._steady.fetch(_JOIN, instance, __version__, digests)

    async def check_in(
        self, instance: str, offers: Mapping[str, int], broker_ok: bool, crashes: Mapping[str, object]
    ) -> bool:
        """Record this instance's heartbeat. Returns False if the instance is not registered, and must call `join`."""
        stored = {self._names.stored(name): score for name, score in offers.items()}
        return bool(await self._heartbeat_write(_CHECK_IN, instance, stored, broker_ok, crashes, self._extra_s))

    async def leave(self, instance: str) -> None:
        await self._steady.fetch("delete from instance where id = $1", instance)

    async def offers(self) -> dict[str, dict[str, int]]:
        return {instance: self._names.by_name(each.items()) for instance, each in await self._steady.fetch(_OFFERS)}

    async def holders(self) -> dict[str, str]:
        return self._names.by_name(await self._steady.fetch(_HOLDERS))

    async def forms(self) -> set[str]:
        """Return the names of the forms that any running instance has, or that a new job is about to add."""
        return {row[0] for row in await self._shared.fetch(_FORMS)}

    async def acquire(self, instance: str, integrations: Sequence[str]) -> list[Grant]:
        names = {self._names.stored(name): name for name in integrations}
        length_s = LEASE_S + self._extra_s
        self._granted_s = max(self._granted_s, length_s)
        rows = await self._heartbeat_write(_ACQUIRE, instance, list(names), length_s)
        return [Grant(Lease(names[row[0]], row[1]), Orders(*row[2:4]), Handover(*row[4:])) for row in rows]

    async def renew(self, instance: str, held: Sequence[tuple[Lease, float, dict[str, Any]]]) -> dict[str, Orders]:
        """Renew leases. `held` has (lease, cooldown in seconds, status report) for each lease.

        Returns integration name -> its pause and resume state, for the leases that are still held.
        """
        names = {self._names.stored(lease.integration): lease.integration for lease, *_ in held}
        rows = [(self._names.stored(lease.integration), lease.epoch, *state) for lease, *state in held]
        length_s = LEASE_S + self._extra_s
        # If the database's reply is lost, this instance still relies on the previous lease length. So a shorter length
        # takes effect one renewal late.
        self._granted_s = max(self._granted_s, length_s)
        renewed = await self._heartbeat_write(_RENEW, instance, *zip(*rows, strict=True), self._granted_s)
        self._granted_s = length_s
        return {names[stored]: Orders(*orders) for stored, *orders in renewed}

    async def release(self, lease: Lease, handover: Handover) -> None:
        stored = self._names.stored(lease.integration)
        await self._steady.fetch(_RELEASE, stored, lease.epoch, handover.quiet_s, handover.cooldown_s)

    async def set_paused(self, integration: str, paused: bool) -> bool:
        """Pause or resume an integration. Returns whether anything changed."""
        stored = self._names.stored(integration)
        await self._shared.fetch(_ADD_LEASES, [stored])
        return bool(await self._shared.value(_PAUSE if paused else _RESUME, stored))
