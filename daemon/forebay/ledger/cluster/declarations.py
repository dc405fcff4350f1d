"""The stored settings of jobs that are declared in code.

A job has one row for each version of its settings. A version is "held" while a worker that has those settings is
connected. The newest held version applies, or else the version that was held last. So old workers that reconnect during
a deploy change nothing, and a rollback takes effect once the newer workers have stopped.
"""

from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.reports.access import write_audit_entry
from forebay.ledger.reports.queries import Row

HOLD_S = 10

_IN_EFFECT = """
    select distinct on (name) name, settings, declared_by, declared_at, count(*) filter (where held_until > now())
        over (partition by name) as versions_in_use
    from job_declaration order by name, least(held_until, now()) desc, declared_at desc
"""

_RENEW = f"""
    with forgotten as (
        delete from job_declaration
        where name = any ($1) and held_until < now() - interval '1 hour'
            and (name, settings) not in (select * from unnest($1::text[], $2::text[]))
    )
    update job_declaration set held_until = now() + interval '{HOLD_S} seconds'
    where (name, settings) in (select * from unnest($1, $2))
    returning name, settings
"""

_LOCK = "lock table job_declaration in share row exclusive mode"
_NAMES = "select array(select distinct name from job_declaration)"

# Finds an undelivered submission of a form other than $2 at the destination $1.
_HAS_OTHER_WORK = """
    select true from (
        select submission_id from delivery where state = 'pending' and destination = $1
        union all
        select submission_id from delivery where state in ('dead', 'suppressed') and destination = $1
    ) as d
    where (select form <> $2 from submission where id = d.submission_id) limit 1
"""

_ADD = f"""
    insert into job_declaration (name, settings, declared_by, held_until)
    values ($1, $2, $3, case when $4 then now() + interval '{HOLD_S} seconds' else 'epoch' end)
    on conflict do nothing returning true
"""


class Declaration(NamedTuple):
    name: str
    settings: str  # JSON with sorted keys


class Obstacle(Enum):
    TOO_MANY = auto()
    # A destination of that name has left the file with a backlog, which the job's workers must not receive.
    HAS_OTHER_WORK = auto()


class Declarations:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._database = ledger.shared

    async def in_effect(self) -> dict[str, Row]:
        return {row["name"]: dict(row) for row in await self._database.fetch(_IN_EFFECT)}

    async def settings(self) -> dict[str, str]:
        return {name: row["settings"] for name, row in (await self.in_effect()).items()}

    async def renew(self, held: Collection[Declaration]) -> set[Declaration]:
        """Note that workers with these settings are connected. Returns the declarations that are stored."""
        rows = await self._database.fetch(_RENEW, *zip(*held, strict=True)) if held else []
        return {Declaration(*row) for row in rows}

    async def add(self, declaration: Declaration, actor: str, config: Config, *, is_held: bool) -> Obstacle | None:
        """Store a declaration, and audit it. A declaration that no worker holds is stored only for an unknown job."""
        name, names = declaration.name, self._ledger.names
        if name not in config.jobs and await self._database.value(
            _HAS_OTHER_WORK, names.destinations.stored(name), names.forms.stored(name)
        ):
            return Obstacle.HAS_OTHER_WORK
        async with self._ledger.transaction() as ledger:
            await ledger.shared.fetch(_LOCK)
            known = await ledger.shared.value(_NAMES)
            if name not in known and len(known) >= config.limits.declared_jobs:
                return Obstacle.TOO_MANY
            if (is_held or name not in known) and await ledger.shared.value(_ADD, *declaration, actor, is_held):
                await write_audit_entry(ledger, actor, "declared", f"job {name} with {declaration.settings}")
        return None

    async def remove(self, name: str) -> None:
        await self._database.fetch("delete from job_declaration where name = $1", name)
