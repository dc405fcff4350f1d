"""Counts calls against long quotas, such as a daily quota, in PostgreSQL so that counts survive a change of owner."""

from collections.abc import Sequence

from forebay.config.units import Rate
from forebay.ledger import Ledger

# Only an integration's owner reserves calls, one block at a time, so the sum cannot change during this statement.
_RESERVE = """
    with room as (
        select q.calls - coalesce(sum(b.calls), 0) as calls,
            date_part('epoch', min(b.used_by) - now()) + q.window_s as frees_in_s
        from unnest($3::bigint[], $4::float8[]) as q (calls, window_s)
            left join quota_block b
            on b.integration = $2 and b.calls > 0 and b.used_by > now() - q.window_s * interval '1 second'
        group by q.calls, q.window_s
    ), granted as (
        insert into quota_block (id, integration, used_by, calls)
        select $1, $2, now() + $6 * interval '1 second', least($5, min(calls)) from room having min(calls) > 0
        returning calls
    ), forgotten as (
        delete from quota_block
        where integration = $2 and used_by < now() - (select max(s) from unnest($4) as s) * interval '2 seconds'
    )
    select coalesce((select calls from granted), 0), (select max(frees_in_s) from room where calls <= 0)
"""


class Quotas:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._integrations = ledger.names.integrations

    async def reserve(
        self, block_id: str, integration: str, rates: Sequence[Rate], wanted: int, used_within_s: float
    ) -> tuple[int, float | None]:
        """Reserve up to `wanted` calls within every rate.

        Returns the number of calls granted and, if that is zero, the seconds until some quota frees up.
        """
        [(granted, wait_s)] = await self._database.fetch(
            _RESERVE, block_id, self._integrations.stored(integration), *zip(*rates, strict=True), wanted, used_within_s
        )
        return granted, wait_s

    async def shrink(self, block_id: str, used: int) -> None:
        await self._database.fetch("update quota_block set calls = $2 where id = $1", block_id, used)
