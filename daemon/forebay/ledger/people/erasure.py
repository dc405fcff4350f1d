"""The SQL of erasure. An erased submission keeps an empty row, so that its idempotency key still stops a repeat."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from asyncpg import Record

from forebay.ledger import Ledger
from forebay.ledger.db.paging import in_steps
from forebay.ledger.queue import transitions
from forebay.ledger.submissions.payloads import delete_attached_data, seal_submission
from forebay.ledger.submissions.selection import IS_LEAD
from forebay.model.submissions import Submission

# Records an erasure. The statement locks the `past_erasure` table even if it has no hash to insert. Storing spooled
# posts and jobs' follow-up submissions locks that table too, so each of those transactions commits wholly before an
# erasure or wholly after it.
_REMEMBER = """
    insert into past_erasure select distinct unnest($1::bytea[]), now()
    on conflict (person) do update set asked_at = excluded.asked_at
"""
_HOLD_OFF = "lock table past_erasure in share mode"

_NOT_ERASED = """
    select wanted.key::text, s.received_at
    from unnest($1::uuid[]) as wanted (key),
        lateral (select submission_id from delivery where key = wanted.key limit 1) as d,
        lateral (select received_at, length(payload) as size from submission where id = d.submission_id limit 1) as s
    where s.size > 0
"""

_REQUESTED_SINCE = "select person from past_erasure where person = any ($1::bytea[]) and asked_at >= $2"

_MISSED = """
    select stored.id::text, array(
        select person from past_erasure
        where person = any (s.person || array(select hash from identity where submission_id = stored.id))
            and asked_at >= stored.received_at
    )
    from unnest($1::uuid[], $2::timestamptz[]) as stored (id, received_at),
        lateral (select person from submission where id = stored.id limit 1) as s
"""

# If the submission's person changes, the previous person's hash stays in the index. Stored requests of failed attempts
# are deleted, because they may quote the erased field.
_REPLACE_DATA = """
    with unindexed as (
        delete from identity where submission_id = any ($1::uuid[]) and hash = any ($4::bytea[])
    ), indexed as (
        insert into identity (hash, submission_id)
        select s.person, s.id from unnest($1::uuid[], $2::bytea[]) as cleaned (id, person), submission s
        where s.id = any (array[cleaned.id]) and s.person is distinct from cleaned.person and s.person <> all ($4)
            and s.person is not null
        on conflict do nothing
    ), requests as (
        update attempt set exchange = null
        where key = any (array(select key from delivery where submission_id = any ($1))) and exchange is not null
    )
    update submission s set person = cleaned.person, payload = cleaned.payload
    from unnest($1::uuid[], $2::bytea[], $3::bytea[]) as cleaned (id, person, payload)
    where s.id = any (array[cleaned.id])
"""
_REPLACE_VERSION = "update revision set payload = $3 where submission_id = $1 and replaced_at = $2"

# Sets the person of all the submissions $2 to the one hash $1, by which any instance can finish the erasure.
_BEGIN = """
    with gathered as (
        update submission set person = $1 where id = any ($2::uuid[]) returning received_at
    ), sync_states as (
        delete from contact where person = any ($3::bytea[]) and person <> $1
    ), consents as (
        delete from consent_log where person = any ($3) and person <> $1 and kind = 'consent'
    ), aliases as (
        delete from person_alias where alias = any ($3)
    )
    insert into erasure select $1, greatest(now(), max(received_at)) from gathered
    on conflict (person) do update set asked_at = excluded.asked_at
"""

# Whether no submission has this hash as its person. A hash that is still in use belongs to someone who is not being
# erased.
_IS_UNUSED = "(select true from submission where person = {hash} limit 1) is null"

# Makes the hashes $2, and all their aliases, aliases of the erasure $1.
_GATHER_ALIASES = f"""
    with recursive reached (hash) as (
        select hash from unnest($2::bytea[]) as given (hash) where hash = $1 or {_IS_UNUSED.format(hash="hash")}
        union
        select alias from reached, lateral (select alias from person_alias where person = hash offset 0) as a
        where {_IS_UNUSED.format(hash="alias")}
    ), moved as (
        delete from person_alias where person = any (array(select hash from reached)) and person <> $1
    )
    insert into person_alias select $1, hash from reached where hash <> $1 on conflict do nothing
"""

_LOCK = "select 1 from erasure where person = $1 for update"

_ASKED_AT = "(select asked_at from erasure where person = $1)"
_THEIRS = f"select id from submission where person = $1 and received_at <= {_ASKED_AT}"

# Empties the person's submissions. An opt-out that is on its way to a CRM keeps its e-mail address until it has
# arrived.
_EMPTY = f"""
    with emptied as (
        update submission s set payload = '', quarantine = null
        where id = any (array({_THEIRS})) and ({IS_LEAD} or (
            select bool_and(finished_at is not null) from delivery where submission_id = s.id
        ))
        returning id
    ), {delete_attached_data("emptied")}
    select
"""

_CANCEL = transitions.cancel_erased(f"{_THEIRS} and payload = ''")

_DELIVERIES = f"""
    select destination, state::text,
        doubt_since is not null or exists (select from attempt where key = d.key and outcome = 'resent'),
        s.payload = '', {IS_LEAD}
    from submission s, lateral (select * from delivery where submission_id = s.id offset 0) as d
    where s.id = any ({{ids}})
"""

# Whether the person has submitted a form again while the erasure waited, and that lead has been sent somewhere.
_HAS_RETURNED = f"""(
    select true from submission s, lateral (select claim from delivery where submission_id = s.id offset 0) as d
    where s.person = $1 and s.received_at > {_ASKED_AT} and {IS_LEAD} and d.claim is not null limit 1
) is not null"""

# The opt-out and its log entries are kept. So is the state under an alias that another person shares, such as a
# company's record that two employees' leads have updated. A person who has returned keeps the sync state and the new
# consents, because without that state their new leads could be written twice or out of order.
_FINISH = f"""
    with unlinked as (
        update submission set person = null where id = any (array({_THEIRS}))
    ), aliases as (
        delete from person_alias where person = $1 and not ({_HAS_RETURNED}) returning alias
    ), forgotten (hash) as (
        select $1 where not ({_HAS_RETURNED}) union all
        select gone.alias from aliases as gone
        where {_IS_UNUSED.format(hash="gone.alias")}
            and (select true from person_alias where alias = gone.alias and person <> $1 limit 1) is null
    ), sync_states as (
        delete from contact where person = any (array(select hash from forgotten))
    ), consents as (
        delete from consent_log
        where person = any ($1 || array(select hash from forgotten)) and kind = 'consent' and at <= {_ASKED_AT}
    )
    delete from erasure where person = $1
"""

# A consent may be recorded under someone else's address, and an erasure by id leaves the person's consents in place. In
# both cases the proof is data from an erased submission.
_FORGET_PROOF = f"update consent_log set proof = null where submission_id = any (array({_THEIRS}))"

_PAYLOADS_AT_ONCE = 200


class PersonsDelivery(NamedTuple):
    destination: str
    state: str
    in_doubt: bool  # True if the data may have reached the destination, whatever `state` says
    emptied: bool
    is_lead: bool


class Erasure:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._keys = ledger.keys
        self._destinations = ledger.names.destinations

    async def unfinished(self) -> list[bytes]:
        return [row[0] for row in await self._database.fetch("select person from erasure")]

    async def remember(self, hashes: Sequence[bytes]) -> None:
        """Record the erasure, so that it also applies to data that was received earlier but is not stored yet.

        Call this before searching, in the same transaction.
        """
        await self._database.fetch(_REMEMBER, hashes)

    async def hold_off(self, delivery_keys: Sequence[str]) -> dict[str, datetime]:
        """Block erasures until the transaction ends.

        Returns delivery key -> the time when its submission was received, for the deliveries that have not been erased.
        """
        await self._database.fetch(_HOLD_OFF)
        return dict(map(tuple, await self._database.fetch(_NOT_ERASED, delivery_keys)))

    async def requested_since(self, identities: Sequence[str], since: datetime) -> list[bytes]:
        """Return the hashes of those `identities` (e-mail addresses, phone numbers) erased after `since`."""
        hashes = [self._keys.person(each) for each in identities]
        return [row[0] for row in await self._database.fetch(_REQUESTED_SINCE, hashes, since)]

    async def missed_by(self, received_at: Mapping[str, datetime]) -> dict[str, list[bytes]]:
        """Find the erasures that newly stored submissions missed. `received_at` is submission id -> time of receipt.

        Returns submission id -> the hashes in that submission that were erased after it was received, if there are any.
        """
        rows = await self._database.fetch(_MISSED, list(received_at), list(received_at.values()))
        return {submission_id: hashes for submission_id, hashes in rows if hashes}

    async def replace_data(
        self, cleaned: Sequence[Submission], versions: Sequence[tuple[datetime, Submission]], hashes: Sequence[bytes]
    ) -> None:
        """Overwrite locked submissions and their earlier versions with copies from which `hashes` have been erased."""
        for page in in_steps(cleaned, _PAYLOADS_AT_ONCE):
            persons = [self._keys.index(each.email or each.phone, ())[0] for each in page]
            payloads = [seal_submission(self._keys, each) for each in page]
            await self._database.fetch(_REPLACE_DATA, [each.id for each in page], persons, payloads, hashes)
        for replaced_at, version in versions:
            await self._database.fetch(_REPLACE_VERSION, version.id, replaced_at, seal_submission(self._keys, version))

    async def begin(
        self, erasure_hash: bytes, hashes: Sequence[bytes], ids: Sequence[str], persons: Sequence[bytes] = ()
    ) -> None:
        """Start to erase the submissions `ids`, and all data that is stored under `hashes`.

        Call `advance` in the same transaction. Data that is stored under `persons` and their aliases is erased too,
        unless it also concerns someone else.
        """
        await self._database.fetch(_BEGIN, erasure_hash, ids, hashes)
        await self._database.fetch(_GATHER_ALIASES, erasure_hash, persons)

    async def advance(self, erasure_hash: bytes) -> tuple[int, list[PersonsDelivery]]:
        """Continue an erasure: erase everything except the data that a call in flight still needs.

        Returns how many deliveries were cancelled, and the state of each of the person's deliveries.
        """
        async with self._database.transaction() as connection:
            if not await connection.fetch(_LOCK, erasure_hash):
                return 0, []  # another process has finished this erasure
            await connection.execute(_EMPTY, erasure_hash)
            cancelled = len(await connection.fetch(_CANCEL, erasure_hash))
            rows = await connection.fetch(_DELIVERIES.format(ids=f"array({_THEIRS})"), erasure_hash)
            deliveries = self._as_deliveries(rows)
            if all(each.emptied and each.state in ("delivered", "cancelled") for each in deliveries):
                for statement in (*transitions.forget_what_came_back(_THEIRS), _FORGET_PROOF, _FINISH):
                    await connection.execute(statement, erasure_hash)
        return cancelled, deliveries

    async def deliveries(self, ids: Sequence[str]) -> list[PersonsDelivery]:
        return self._as_deliveries(await self._database.fetch(_DELIVERIES.format(ids="$1::uuid[]"), ids))

    def _as_deliveries(self, rows: Sequence[Record]) -> list[PersonsDelivery]:
        return [PersonsDelivery(self._destinations.configured(name), *rest) for name, *rest in rows]
