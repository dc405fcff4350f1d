"""Detects double clicks: a browser's post that repeats the same person's latest post to a form within ten minutes.

A repeat is merged with the earlier post. The SQL table `click` lists the fingerprints of recent posts. A post whose
fingerprint is not there cannot be a repeat, and is stored at once. This module checks the few other posts against what
the same person has posted since.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.model.submissions import Post, Receipt, Verdict

_WINDOW = timedelta(minutes=10)

# The rows stay locked until the transaction ends, so all instances check identical posts one at a time.
_NOTE = """
    insert into click (hash, submission_id)
    select distinct on (hash) * from unnest($1::bytea[], $2::uuid[]) as post (hash, id) order by hash
    on conflict (hash) do update set at = now()
"""

_POSTED = """
    select wanted.person, wanted.form, s.id::text, s.received_at, s.click_hash, s.quarantine
    from unnest($1::bytea[], $2::text[]) as wanted (person, form), lateral (
        select * from submission
        where person = wanted.person and received_at between $3 and $4
            and (form = wanted.form and batch_id is null and length(payload) > 0) is true
        order by received_at desc limit 100
    ) as s
"""

_FORGET = """
    delete from click where hash = any (array(
        select hash from click where at < now() - $1::interval for update skip locked
    ))
"""


class _Posted(NamedTuple):
    id: str  # submission ids sort in order of receipt
    at: datetime
    fingerprint: bytes | None
    quarantine: str | None
    is_stored: bool


class Repeats:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._forms = ledger.names.forms
        self._keys = ledger.keys

    async def among(self, posts: Sequence[Post]) -> dict[str, Receipt]:
        """Find the repeats among `posts`, and return post id -> receipt for each repeat.

        The caller must store the other posts in the same transaction.
        """
        marks = {post.id: mark for post in posts if (mark := self._keys.fingerprint(post.entry.fingerprint))}
        if not marks:
            return {}
        await self._database.fetch(_NOTE, list(marks.values()), list(marks))
        histories: dict[tuple[bytes, str], list[_Posted]] = defaultdict(list)
        for post in posts:
            if person := post.entry.person:
                posted = _Posted(post.id, post.received_at, marks.get(post.id), post.entry.quarantine, is_stored=False)
                histories[self._keys.person(person), self._forms.stored(post.entry.form)].append(posted)
        times = [post.received_at for post in posts]
        span = min(times) - _WINDOW, max(times) + _WINDOW
        for row in await self._database.fetch(_POSTED, *zip(*histories, strict=True), *span):
            histories[row[0], row[1]].append(_Posted._make((*row[2:], True)))
        return {
            repeat.id: Receipt(first.id, Verdict.DUPLICATE, first.quarantine)
            for history in histories.values()
            for repeat, first in _repeats_in(history)
        }

    async def forget_old(self) -> None:
        await self._database.fetch(_FORGET, _WINDOW)


def _repeats_in(history: list[_Posted]) -> Iterator[tuple[_Posted, _Posted]]:
    """Pair each repeat with the post that it duplicates. For a spooled post, the original may be a later post."""
    history.sort(key=lambda each: each.id)
    for fingerprint, group in itertools.groupby(history, lambda each: each.fingerprint):
        identical = list(group) if fingerprint else []
        kept = [each for each in identical if each.is_stored]
        for post in (each for each in identical if not each.is_stored):
            if twin := next((each for each in kept if abs(each.at - post.at) < _WINDOW), None):
                yield post, twin
            else:
                kept.append(post)
