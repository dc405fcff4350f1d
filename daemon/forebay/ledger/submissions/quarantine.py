"""Submissions that are stored, but are not delivered until an operator releases them."""

from collections.abc import Mapping, Sequence
from typing import Any

from forebay.config.forms import Form
from forebay.ledger import Ledger
from forebay.ledger.queue import transitions
from forebay.ledger.submissions.retention import LOCK_WITH_DELIVERIES, delete_submissions
from forebay.ledger.submissions.selection import SUBMISSION_MATCHES, Selection
from forebay.model.ids import new_id
from forebay.model.reports import SPAM

_HELD = f"""
    select id::text, form, received_at, quarantine as reason from submission s
    where quarantine is not null and payload <> '' and {SUBMISSION_MATCHES}
        and ($5::uuid[] is null or id = any ($5)) and ($6::text is null or quarantine = $6)
    order by received_at desc limit $7
"""

# Only the newest are counted, so that the query stays quick however much spam is held.
_RECENT_REASONS = """
    select form, quarantine as reason, count(*) as held from (
        select form, quarantine, length(payload) as size from submission
        where quarantine is not null order by received_at desc limit 2000
    ) as newest
    where quarantine = any ($1::text[]) and size > 0 group by 1, 2 order by 1, 2
"""

_FORMS_OF_HELD = """
    select s.id::text, s.form, s.quarantine
    from unnest($1::uuid[]) as wanted (id), lateral (select * from submission where id = wanted.id limit 1) as s
    where s.quarantine is not null
"""

_RELEASE = f"""
    with released as (
        update submission set quarantine = null
        where id = any ($1::uuid[]) and (quarantine is not null and payload <> '') is true
        returning id
    ), offered (key, submission_id, destination, lane) as (
        select * from unnest($2::uuid[], $3::uuid[], $4::text[], $5::text[])
    ), queued as (
        {transitions.create("offered")}
        where (submission_id in (select id from released)) is true
        on conflict do nothing
    )
    select id::text from released
"""

_DISCARD = delete_submissions("""
    id = any ($1::uuid[]) and (quarantine is not null) is true
    and (select true from delivery where submission_id = s.id and (state = 'sending') is true limit 1) is null
""")
# Whoever sent the spam may have typed someone else's address, so the record of a consent in it would be false.
_DISCARD_CONSENTS = "delete from consent_log where submission_id = any ($1::uuid[])"


class Quarantine:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names

    async def held(
        self, selection: Selection, *, reason: str | None = None, limit: int | None = None
    ) -> list[dict[str, Any]]:
        """List the selected submissions that are in quarantine, newest first."""
        rows = await self._database.fetch(_HELD, *selection.arguments(self._names), selection.ids, reason, limit)
        return self._names.rows(rows)

    async def recently_held_for(self, reasons: Sequence[str]) -> list[dict[str, Any]]:
        """How many of the newest quarantined submissions each form has for each of these reasons."""
        return self._names.rows(await self._database.fetch(_RECENT_REASONS, reasons))

    async def release(self, ids: Sequence[str], forms: Mapping[str, Form], *, bulk: bool = False) -> list[str]:
        """Queue deliveries to each form's present destinations, and return the released ids.

        A submission whose form is no longer configured stays in quarantine. A submission that was marked as spam gets
        no new deliveries; only those that were stopped continue.
        """
        rows = self._names.rows(await self._database.fetch(_FORMS_OF_HELD, ids))
        held = {row["id"]: forms[row["form"]] for row in rows if row["form"] in forms}
        if not held:
            return []
        marked = {row["id"] for row in rows if row["quarantine"] == SPAM}
        deliveries = [
            (new_id(), submission_id, destination, "bulk" if bulk else form.lane)
            for submission_id, form in held.items()
            if submission_id not in marked
            for destination in self._names.destinations.all_stored(form.destinations)
        ]
        columns = [[each[n] for each in deliveries] for n in range(4)]  # `deliveries` may be empty
        async with self._database.transaction() as connection:
            released = [row[0] for row in await connection.fetch(_RELEASE, list(held), *columns)]
            if stopped := marked.intersection(released):
                await connection.execute(transitions.RESUME_RELEASED, list(stopped))
        return released

    async def discard(self, ids: Sequence[str]) -> list[str]:
        """Delete the submissions that are still in quarantine and have no call in flight. Returns their ids."""
        async with self._database.transaction() as connection:
            await connection.execute(LOCK_WITH_DELIVERIES, ids)
            discarded = [row[0] for row in await connection.fetch(_DISCARD, ids)]
            await connection.execute(_DISCARD_CONSENTS, discarded)
        return discarded
