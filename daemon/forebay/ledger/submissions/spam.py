"""Marking stored submissions as spam, and finding the records that their deliveries have already made."""

from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.db.paging import STEP, in_steps, pages
from forebay.ledger.queue import transitions
from forebay.ledger.queue.results import open_result
from forebay.ledger.submissions.selection import IS_LEAD, SUBMISSION_MATCHES, Selection
from forebay.model.reports import SPAM

# Submissions that are already marked match too, so that repeating the command lists their records again.
_MATCHES = f"{SUBMISSION_MATCHES} and coalesce(quarantine, '{SPAM}') = '{SPAM}' and payload <> '' and {IS_LEAD}"
_PAGE = f"""
    select id::text, {_MATCHES} and s.form <> all ($5::text[]) from submission s
    where id > $6 order by s.id limit {STEP}
"""
_NAMED = f"""
    select id::text from submission s
    where id = any (
        $5::uuid[] || array(select submission_id from delivery where key = any ($5))
            || array(select submission_id from submission_alias where id = any ($5))
    ) and ({_MATCHES}) is true
    order by s.id
"""

_MARK = f"""
    update submission set quarantine = '{SPAM}'
    where id = any ($1::uuid[]) and (quarantine is null and payload <> '') is true
    returning id::text
"""

_UNMARKED = "select count(*) from submission where id = any ($1::uuid[]) and (quarantine is null) is true"
_OPEN = (
    "select count(*) from delivery where submission_id = any ($1::uuid[]) and (state in ('pending', 'dead')) is true"
)

# A resent delivery has arrived before, whatever its state is now.
_ARRIVED = """
    select destination, submission_id::text, state = 'delivered', key::text, remote_id, result from delivery d
    where submission_id = any ($1::uuid[]) and (
        state in ('delivered', 'sending') or doubt_since is not null
        or (select true from attempt where key = d.key and outcome = 'resent' limit 1)
    ) is true
    order by submission_id
"""


class Arrival(NamedTuple):
    """A delivery that has reached its destination, or may have."""

    destination: str
    submission_id: str
    is_certain: bool
    id: str | None  # of the record at the destination
    url: str | None


class Spam:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names
        self._keys = ledger.keys

    async def candidates(self, selection: Selection, without: Sequence[str]) -> AsyncIterator[list[str]]:
        """The ids of the selected leads, oldest first, a page at a time. Leads held on arrival are omitted.

        `without` names forms to leave out. It does not apply to a selection by id.
        """
        arguments = selection.arguments(self._names)
        if selection.ids is None:
            async for rows in pages(self._database, _PAGE, *arguments, self._names.forms.with_merged(without)):
                yield [submission_id for submission_id, matches in rows if matches]
        for ids in in_steps(selection.ids or ()):
            yield [row[0] for row in await self._database.fetch(_NAMED, *arguments, ids)]

    async def mark(self, ids: Sequence[str]) -> tuple[list[str], int]:
        """Quarantine the submissions and stop their open deliveries. A call in flight may finish, but is not retried.

        Returns the ids that were not marked before, and how many deliveries were stopped.
        """
        async with self._database.transaction() as connection:
            marked = [row[0] for row in await connection.fetch(_MARK, ids)]
            return marked, len(await connection.fetch(transitions.STOP_SPAM, ids))

    async def dry_run(self, ids: Sequence[str]) -> tuple[int, int]:
        """How many submissions `mark` would quarantine, and how many deliveries it would stop."""
        return await self._database.value(_UNMARKED, ids), await self._database.value(_OPEN, ids)

    async def arrivals(self, ids: Sequence[str]) -> list[Arrival]:
        found = []
        for stored, submission_id, is_certain, *sealed in await self._database.fetch(_ARRIVED, ids):
            result, _ = open_result(self._keys, *sealed)
            destination = self._names.destinations.configured(stored)
            found.append(Arrival(destination, submission_id, is_certain, result["id"], result["url"]))
        return found
