"""Queries for status and look-ups. None of them reads a payload or scans history."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.cluster.leases import COOLDOWN_LEFT_S, LEASE_S
from forebay.ledger.db.paging import AFTER_EVERY_ID
from forebay.ledger.reports.periods import ANY_STATE, fold_into_periods
from forebay.model.states import State

_KEPT = """
    select d.destination, sum(cardinality(d.kept))
    from submission s, lateral (select * from delivery where submission_id = s.id offset 0) as d
    where s.batch_id = $1 and d.kept is not null group by 1 order by 1
"""


async def values_kept(ledger: Ledger, batch_id: str) -> dict[str, int]:
    """For each destination, how many existing values the batch did not overwrite. Zero counts are left out."""
    return ledger.names.destinations.by_name(await ledger.shared.fetch(_KEPT, batch_id))


Row = dict[str, Any]

RECENT_S = 30

# Matches the rows of `tally_change` whose latest time is kept in the SQL table `activity`.
IS_ACTIVITY = "n > 0 and (counter = 'received' or counter in ('delivered', 'dead') and dated is null)"

_FOLD_TALLIES = f"""
    with old as (
        delete from tally_change
        where at < now() - interval '{RECENT_S} seconds'
            and (select pg_try_advisory_xact_lock('tally'::regclass::oid::bigint))
        returning *
    ), latest as (
        insert into activity as a select name, counter, max(at) from old where {IS_ACTIVITY} group by name, counter
        on conflict (name, counter) do update set last_at = greatest(a.last_at, excluded.last_at)
    ), periods as (
        {fold_into_periods("old")}
    )
    insert into tally select name, counter, sum(n) from old group by name, counter
    on conflict (name, counter) do update set n = tally.n + excluded.n
"""

# When a replay makes an ended delivery pending again, the decrease is ignored, so the replay counts as an arrival.
_MOVEMENTS = f"""
    select name, max(age_s),
        sum(n) filter (where counter in ('pending', 'sending') or n > 0)::bigint,
        coalesce(sum(n) filter (where counter in ('delivered', 'suppressed', 'dead') and n > 0), 0)::bigint,
        coalesce(sum(n) filter (where counter = 'delivered' and n > 0), 0)::bigint
    from tally_change, date_part('epoch', now() - at) as age_s
    where age_s < {RECENT_S} and counter = any ({ANY_STATE})
    group by name, floor(age_s * 4)
"""

_CALLS_RESERVED = """
    select coalesce(sum(calls), 0) from quota_block
    where integration = $1 and used_by > now() - $2 * interval '1 second'
"""

_INSTANCES = f"""
    select id, version, broker_ok, crashes, broker, digests from instance
    where seen_at > now() - interval '{LEASE_S} seconds' order by id
"""

_LEASES = f"""
    select integration, paused, case when expires_at > now() then holder end as owner,
        {COOLDOWN_LEFT_S} as cooldown_s,
        case when expires_at > now() then report else '{{}}' end as report
    from lease where integration <> all ($1) order by integration
"""

_SUBMISSION = """
    select id::text, form, received_at, batch_id::text, quarantine, octet_length(payload) = 0 as erased from submission
    where id = coalesce(
        (select submission_id from delivery where key = $1),
        (select submission_id from submission_alias where id = $1),
        $1
    )
"""


_DELIVERIES = """
    select destination, key::text, state::text, attempts, reason, lane::text,
        case when state = 'pending' and (gate is null or due_at > now()) then due_at end as due_at, finished_at,
        case when state = 'pending' and gate = 'setting' then waiting_for end as waiting_for,
        gate::text, case when first_due_at > now() then first_due_at end as falls_due_at,
        coalesce(left_out, '{}') as left_out, coalesce(kept, '{}') as kept
    from delivery where submission_id = $1 order by destination
"""

# A delivery that is still damaged is retried, and so fails again, well within two minutes.
_DAMAGED = """
    select x.key::text, error from damaged_delivery x
    where tried_at > now() - interval '2 minutes' and (select finished_at is null from delivery where key = x.key)
    order by x.key
"""

_ATTEMPTS = """
    select key::text, at, outcome, status, cause, duration_ms from attempt where key = any ($1) order by at
"""

_BATCH_COLUMNS = "id::text, form, received_at, on_finished, deadline, finished_at, source, intake"
_BATCH = f"select {_BATCH_COLUMNS} from batch where id = $1"
_BATCHES = f"""
    select {_BATCH_COLUMNS} from batch b where id < $2 and ($3::text[] is null or form = any ($3))
    order by b.id desc limit $1
"""

_BATCH_COUNTS = """
    select d.destination, d.state::text, count(*)
    from submission s, lateral (select * from delivery where submission_id = s.id offset 0) as d
    where s.batch_id = $1 group by 1, 2 order by 1
"""

_DEAD = """
    select d.key::text, d.generation, d.destination, d.submission_id::text, d.reason, d.attempts,
        d.finished_at as died_at, last.status, last.cause
    from (
        select newest.* from unnest($1::text[]) as q (destination), lateral (
            select * from delivery
            where state = 'dead' and destination = q.destination and ($2::text is null or reason = $2)
                and ($4::text[] is null or (select form = any ($4) from submission where id = submission_id))
            order by finished_at desc limit $3
        ) as newest
        order by finished_at desc limit $3
    ) as d left join lateral (
        select status, cause from attempt where key = d.key order by at desc limit 1
    ) as last on true
    order by d.finished_at desc
"""

_DEAD_MARKS = """
    select q.destination, coalesce(t.n, 0), (
        select finished_at from delivery where state = 'dead' and destination = q.destination
        order by finished_at desc limit 1
    )
    from unnest($1::text[]) as q (destination)
        left join (select * from total where counter = 'dead') as t on t.name = q.destination
"""


_LEFT_OUT = """
    select q.destination, array(
        select distinct name || ' (' || reason || ')'
        from (
            select left_out from delivery
            where left_out is not null and destination = q.destination
                and finished_at > now() - $2 * interval '1 second'
            order by finished_at desc limit 100
        ) as newest, jsonb_each_text(left_out) as each (name, reason)
        order by 1 limit 10
    )
    from unnest($1::text[]) as q (destination)
"""


class Movement(NamedTuple):
    """The deliveries that arrived and ended at one destination in a quarter of a second."""

    age_s: float
    arrived: int
    finished: int
    delivered: int = 0  # the finished deliveries that were delivered


class Reports:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names
        self._destinations = ledger.names.destinations

    async def fold_tallies(self) -> None:
        await self._database.fetch(_FOLD_TALLIES)

    async def totals(self) -> dict[tuple[str, str], int]:
        """Counters, keyed by (destination, state) and by (form, "received")."""
        totals: dict[tuple[str, str], int] = defaultdict(int)
        for name, counter, n in await self._database.fetch("select * from total"):
            totals[self._names.counted(name, counter)] += n
        return dict(totals)

    async def movements(self) -> dict[str, list[Movement]]:
        """Each destination's movements in the last `RECENT_S` seconds."""
        movements = defaultdict(list)
        for name, age_s, arrived, *ended in await self._database.fetch(_MOVEMENTS):
            movements[self._destinations.configured(name)].append(Movement(age_s, arrived or 0, *ended))
        return movements

    async def calls_reserved(self, integration: str, window_s: float) -> int:
        return int(await self._database.value(_CALLS_RESERVED, self._names.integrations.stored(integration), window_s))

    async def instances(self) -> list[Row]:
        return await self._rows(_INSTANCES)

    async def stuck_spooled_posts(self) -> dict[str, int]:
        """How many spooled posts cannot be stored, for each reason."""
        sql = "select problem, count(distinct id) from spool_piece where problem is not null group by problem"
        return dict(map(tuple, await self._database.fetch(sql)))

    async def damaged_deliveries(self) -> dict[str, str]:
        """Return delivery key -> error, for each unfinished delivery whose row PostgreSQL recently could not use."""
        return dict(map(tuple, await self._database.fetch(_DAMAGED)))

    async def leases(self) -> list[Row]:
        return await self._rows(_LEASES, list(self._names.integrations.merged))

    async def submission(self, id_or_key: str) -> Row | None:
        """A submission with its deliveries, found by its own id or by a delivery's key."""
        for submission in await self._rows(_SUBMISSION, id_or_key):
            return submission | {"deliveries": await self._rows(_DELIVERIES, submission["id"])}
        return None

    async def attempts(self, keys: Sequence[str]) -> list[Row]:
        return await self._rows(_ATTEMPTS, keys)

    async def batches(self, limit: int, before: str | None = None, forms: Sequence[str] | None = None) -> list[Row]:
        return await self._rows(
            _BATCHES, limit, before or AFTER_EVERY_ID, forms and self._names.forms.with_merged(forms)
        )

    async def batch(self, batch_id: str) -> Row | None:
        for batch in await self._rows(_BATCH, batch_id):
            destinations: dict[str, dict[str, int]] = {}
            for name, state, n in await self._database.fetch(_BATCH_COUNTS, batch_id):
                destinations.setdefault(self._destinations.configured(name), dict.fromkeys(map(str, State), 0))[
                    state
                ] = n
            return batch | {"destinations": destinations}
        return None

    async def dead(
        self, destinations: Sequence[str], *, reason: str | None = None, limit: int, forms: Sequence[str] | None = None
    ) -> list[Row]:
        """Dead deliveries, newest first."""
        stored_forms = forms and self._names.forms.with_merged(forms)
        return await self._rows(_DEAD, self._destinations.all_stored(destinations), reason, limit, stored_forms)

    async def dead_marks(self, destinations: Sequence[str]) -> dict[str, tuple[int, datetime | None]]:
        """Return destination -> (the number of dead deliveries, the time when the latest died)."""
        names = {self._destinations.stored(name): name for name in destinations}
        return {names[stored]: (n, at) for stored, n, at in await self._database.fetch(_DEAD_MARKS, list(names))}

    async def left_out(self, destinations: Sequence[str], within_s: float) -> dict[str, list[str]]:
        """Return destination -> the fields that its recent deliveries could not write, each with the reason."""
        return await self._by_destination(_LEFT_OUT, destinations, within_s)

    async def _rows(self, sql: str, *arguments: object) -> list[Row]:
        return self._names.rows(await self._database.fetch(sql, *arguments))

    async def _by_destination(self, sql: str, destinations: Sequence[str], *arguments: object) -> dict[str, Any]:
        rows = await self._database.fetch(sql, self._destinations.all_stored(destinations), *arguments)
        return self._destinations.by_name(rows)
