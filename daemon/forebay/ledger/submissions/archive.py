"""Reading stored submissions back, with their fields."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from forebay.ledger import Ledger
from forebay.ledger.db.paging import STEP, in_steps, pages
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission
from forebay.ledger.submissions.selection import IS_LEAD, SUBMISSION_MATCHES, Selection
from forebay.model.errors import LedgerFault
from forebay.model.submissions import Submission

# A page looks at a fixed number of rows, so no query is slow even if few rows match.
_PAGE = f"""
    select id::text, (
        {SUBMISSION_MATCHES} and ($5::uuid[] is null or id = any ($5))
        and (quarantine is not null) = $6 and payload <> '' and {IS_LEAD}
    )
    from submission s where id > $7 order by s.id limit {STEP}
"""
_READ = f"select {SUBMISSION_COLUMNS} from submission s where id = any ($1::uuid[]) and payload <> '' order by s.id"
_PAYLOADS_AT_ONCE = 200


class Archive:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._ledger = ledger

    async def one(self, submission_id: str) -> Submission | None:
        """Read one submission. Returns None if the submission is unknown or erased."""
        rows = await self._database.fetch(_READ, [submission_id])
        return open_submission(self._ledger, rows[0]) if rows else None

    async def several(self, ids: Sequence[str]) -> dict[str, Submission]:
        """The submissions by id. Unknown, erased and damaged submissions are left out."""
        found = {}
        for row in await self._database.fetch(_READ, ids):
            with suppress(LedgerFault):
                found[row["submission_id"]] = open_submission(self._ledger, row)
        return found

    async def read(self, selection: Selection, damaged: set[str], *, quarantined: bool) -> AsyncIterator[Submission]:
        """Leads that are not erased, oldest first. An unreadable lead is skipped, and its id is added to `damaged`."""
        async for rows in pages(
            self._database, _PAGE, *selection.arguments(self._ledger.names), selection.ids, quarantined
        ):
            async for each in self.each_of([submission_id for submission_id, matches in rows if matches], damaged):
                yield each

    async def each_of(self, ids: Sequence[str], damaged: set[str]) -> AsyncIterator[Submission]:
        """Like `read`, for these ids, which must be in order."""
        for step in in_steps(ids, _PAYLOADS_AT_ONCE):
            await self._ledger.spikes.give_way()
            for row in await self._database.fetch(_READ, step):
                try:
                    yield open_submission(self._ledger, row)
                except LedgerFault:
                    damaged.add(row["submission_id"])
