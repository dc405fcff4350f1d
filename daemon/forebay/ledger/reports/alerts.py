"""The alerts that are firing, and the notices about them that each channel has yet to be sent."""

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

# One statement changes an alert and queues its notices, so a crash can neither lose nor double a notice. The `expiring`
# alert fires again each day, because a notice counts only the submissions that were about to expire then.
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

# Only a channel's oldest notice can be taken, so that a "resolved" notice never arrives before its "firing" notice.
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


async def update_alerts(
    ledger: Ledger, findings: Sequence[tuple[Finding, str]], *, hold_s: float, channels: Sequence[str]
) -> list[Row]:
    """Fire and clear alerts to match `findings`, a list of (finding, the alert's owner). Returns the changed alerts.

    An alert fires once its finding has lasted for `hold_s`, and clears once the finding has been absent that long.
    """
    rows = {(each.alert, each.subject): (each.alert, each.subject, str(each), owner) for each, owner in findings}
    columns = list(zip(*rows.values(), strict=True)) or [()] * 4
    at_once = [name for name, alert in ALERTS.items() if alert.at_once]
    async with ledger.shared.transaction() as connection:
        await connection.execute(_LOCK)
        await connection.execute(_SEEN, *columns)
        await connection.execute(_UNSEEN, *columns[:2])
        return [row[0] for row in await connection.fetch(_FIRE_AND_CLEAR, hold_s, at_once, channels)]


async def firing_alerts(ledger: Ledger) -> list[Row]:
    return [dict(row) for row in await ledger.shared.fetch(_FIRING)]


async def take_notice(ledger: Ledger, channel: str, for_s: float) -> tuple[int, Row] | None:
    for position, content in await ledger.shared.fetch(_TAKE_NOTICE, channel, for_s):
        return position, content
    return None


async def notice_sent(ledger: Ledger, channel: str, position: int) -> None:
    await ledger.shared.fetch(_NOTICE_SENT, channel, position)
