"""Erases a person: all of their own submissions, and only the fields that name them in other people's submissions.

Data can also arrive after an erasure although it was received before: a spooled post, a lead that had still to be
fetched, or a follow-up from a running job. Such data is checked against the recent erasures when it is stored.
"""

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from forebay.config.forms import Form
from forebay.contacts.identity import identities
from forebay.contacts.search import Found, Search, Wanted
from forebay.ledger import Ledger
from forebay.ledger.db.group_commit import GroupCommit
from forebay.ledger.people.erasure import Erasure
from forebay.ledger.people.identities import follow_up_of
from forebay.ledger.submissions.store import Submissions
from forebay.model.ids import new_id
from forebay.model.submissions import Entry, Receipt, Submission


async def begin_erasure(ledger: Ledger, forms: Mapping[str, Form], wanted: Wanted) -> tuple[bytes, Found]:
    """Record an erasure request and start erasing. Call this in a transaction.

    Returns the hash to pass to `Erasure.advance`, and the submissions that were found.
    """
    erasure = Erasure(ledger)
    await erasure.remember(wanted.hashes)
    found = await Search(ledger, forms).find(wanted, lock=True)
    erasure_hash = ledger.keys.person(wanted.identity) if wanted.identity else _new_hash()
    persons = [ledger.keys.submission(each.id) for each in found.own]
    if wanted.identity:
        persons += {each.person for each in found.own if each.person}.union(wanted.hashes)
    await _erase_mentions(erasure, found, wanted.hashes)
    await erasure.begin(erasure_hash, wanted.hashes, [each.id for each in found.own], persons)
    return erasure_hash, found


async def erase_late_arrivals(ledger: Ledger, forms: Mapping[str, Form], received_at: Mapping[str, datetime]) -> None:
    """Apply recent erasures to the submissions that this transaction has just stored.

    `received_at` is submission id -> time of receipt. Only erasures that were requested after that time apply.
    """
    erasure, search, own = Erasure(ledger), Search(ledger, forms), []
    for submission_id, hashes in (await erasure.missed_by(received_at)).items():
        found = await search.classify([submission_id], hashes, lock=True)
        await _erase_mentions(erasure, found, hashes)
        own += [each.id for each in found.own]
    if own:
        erasure_hash = _new_hash()
        await erasure.begin(erasure_hash, [], own)
        await erasure.advance(erasure_hash)


async def without_erased(ledger: Ledger, form: Form, entry: Entry, received_at: datetime) -> Entry | None:
    """Return the entry without the data of people who were erased after `received_at`.

    Returns None if the entry's sender has been erased.
    """
    if not (hashes := await Erasure(ledger).requested_since(entry.identities, received_at)):
        return entry
    unstored = Submission.of(entry, new_id(), received_at)
    if not (mention := Search(ledger, {entry.form: form}).mention_in(unstored, hashes, {})):
        return None
    return replace(entry, data_json=mention.cleaned.data_json, identities=identities(mention.cleaned.data, form))


class FollowUps:
    """Stores the submissions that running jobs make, so that erasure covers them."""

    def __init__(self, ledger: Ledger, forms: Mapping[str, Form], patience_s: float) -> None:
        self._ledger = ledger
        self._forms = forms
        self._writes = GroupCommit(self._store_all, patience_s=patience_s, size_of=lambda row: len(row[1].data_json))

    def store(self, entry: Entry, delivery_key: str) -> asyncio.Future[Receipt | None]:
        """Store a submission that a running job made. `delivery_key` identifies the job.

        If the job has been erased, nothing is stored and the future's result is None.
        """
        linked = replace(entry, identities=(*entry.identities, follow_up_of(delivery_key)))
        return self._writes.submit((new_id(), linked, delivery_key))

    async def _store_all(self, rows: list[tuple[str, Entry, str]]) -> list[Receipt | None]:
        async with self._ledger.transaction() as ledger:
            parents = await Erasure(ledger).hold_off([delivery_key for *_, delivery_key in rows])
            entries = {own_id: entry for own_id, entry, delivery_key in rows if delivery_key in parents}
            receipts = dict(zip(entries, await Submissions(ledger).store_as(entries), strict=True)) if entries else {}
            received_at = {own_id: parents[delivery_key] for own_id, _, delivery_key in rows if own_id in entries}
            await erase_late_arrivals(ledger, self._forms, received_at)
        return [receipts.get(own_id) for own_id, *_ in rows]


async def _erase_mentions(erasure: Erasure, found: Found, hashes: Sequence[bytes]) -> None:
    if found.mentions:
        versions = [(at, version) for each in found.mentions for at, version in each.cleaned_versions.items()]
        await erasure.replace_data([each.cleaned for each in found.mentions], versions, hashes)


def _new_hash() -> bytes:
    return os.urandom(20)
