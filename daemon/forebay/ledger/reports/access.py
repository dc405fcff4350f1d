"""The console's sessions, and the audit log."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from forebay.ledger import Ledger
from forebay.ledger.reports.queries import Row

_OPEN = """
    with ended as (delete from console_session where expires_at < now())
    insert into console_session values ($1, $2, now() + $3 * interval '1 second')
"""
_OPEN_AMONG = "select token_hash from console_session where token_hash = any ($1) and expires_at > now()"

_WRITE = """
    insert into audit (id, actor, action, subject) values ($1, $2, $3, $4)
    on conflict (id) where id is not null do update set subject = excluded.subject
"""
_NEWEST = """
    select at, actor, action, subject from audit
    where ($2::text is null or actor = $2) and ($3::text is null or action = $3)
        and ($4::text is null or strpos(subject, $4) > 0) and at < coalesce($5::timestamptz, 'infinity')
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


async def open_session(ledger: Ledger, token_hash: bytes, name: str, lifetime_s: float) -> None:
    await ledger.shared.fetch(_OPEN, token_hash, name, lifetime_s)


async def find_session(ledger: Ledger, token_hashes: Collection[bytes]) -> bytes | None:
    """Returns the hash among `token_hashes` that has an open session, if any."""
    found: bytes | None = await ledger.shared.value(_OPEN_AMONG, list(token_hashes))
    return found


async def close_session(ledger: Ledger, token_hash: bytes) -> None:
    await ledger.shared.fetch("delete from console_session where token_hash = $1", token_hash)


async def write_audit_entry(ledger: Ledger, actor: str, action: str, subject: str, entry_id: str | None) -> None:
    """Writing again with the same `entry_id` replaces that entry's subject."""
    await ledger.shared.fetch(_WRITE, entry_id, actor, action, subject)


async def newest_audit_entries(
    ledger: Ledger, limit: int, actor: str | None, action: str | None, subject: str | None, before: datetime | None
) -> list[Row]:
    return [dict(row) for row in await ledger.shared.fetch(_NEWEST, limit, actor, action, subject, before)]


async def distinct_in_audit_log(ledger: Ledger, column: Literal["actor", "action"]) -> list[str]:
    return [row[0] for row in await ledger.shared.fetch(_DISTINCT.format(column=column))]
