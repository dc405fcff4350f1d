"""Storing posts from the spool: each once, and as if it had been stored when it was received."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from forebay.config.forms import Form
from forebay.contacts.erasure import erase_late_arrivals
from forebay.ledger import Ledger
from forebay.ledger.queue.spool_hold import SpoolHold
from forebay.ledger.submissions.repeats import Repeats
from forebay.ledger.submissions.store import Submissions
from forebay.model.submissions import Post, Receipt, Verdict
from forebay.spool.format import Piece

_KEEP = """
    insert into spool_piece (id, position, pieces, content)
    select * from unnest($1::uuid[], $2::int[], $3::int[], $4::bytea[]) order by 1, 2
    on conflict do nothing
"""

_WHOLE = """
    select id::text from spool_piece group by id
    having count(*) = max(pieces) and ($1 or count(problem) = 0) order by min(at)
"""

# A piece that was delivered twice, or a publish that was interrupted, leaves pieces that never form a whole post.
_DELETE_INCOMPLETE = """
    delete from spool_piece where id = any (array(
        select id from spool_piece group by id having count(*) < max(pieces) and max(at) < now() - interval '7 days'
    ))
"""


class SpoolPieces:
    """The table `spool_piece`: the pieces of a large post until all have arrived, and posts that cannot be stored."""

    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared

    async def keep(self, pieces: Sequence[Piece]) -> None:
        await self._database.fetch(_KEEP, *zip(*pieces, strict=True))

    async def whole(self, *, also_failed: bool) -> list[str]:
        return [row[0] for row in await self._database.fetch(_WHOLE, also_failed)]

    async def joined(self, sealing_id: str) -> bytes:
        rows = await self._database.fetch("select content from spool_piece where id = $1 order by position", sealing_id)
        return b"".join(content for (content,) in rows)

    async def note_problem(self, sealing_id: str, problem: str) -> bool:
        """Record why a post cannot be stored. Returns whether the problem is new for this post."""
        sql = "update spool_piece set problem = $2 where id = $1 and problem is distinct from $2 returning true"
        return bool(await self._database.fetch(sql, sealing_id, problem))

    async def remove(self, sealing_id: str) -> None:
        await self._database.fetch("delete from spool_piece where id = $1", sealing_id)

    async def delete_incomplete(self) -> None:
        await self._database.fetch(_DELETE_INCOMPLETE)


CONFLICT = "conflict"  # the quarantine reason for a spooled post that reuses an idempotency key with other data

# This lock lets one instance store spooled posts at a time, and keeps an erasure from running meanwhile.
_LOCK = "lock table past_erasure in share row exclusive mode"

_KNOWN = """
    select wanted.id::text, s.id::text, s.quarantine
    from unnest($1::uuid[]) as wanted (id), lateral (
        select * from submission
        where id = coalesce((select submission_id from submission_alias where id = wanted.id), wanted.id) limit 1
    ) as s
"""

_BACKDATE = """
    update submission s set received_at = posts.received_at, click_hash = posts.click_hash
    from unnest($1::uuid[], $2::timestamptz[], $3::bytea[]) as posts (id, received_at, click_hash)
    where s.id = posts.id and s.id = any ($1)
"""

_ALIAS = "insert into submission_alias select * from unnest($1::uuid[], $2::uuid[]) on conflict do nothing"

_DELETE_OLD_MARKERS = """
    with aliases as (
        delete from submission_alias a where not exists (select from submission where id = a.submission_id)
    )
    delete from past_erasure
    where asked_at < now() - interval '90 days' and not exists (select from spool_piece where problem is not null)
"""


class SpooledPosts:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    async def store(self, posts: Sequence[Post], forms: Mapping[str, Form]) -> list[Receipt]:
        """Store spooled posts. This is safe to repeat.

        Afterwards each post's id can be looked up, even a repeat's id.
        """
        async with self._ledger.transaction() as ledger:
            await ledger.shared.fetch(_LOCK)
            receipts = await _Writer(ledger).store(posts)
            repeats = (pair for pair in zip(posts, receipts, strict=True) if pair[1].verdict is Verdict.DUPLICATE)
            if aliases := {post.id: first.id for post, first in repeats if post.id != first.id}:
                await ledger.shared.fetch(_ALIAS, list(aliases), list(aliases.values()))
            await erase_late_arrivals(ledger, forms, {post.id: post.received_at for post in posts})
            await SpoolHold(ledger).note_stored(max(post.received_at for post in posts))
        return receipts

    async def decide(self, posts: Sequence[Post]) -> list[Receipt]:
        """Store `UNDECIDED` posts (possible double clicks), whose senders still wait for a reply. Safe to repeat."""
        async with self._ledger.transaction() as ledger:
            receipts = await _Writer(ledger).store(posts)
        return [
            Receipt(post.id, Verdict.RECEIVED) if each.id == post.id else each
            for post, each in zip(posts, receipts, strict=True)
        ]

    async def delete_old_markers(self) -> None:
        """Delete orphaned aliases, and erasure markers older than 90 days."""
        await self._ledger.shared.fetch(_DELETE_OLD_MARKERS)


class _Writer:
    """Stores posts that already have their ids, within one transaction."""

    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._keys = ledger.keys
        self._submissions = Submissions(ledger)
        self._repeats = Repeats(ledger)

    async def store(self, posts: Sequence[Post]) -> list[Receipt]:
        # An id comes twice if the broker redelivers a message, or if a repeat was given the original post's id.
        known = {
            own_id: Receipt(holder, Verdict.CONFLICT if quarantine == CONFLICT else Verdict.DUPLICATE, quarantine)
            for own_id, holder, quarantine in await self._database.fetch(_KNOWN, [post.id for post in posts])
        }
        firsts = {post.id: post for post in reversed(posts) if post.id not in known}
        new = [firsts[each] for each in sorted(firsts)]
        receipts = await self._repeats.among(new)
        receipts |= await self._insert([post for post in new if post.id not in receipts])
        # A conflicting post has already been acknowledged, so it is quarantined without its idempotency key.
        conflicts = [post for post in new if receipts[post.id].verdict is Verdict.CONFLICT]
        await self._insert([Post(id_, replace(entry, key=None, quarantine=CONFLICT)) for id_, entry in conflicts])
        return [known.get(post.id) or _receipt(post, firsts[post.id], receipts[post.id]) for post in posts]

    async def _insert(self, posts: list[Post]) -> dict[str, Receipt]:
        if not posts:
            return {}
        entries = {post.id: replace(post.entry, fingerprint=None) for post in posts}
        receipts = dict(zip(entries, await self._submissions.store_as(entries), strict=True))
        stored = [
            (post.id, post.received_at, self._keys.fingerprint(post.entry.fingerprint))
            for post in posts
            if receipts[post.id].verdict is Verdict.RECEIVED
        ]
        if stored:
            await self._database.fetch(_BACKDATE, *zip(*stored, strict=True))
        return receipts


def _receipt(post: Post, first: Post, receipt: Receipt) -> Receipt:
    """Return the receipt for `post`, given the `receipt` of `first`, the earliest post with the same id."""
    if post is first or receipt.verdict is not Verdict.RECEIVED:
        return receipt
    return Receipt(receipt.id, Verdict.DUPLICATE, first.entry.quarantine)
