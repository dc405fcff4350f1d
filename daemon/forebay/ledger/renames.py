"""Moving what is stored under a previous name to the present one.

Every step is safe to repeat. What shows that a name is still in use goes last: its counters, or its lease.
"""

from collections.abc import Mapping, Sequence

from forebay.config.renames import Rename
from forebay.ledger import Ledger
from forebay.ledger.cluster.leases import COOLDOWN_LEFT_S, LEASE_S
from forebay.ledger.db.paging import STEP, pages
from forebay.ledger.people.contacts import ContactRecords
from forebay.ledger.queue import transitions

# A form and a destination may have the same name, and are told apart by their counters.
_OF_A_FORM = "counter in ('received', 'purged.received', 'quarantined')"

_UNFINISHED = f"""
    select position from unnest($1::text[], $2::text[]) with ordinality as r (kind, old, position)
    where case kind
        when 'integrations' then exists (select from lease where integration = old)
        else exists (select from total where name = old and ({_OF_A_FORM}) = (kind = 'forms'))
            or kind = 'forms' and exists (select from batch where finished_at is null and on_finished = old)
    end
"""

_IS_IN_USE = f"""
    select exists (select from instance where seen_at > now() - interval '{LEASE_S} seconds' and digests ? $1)
        or exists (select from lease where integration = any ($2) and expires_at > now())
"""

_RECEIVED = "select coalesce(sum(n), 0)::bigint from total where name = $1 and counter = 'received'"

_RENAME_SUBMISSIONS = f"""
    with page as (
        select id from submission where id > $3 order by id limit {STEP}
    ), renamed as (
        update submission set form = $2 where id = any (array(select id from page)) and (form = $1) is true
    )
    select id::text from page order by page.id desc limit 1
"""

_DELIVERIES = f"""
    select key::text, destination = $1, submission_id::text from delivery where key > $2 order by delivery.key
    limit {STEP}
"""

# The triggers have counted the move. It must not pass for deliveries that were made just now.
_BACKDATE_COUNTS = "update tally_change set at = 'epoch' where at = now() and name in ($1, $2)"

# A post that began under the previous name, or was spooled under it, may have been stored during the move. Its count
# stays behind, and so brings about another move. $4 is how many the form had received before this one.
_MOVE_COUNTS = f"""
    with changes as (
        update tally_change set name = $2 where name = $1 and ({_OF_A_FORM}) = $3 returning counter, n
    ), folded as (
        delete from tally where name = $1 and ({_OF_A_FORM}) = $3 returning counter, n
    ), late as (
        select counter, sum(n) - case counter when 'received' then $4::bigint else 0 end as n
        from (select * from changes union all select * from folded) as parts
        where counter in ('received', 'pending', 'sending') group by counter
    ), seen as (
        delete from activity where name = $1 and ({_OF_A_FORM}) = $3 returning counter, last_at, n
    ), seen_anew as (
        insert into activity as a select $2, * from seen
        on conflict (name, counter) do update set last_at = greatest(a.last_at, excluded.last_at), n = case
            when date_trunc('day', a.last_at, 'UTC') = date_trunc('day', excluded.last_at, 'UTC') then a.n + excluded.n
            when a.last_at > excluded.last_at then a.n
            else excluded.n
        end
    )
    insert into tally_change (at, name, counter, n)
    select 'epoch', * from (
        select $2, counter, n from folded
        union all select $1, counter, n from late where n > 0
        union all select $2, counter, -n from late where n > 0
    ) as moves
"""

# Each of these takes the previous name and the present one.
_OF_FORMS = (
    "update batch set form = $2 where form = $1",
    "update batch set on_finished = $2 where on_finished = $1",
    "update consent_log set form = $2 where form = $1",
)
_OF_DESTINATIONS = (
    """with gone as (delete from worker where destination = $1 returning id)
       insert into worker select $2, id, 0 from gone on conflict do nothing""",
    """with gone as (delete from ordered_destination where name = $1 returning digest)
       insert into ordered_destination select $2, digest from gone on conflict do nothing""",
    """with gone as (delete from expiry_warning where place = $1 returning raised_at, sent_at)
       insert into expiry_warning select $2, * from gone on conflict do nothing""",
    "delete from sample where destination = $2 and exists (select from sample where destination = $1)",
    "update sample set destination = $2 where destination = $1",
)
_OF_INTEGRATIONS = (
    "update quota_block set integration = $2 where integration = $1",
    f"""with gone as (delete from lease where integration = $1 returning *, {COOLDOWN_LEFT_S} as left_s)
        insert into lease as l (integration, epoch, last_call_at, cooldown_until, cooldown_s, paused)
        select $2, epoch, last_call_at, cooldown_until, left_s, paused from gone
        on conflict (integration) do update set epoch = greatest(l.epoch, excluded.epoch),
            last_call_at = greatest(l.last_call_at, excluded.last_call_at),
            cooldown_until = greatest(l.cooldown_until, excluded.cooldown_until),
            cooldown_s = greatest(l.cooldown_s, excluded.cooldown_s), paused = l.paused or excluded.paused""",
)
_RENAME_SHOWN_BY = """
    update opt_out set shown_by = array_replace(array_remove(shown_by, $2), $1, $2) where $1 = any (shown_by)
"""
# With $3 those of consents, whose source is a destination; else those of opt-outs, whose source may be a directory.
_RENAME_CONSENTS = """
    update consent_log c set source = $2 where source = $1 and (kind = 'consent') = $3 and not exists (
        select from consent_log where person = c.person and submission_id = c.submission_id and source = $2
    )
"""

_LONG_S = 3600  # for a statement that must read a whole table


class Renames:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._database = ledger.shared

    async def unfinished(self, renames: Sequence[Rename]) -> list[Rename]:
        """Those whose previous name still has something stored under it."""
        if not renames:
            return []
        rows = await self._ledger.steady.fetch(_UNFINISHED, [r.group for r in renames], [r.old for r in renames])
        return [renames[position - 1] for (position,) in rows]

    async def is_in_use(self, rename: Rename, integrations: Sequence[str]) -> bool:
        """Whether a running instance still has the previous name, or owns one of these integrations."""
        return bool(await self._database.value(_IS_IN_USE, f"{rename.group}.{rename.old}", integrations))

    async def move_scopes(self, scopes: Mapping[str, str]) -> None:
        """What is remembered of people in directories, from each of these scopes to its present one."""
        for old, new in scopes.items():
            await ContactRecords(self._ledger).rescope(old, new)
            await self._run([_RENAME_SHOWN_BY], old, new)
            await self._run([_RENAME_CONSENTS], old, new, False)

    async def move_form(self, old: str, new: str) -> None:
        received = await self._database.value(_RECEIVED, old)
        async for _ in pages(self._database, _RENAME_SUBMISSIONS, old, new):
            pass
        await self._run(_OF_FORMS, old, new)
        await self._database.fetch(_MOVE_COUNTS, old, new, True, received)

    async def move_destination(self, old: str, new: str, followers: Sequence[str]) -> None:
        """Its `followers` are woken, since they may be waiting for a delivery that they could not find."""
        async for rows in pages(self._database, _DELIVERIES, old):
            if found := [(key, submission_id) for key, is_its_own, submission_id in rows if is_its_own]:
                keys, ids = zip(*found, strict=True)
                async with self._database.transaction() as transaction:
                    await transaction.execute(transitions.RENAME, keys, old, new)
                    await transaction.execute(transitions.CANCEL_SUPERSEDED, keys, old, new)
                    await transaction.execute(_BACKDATE_COUNTS, old, new)
                    for follower in followers:
                        await transaction.execute(transitions.WAKE, ids, [follower] * len(ids))
        await self._run([_RENAME_CONSENTS], old, new, True)
        await self._run(_OF_DESTINATIONS, old, new)
        await self._database.fetch(_MOVE_COUNTS, old, new, False, 0)

    async def move_integration(self, old: str, new: str) -> None:
        await self._run(_OF_INTEGRATIONS, old, new)

    async def _run(self, statements: Sequence[str], *arguments: object) -> None:
        async with self._database.transaction(timeout_s=_LONG_S) as transaction:
            for statement in statements:
                await transaction.execute(statement, *arguments)
