"""Which alerts are firing, and the notices of them that are still to be sent."""

from collections.abc import Sequence

from forebay.ledger import Ledger
from forebay.ledger.reports.queries import Row
from forebay.model.findings import ALERTS, Finding

_LOCK = "select pg_advisory_xact_lock('alert'::regclass::oid::bigint)"

_SEEN = """
    insert into alert (name, subject, summary, owner, turning_since)
    select *, now() from unnest($1::text[], $2::text[], $3::text[], $4::text[])
    on conflict (name, subject) do update set summary = excluded.summary, owner = excluded.owner,
        turning_since = case when alert.fired_at is null then alert.turning_since end
"""

_UNSEEN = """
    with passing as (
        delete from alert
        where fired_at is null and (name, subject) not in (select * from unnest($1::text[], $2::text[]))
    )
    update alert set turning_since = coalesce(turning_since, now())
    where fired_at is not null and (name, subject) not in (select * from unnest($1, $2))
"""

# The change and its notices are one statement, so each is announced once whoever dies when.
# `expiring` is repeated each day, because each notice counts only what was then about to be deleted.
_FIRE_AND_CLEAR = """
    with fired as (
        update alert set fired_at = now(), turning_since = null
        where (fired_at is null and (name = any ($2) or turning_since <= now() - $1 * interval '1 second'))
            or (name = 'expiring' and turning_since is null and fired_at < now() - interval '1 day')
        returning *, 'firing' as status
    ), cleared as (
        delete from alert where fired_at is not null and turning_since <= now() - $1 * interval '1 second'
        returning *, 'resolved' as status
    ), changed as (
        select jsonb_build_object(
            'status', status, 'alert', name, 'subject', subject, 'summary', summary, 'owner', owner, 'since', began_at
        ) as content
        from (select * from fired union all select * from cleared) as either
    ), announced as (
        insert into notice (channel, content) select channel, content from changed, unnest($3::text[]) as channel
    ), abandoned as (
        delete from notice where at < now() - interval '1 day'
    )
    select content from changed
"""

# Only a channel's first notice can be taken, so that no recovery overtakes its alert.
_TAKE_NOTICE = """
    update notice set due_at = now() + $2 * interval '1 second'
    where channel = $1 and position = (select min(position) from notice where channel = $1) and due_at <= now()
    returning position, content || jsonb_build_object('id', id)
"""

_NOTICE_SENT = """
    with sent as (delete from notice where channel = $1 and position = $2 returning content, at)
    insert into expiry_warning (place, raised_at)
    select coalesce((
        select stored from storage_name where kind = 'destinations' and name = content ->> 'subject' and not is_merged
    ), content ->> 'subject'), at
    from sent where content @> '{"alert": "expiring", "status": "firing"}'
    on conflict do nothing
"""

_FIRING = """
    select name, subject, summary, owner, began_at, fired_at, turning_since is not null as is_clearing
    from alert where fired_at is not null order by fired_at
"""


class AlertBook:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared

    async def observe(
        self, findings: Sequence[tuple[Finding, str]], *, hold_s: float, channels: Sequence[str]
    ) -> list[Row]:
        """Takes each finding that has an alert, with the alert's owner. Returns the alerts that fired or cleared.

        An alert fires once its finding has lasted for `hold_s`, and clears once the finding has been absent that long.
        """
        rows = {(each.alert, each.subject): (each.alert, each.subject, str(each), owner) for each, owner in findings}
        columns = list(zip(*rows.values(), strict=True)) or [()] * 4
        at_once = [name for name, alert in ALERTS.items() if alert.at_once]
        async with self._database.transaction() as connection:
            await connection.execute(_LOCK)
            await connection.execute(_SEEN, *columns)
            await connection.execute(_UNSEEN, *columns[:2])
            return [row[0] for row in await connection.fetch(_FIRE_AND_CLEAR, hold_s, at_once, channels)]

    async def firing(self) -> list[Row]:
        return [dict(row) for row in await self._database.fetch(_FIRING)]

    async def take_notice(self, channel: str, for_s: float) -> tuple[int, Row] | None:
        for position, content in await self._database.fetch(_TAKE_NOTICE, channel, for_s):
            return position, content
        return None

    async def notice_sent(self, channel: str, position: int) -> None:
        await self._database.fetch(_NOTICE_SENT, channel, position)
