"""The console's sessions, and the audit log."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal

from forebay.ledger import Ledger
from forebay.ledger.db.paging import in_steps
from forebay.ledger.reports.queries import Row
from forebay.model.ids import new_id

_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

_OPEN = """
    with ended as (delete from console_session where expires_at < now())
    insert into console_session values ($1, $2, now() + $3 * interval '1 second', $4)
"""
_OPEN_AMONG = "select token_hash from console_session where token_hash = any ($1) and expires_at > now()"
# A session from an earlier release has no credential, so its user's name decides.
_CLOSE_OTHERS = "delete from console_session where not coalesce(credential = any ($1::bytea[]), name = any ($2))"

_WRITE = """
    insert into audit (id, actor, action, subject) values ($1, $2, $3, $4)
    on conflict (id) where id is not null do update set subject = excluded.subject
"""
_ADD_SCOPE = """
    insert into audit_scope
    select $1, ids[1], ids[cardinality(ids)], ids from (
        select array(
            select distinct coalesce((select submission_id from delivery where key = given), given)
            from unnest($2::uuid[]) as given order by 1
        ) as ids
    ) as sorted
"""
_NEWEST = """
    select at, actor, action, subject from audit
    where ($2::text is null or actor = $2) and ($3::text is null or action = $3)
        and ($4::text is null or strpos(subject, $4) > 0) and at < coalesce($5::timestamptz, 'infinity')
    order by at desc limit $1
"""
# Like `_NEWEST`, for the submission that has $4 as its id or as a present or earlier delivery key. Entries from earlier
# releases have no scope, but may name the submission or a delivery in their subject.
_TRAIL = """
    with wanted as (
        select coalesce(
            (select submission_id from delivery where key = $4),
            (select submission_id from submission_alias where id = $4),
            $4
        ) as id
    ), written as (
        select array_agg('%' || id || '%') as patterns from (
            select $4 union select id from wanted
            union select key from delivery where submission_id = (select id from wanted)
        ) as names (id)
    ), scoped as (
        select array(
            select entry_id from audit_scope
            where high >= (select id from wanted) and low <= (select id from wanted)
                and (select id from wanted) = any (submission_ids)
        ) as entries
    )
    select at, actor, action, subject from audit
    where ($2::text is null or actor = $2) and ($3::text is null or action = $3)
        and at < coalesce($5::timestamptz, 'infinity')
        and (id = any ((select entries from scoped)::uuid[])
             or subject like any ((select patterns from written)::text[]))
    order by at desc limit $1
"""
# Skips through the column's index from one distinct value to the next, so the log's length does not matter.
_DISTINCT = """
    with recursive found (value) as (
        select min({column}) from audit
        union all
        select (select min({column}) from audit where {column} > value) from found where value is not null
    )
    select value from found where value is not null
"""


async def open_session(ledger: Ledger, token_hash: bytes, name: str, lifetime_s: float, credential: bytes) -> None:
    await ledger.shared.fetch(_OPEN, token_hash, name, lifetime_s, credential)


async def find_session(ledger: Ledger, token_hashes: Collection[bytes]) -> bytes | None:
    """Returns the hash among `token_hashes` that has an open session, if any."""
    found: bytes | None = await ledger.shared.value(_OPEN_AMONG, list(token_hashes))
    return found


async def close_sessions(ledger: Ledger, token_hashes: Collection[bytes]) -> None:
    await ledger.shared.fetch("delete from console_session where token_hash = any ($1)", list(token_hashes))


async def close_other_sessions(ledger: Ledger, credentials: Collection[bytes], names: Collection[str]) -> None:
    """Close every session that was not opened with one of these users' credentials."""
    await ledger.shared.fetch(_CLOSE_OTHERS, list(credentials), list(names))


async def write_audit_entry(
    ledger: Ledger, actor: str, action: str, subject: str, entry_id: str | None = None, about: Sequence[str] = ()
) -> None:
    """Writing again with the same `entry_id` replaces that entry's subject, and adds to what the entry is `about`."""
    entry_id = entry_id or (new_id() if about else None)
    await ledger.shared.fetch(_WRITE, entry_id, actor, action, subject)
    if entry_id:
        await add_to_audit_entry(ledger, entry_id, about)


async def add_to_audit_entry(ledger: Ledger, entry_id: str, about: Sequence[str]) -> None:
    """Put an entry into the audit trail of some submissions. `about` holds their ids, or their deliveries' keys."""
    for chunk in in_steps(about):
        await ledger.shared.fetch(_ADD_SCOPE, entry_id, chunk)


async def newest_audit_entries(
    ledger: Ledger, limit: int, actor: str | None, action: str | None, subject: str | None, before: datetime | None
) -> list[Row]:
    """If `subject` is a submission's id or a delivery's key, the result is that submission's whole audit trail."""
    sql = _TRAIL if subject and _ID.fullmatch(subject) else _NEWEST
    return [dict(row) for row in await ledger.shared.fetch(sql, limit, actor, action, subject, before)]


async def distinct_in_audit_log(ledger: Ledger, column: Literal["actor", "action"]) -> list[str]:
    return [row[0] for row in await ledger.shared.fetch(_DISTINCT.format(column=column))]
