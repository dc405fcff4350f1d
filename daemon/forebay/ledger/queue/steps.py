"""The results of a job's finished steps, stored encrypted so that a later attempt does not run those steps again."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.db.group_commit import GroupCommit
from forebay.model import exact_json
from forebay.model.deliveries import RunId
from forebay.model.states import Lane

# Each case has its own subquery, so that reading one step is one index look-up however many steps the job has.
_READ = """
    select d.lane::text, case
        when q.name is null then array(select sealed from step where key = q.key)
        else array(select sealed from step where key = q.key and name_hash = q.name)
    end
    from unnest($1::uuid[], $2::bigint[], $3::bytea[]) with ordinality as q (key, token, name, position)
        left join lateral (
            select lane from delivery where key = q.key and claim = q.token and state <> 'cancelled' limit 1
        ) as d on true
    order by position
"""

# A finished step is stored even if its claim has since ended. The row lock ensures that an erasure either waits for
# this statement or is seen by it.
_KEEP = """
    with offered as (
        select q.*, (d.claim = q.token and d.state <> 'cancelled') is true as is_current,
            (d.claim = q.token or (select true from attempt where key = q.key and claim = q.token limit 1))
                and (select length(payload) > 0 from submission where id = d.submission_id for share) as is_kept
        from unnest($1::uuid[], $2::bigint[], $3::bytea[], $4::bytea[])
                with ordinality as q (key, token, name, sealed, position)
            left join lateral (select * from delivery where key = q.key limit 1) as d on true
    ), kept as (
        insert into step select key, name, sealed from offered where is_kept order by key, name on conflict do nothing
    )
    select is_current and is_kept is true from offered order by position
"""

# A name with this prefix belongs to Forebay, and is not shown to workers.
RESERVED = "\0"
# What a job reports of its progress is stored as a step, so that erasure, retention and a resend delete it too.
_REPORT = f"{RESERVED}progress"

_KEEP_REPORTS = """
    insert into step
    select q.key, q.name, q.sealed
    from unnest($1::uuid[], $2::bigint[], $3::bytea[], $4::bytea[]) as q (key, token, name, sealed),
        lateral (select * from delivery where key = q.key limit 1) as d
    where d.claim = q.token and (select length(payload) > 0 from submission where id = d.submission_id for share)
    order by q.key
    on conflict (key, name_hash) do update set sealed = excluded.sealed
"""

_READ_REPORTS = """
    select q.key::text, sealed from unnest($1::uuid[], $2::bytea[]) as q (key, name),
        lateral (select sealed from step where key = q.key and name_hash = q.name limit 1) as s
"""


class Progress(NamedTuple):
    lane: Lane
    steps: dict[str, Any]


class FinishedSteps:
    def __init__(self, ledger: Ledger, patience_s: float) -> None:
        self._database = ledger.shared
        self._keys = ledger.keys
        self._reads = GroupCommit(self._read_all, patience_s=patience_s)
        self._writes = GroupCommit(self._keep_all, patience_s=patience_s)

    def read(self, run: RunId, only: str | None = None) -> asyncio.Future[Progress | None]:
        """Read a run's finished steps. The result is None if the delivery was cancelled or claimed again."""
        return self._reads.submit((*run, None if only is None else self._hash(run.key, only)))

    def keep(self, run: RunId, name: str, result: Any) -> asyncio.Future[bool]:
        """Store a step's result, unless that step already has a result.

        The future says whether the run may continue.
        """
        return self._writes.submit(self._row(run, name, result))

    async def keep_progress(self, reports: Mapping[RunId, Any]) -> None:
        """Store what each run last reported of its progress."""
        rows = [self._row(run, _REPORT, report) for run, report in reports.items()]
        await self._database.fetch(_KEEP_REPORTS, *zip(*rows, strict=True))

    async def progress(self, keys: Sequence[str]) -> dict[str, Any]:
        """The latest report of progress, by delivery key, of the deliveries that have any."""
        names = [self._hash(key, _REPORT) for key in keys]
        rows = await self._database.fetch(_READ_REPORTS, keys, names) if keys else []
        return {key: self._open(key, sealed)[1] for key, sealed in rows}

    def _row(self, run: RunId, name: str, result: Any) -> tuple[str, int, bytes, bytes]:
        sealed = self._keys.seal(exact_json.dumps([name, result]), f"a step of {run.key}")
        return run.key, run.token, self._hash(run.key, name), sealed

    async def _read_all(self, wanted: list[tuple[str, int, bytes | None]]) -> list[Progress | None]:
        rows = await self._database.fetch(_READ, *zip(*wanted, strict=True))
        return [
            Progress(Lane(lane), dict(self._open(key, each) for each in steps)) if lane else None
            for (key, *_), (lane, steps) in zip(wanted, rows, strict=True)
        ]

    async def _keep_all(self, steps: list[tuple[str, int, bytes, bytes]]) -> list[bool]:
        return [row[0] for row in await self._database.fetch(_KEEP, *zip(*steps, strict=True))]

    def _open(self, key: str, sealed: bytes) -> Any:
        return exact_json.loads(self._keys.unseal(sealed, f"a step of {key}"))

    def _hash(self, key: str, name: str) -> bytes:
        return self._keys.hash("step", f"{key}\0{name}".encode())
