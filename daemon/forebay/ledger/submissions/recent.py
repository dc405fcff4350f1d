"""Reading a form's newest submissions, and samples of its older ones, at a cost that no history's size affects."""

import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from asyncpg import Record

from forebay.ledger import Ledger
from forebay.ledger.db.paging import AFTER_EVERY_ID, BEFORE_EVERY_ID, in_steps
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission
from forebay.ledger.submissions.selection import SUBMISSION_MATCHES, Selection
from forebay.model.errors import LedgerFault
from forebay.model.ids import id_at, time_of
from forebay.model.submissions import Submission

_MOST_SKIPPED = 2000  # how many quarantined or erased submissions a query looks past
_PAYLOADS_AT_ONCE = 100
_IS_ACCEPTED = "s.quarantine is null and octet_length(s.payload) > 0"

# Older submissions are sampled at ages that grow fourfold, from a second to about half a year.
_SAMPLE_AGES_S = [4**n for n in range(13)]
_SAMPLE_SIZE = 5


def _of_form(form: str, before: str, limit: str) -> str:
    """A query for a form's newest rows. A range of (form, id) keeps the planner from scanning the primary key."""
    return f"""
        select * from submission where (form, id) < ({form}, {before}) and form >= {form}
        order by form desc, id desc limit {limit}
    """


_NEWEST = f"""
    select id::text from unnest($5::text[]) as q (name), lateral (
        select id from ({_of_form("q.name", "$6::uuid", f"$7::int + {_MOST_SKIPPED}")}) as s
        where {_IS_ACCEPTED} and {SUBMISSION_MATCHES} limit $7
    ) as newest
    order by newest.id desc limit $7
"""
_NAMED = f"""
    select id::text from submission s
    where id = any ($6::uuid[] || array(select submission_id from delivery where key = any ($6)))
        and form = any ($5) and {_IS_ACCEPTED} and {SUBMISSION_MATCHES}
    order by s.id desc limit $7
"""
_OF_BATCH = f"""
    select id::text from (select * from submission where batch_id = $2 offset 0) as s
    where form = any ($5) and {_IS_ACCEPTED} and {SUBMISSION_MATCHES} order by s.id desc limit $6
"""
_READ = (
    f"select {SUBMISSION_COLUMNS} from submission s where id = any ($1::uuid[]) and payload <> '' order by s.id desc"
)

_SAMPLES = f"""
    select distinct id::text from unnest($1::text[]) as q (name), lateral (
        select id from unnest($2::uuid[], $3::int[]) as p (before, size),
            lateral ({_of_form("q.name", "p.before", "p.size")}) as s
        where {_IS_ACCEPTED}
        union all
        select id from (
            select * from submission where (form, id) > (q.name, '{BEFORE_EVERY_ID}') and form <= q.name
            order by form, id limit {_SAMPLE_SIZE}
        ) as s
        where {_IS_ACCEPTED} and id < ($2::uuid[])[1]
    ) as sampled
"""

# True if the form has an accepted submission since $2, or too many others to tell.
_HAS_ACCEPTED = f"""
    select exists (
        select from unnest($1::text[]) as q (name), lateral (
            select quarantine, row_number() over () as position from (
                select quarantine from submission where (form, id) > (q.name, $2::uuid) and form <= q.name
                order by form desc, id desc limit {_MOST_SKIPPED}
            ) as newest
        ) as s
        where quarantine is null or position = {_MOST_SKIPPED}
    )
"""
_CREATED = "select min(created_at) from storage_name where kind = 'forms' and stored = any ($1)"

_KEYS = """
    select q.id::text, (select key::text from delivery where submission_id = q.id and destination = $2)
    from unnest($1::uuid[]) as q (id)
"""


class Recent:
    """Quarantined, erased and damaged submissions are always left out."""

    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names
        self._ledger = ledger

    async def ids(self, forms: Sequence[str], limit: int, selection: Selection) -> list[str]:
        """The ids of the newest selected submissions to these forms, newest first."""
        filters = *selection.arguments(self._names), self._names.forms.with_merged(forms)
        if selection.ids:
            rows = await self._database.fetch(_NAMED, *filters, selection.ids, limit)
        elif selection.batch_id:
            rows = await self._database.fetch(_OF_BATCH, *filters, limit)
        else:
            before = id_at(selection.until.timestamp() + 0.001) if selection.until else AFTER_EVERY_ID
            rows = await self._database.fetch(_NEWEST, *filters, before, limit)
        return [row[0] for row in rows]

    async def read(self, ids: Sequence[str]) -> AsyncIterator[Submission]:
        for some in in_steps(ids, _PAYLOADS_AT_ONCE):
            for submission in self._opened(await self._database.fetch(_READ, some)):
                yield submission

    async def newest(self, form: str, limit: int) -> list[Submission]:
        return [each async for each in self.read(await self.ids([form], limit, Selection()))]

    async def sample_before(self, submission: Submission, closest: int) -> list[Submission]:
        """The `closest` submissions to the same form before this one, and a few from each older age, newest first."""
        points = [submission.id, *(id_at(time_of(submission.id) - age_s) for age_s in _SAMPLE_AGES_S)]
        sizes = [closest, *(_SAMPLE_SIZE for _ in _SAMPLE_AGES_S)]
        rows = await self._database.fetch(_SAMPLES, self._names.forms.with_merged([submission.form]), points, sizes)
        return [each async for each in self.read(sorted((row[0] for row in rows), reverse=True))]

    async def has_accepted(self, form: str, within_s: float) -> bool:
        stored = self._names.forms.with_merged([form])
        return bool(await self._database.value(_HAS_ACCEPTED, stored, id_at(time.time() - within_s)))

    async def created_at(self, form: str) -> datetime | None:
        """When a daemon first had this form in its configuration. None if none has."""
        at: datetime | None = await self._database.value(_CREATED, self._names.forms.with_merged([form]))
        return at

    async def delivery_keys(self, ids: Sequence[str], destination: str) -> dict[str, str | None]:
        """Submission id -> the key of its delivery to the destination, if it has such a delivery."""
        rows = await self._database.fetch(_KEYS, ids, self._names.destinations.stored(destination))
        return {row[0]: row[1] for row in rows}

    def _opened(self, rows: Iterable[Record]) -> list[Submission]:
        opened = []
        for row in rows:
            with suppress(LedgerFault):
                opened.append(open_submission(self._ledger, row))
        return opened
