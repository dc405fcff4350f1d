"""Storing a post or an opt-out: in PostgreSQL if that succeeds quickly, and otherwise in the spool."""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from forebay.config.settings import Config
from forebay.intake.forms.links import with_signed_links
from forebay.ledger import Ledger
from forebay.ledger.db.database import BadRow
from forebay.ledger.db.group_commit import GroupCommit
from forebay.ledger.submissions.store import QUICKLY_S, Submissions
from forebay.model.contacts import SpooledOptOut
from forebay.model.errors import BrokerUnavailable, LedgerUnavailable, Unavailable
from forebay.model.ids import new_id
from forebay.model.submissions import Entry, KeyScope, Post, Receipt, Verdict
from forebay.spool.drain import Drain, release_twin
from forebay.spool.format import Piece, SpoolKeys, seal, seal_opt_out
from forebay.spool.queue import SpoolQueues
from forebay.spool.store import SpooledPosts
from forebay.spool.watch import Watch
from forebay.telemetry import counters

_REMEMBERED_KEYS = 100_000


class _First(NamedTuple):
    id: str
    data_digest: bytes


class RecentKeys(OrderedDict[bytes, _First]):
    """The idempotency keys of the posts that this instance has spooled, so that it can answer their repeats."""

    def knows(self, post: Post) -> bool:
        return _key_digest(post) in self

    def receipt_for(self, post: Post) -> Receipt:
        """Return a post's receipt, and remember the post unless an earlier post had the same idempotency key."""
        key_digest, data_digest = _key_digest(post), _digest(post.entry.comparable)
        if first := self.get(key_digest):
            return Receipt(first.id, Verdict.DUPLICATE if first.data_digest == data_digest else Verdict.CONFLICT)
        if key_digest:
            self[key_digest] = _First(post.id, data_digest)
            if len(self) > _REMEMBERED_KEYS:
                self.popitem(last=False)
        return Receipt(post.id, Verdict.RECEIVED)

    def forget(self, post: Post) -> None:
        self.pop(_key_digest(post), None)


def _key_digest(post: Post) -> bytes:
    """A digest of the post's form and idempotency key. Empty for a post that has no idempotency key."""
    entry = post.entry
    # Only the ledger knows whether such a key is free again, so only a retry of the same request is recognised here.
    request = entry.comparable if entry.key_scope is KeyScope.UNTIL_ENDED else b""
    return b"" if entry.key is None else _digest(ascii([entry.form, entry.key, request]).encode())


def _digest(value: bytes) -> bytes:
    return hashlib.blake2b(value, digest_size=16).digest()


_BROKER_PATIENCE_S = 3
_PIECES_AT_ONCE = 8
_OPT_OUT_PATIENCE_S = 2 * QUICKLY_S  # an opt-out takes two transactions


class Spool:
    def __init__(
        self, config: Config, ledger: Ledger, queues: SpoolQueues, keys: SpoolKeys, earlier: "Spool | None" = None
    ) -> None:
        """A reload creates a new `Spool`, which takes over the state of the `earlier` one."""
        self._forms = config.forms
        self._ledger = ledger
        self._keys = keys
        self._recent: RecentKeys = earlier._recent if earlier else RecentKeys()
        self._undecided = GroupCommit(SpooledPosts(ledger).decide, patience_s=QUICKLY_S, size_of=_size)
        # Large posts are published separately, so that they do not delay small posts.
        self._small, self._large, self._opt_outs = (
            GroupCommit[bytes, None](queue.put, patience_s=_BROKER_PATIENCE_S, size_of=len)
            for queue in (queues.posts, queues.posts, queues.opt_outs)
        )
        self.submissions = Submissions(ledger, patience_s=config.limits.database_wait)
        self.watch: Watch = earlier.watch if earlier else Watch(ledger, queues, on_calm=self._recent.clear)
        self.drain = Drain(config, ledger, queues, self.watch)
        self.spooled: int = earlier.spooled if earlier else 0

    async def store(self, entry: Entry) -> Receipt:
        """Store a post in PostgreSQL or else in the spool, and return once it is on disk.

        Raises `LedgerUnavailable` if both are unavailable.
        """
        post = Post(new_id(), entry)
        if not self.watch.fault and not (self._recent and self._recent.knows(post)):
            try:
                signed = self._signed(post)
                receipt = await self.submissions.store(signed.entry, post.id, quickly=True)
                if receipt.verdict is Verdict.RECEIVED:
                    return receipt
                # A possible double click is spooled too while the spool may hold the same person's latest post.
                if receipt.verdict is not Verdict.UNDECIDED or not (self.watch.outage_since or self.watch.waiting):
                    return await self._follow_up(signed, receipt)
            except LedgerUnavailable as outage:
                self.watch.note_fault(outage)
            except BadRow:
                pass  # other posts are not affected; the drain keeps this post, reports it and retries it
        return await self._store_later(post)

    async def store_opt_out(self, opt_out: SpooledOptOut, store: Callable[[], Awaitable[bool]]) -> bool:
        """Call `store`, which writes the opt-out to PostgreSQL, or else spool the opt-out.

        Returns whether the opt-out is new. A spooled opt-out counts as new. Raises `LedgerUnavailable` if both servers
        are unavailable.
        """
        report = replace(opt_out.report, spooled_at=datetime.now(UTC))
        if not self.watch.fault:
            with suppress(LedgerUnavailable, TimeoutError):
                return await asyncio.wait_for(store(), _OPT_OUT_PATIENCE_S)
        try:
            await self._publish(seal_opt_out(self._keys.sealing, replace(opt_out, report=report)), self._opt_outs)
        except Unavailable:
            return await store()
        self.spooled += 1
        return True

    async def _follow_up(self, post: Post, receipt: Receipt) -> Receipt:
        if receipt.verdict is Verdict.UNDECIDED:
            receipt = await self._undecided.submit(post)
            counters.duplicates["submission"] += receipt.verdict is Verdict.DUPLICATE
        await release_twin(self._ledger, self._forms, post.entry, receipt)
        return receipt

    def _signed(self, post: Post) -> Post:
        return Post(post.id, with_signed_links(self._ledger.keys, post.entry)) if post.entry.uploads else post

    async def _store_later(self, post: Post) -> Receipt:
        """Spool the post under the same id, so that it is not doubled if the timed-out statement did commit."""
        receipt = self._recent.receipt_for(post)
        if receipt.verdict is Verdict.CONFLICT:
            return receipt
        # A repeat is spooled too, under the original's id, since spooling the original may still fail.
        post = Post(receipt.id, post.entry)
        try:
            pieces = seal(self._keys.sealing, post)
            await self._publish(pieces, self._small if len(pieces) == 1 else self._large)
        except Unavailable:
            if receipt.verdict is Verdict.RECEIVED:
                self._recent.forget(post)
            post = self._signed(post)
            stored = await self._follow_up(post, await self.submissions.store(post.entry, post.id))
            return receipt if stored.verdict is Verdict.RECEIVED else stored
        self.spooled += 1
        if receipt.verdict is Verdict.DUPLICATE:
            counters.duplicates["submission"] += 1
        return receipt

    async def _publish(self, pieces: list[Piece], publishing: GroupCommit[bytes, None]) -> None:
        if not self.watch.can_spool:
            raise BrokerUnavailable("the spool cannot be used")
        for at in range(0, len(pieces), _PIECES_AT_ONCE):
            await asyncio.gather(*(publishing.submit(each.to_message()) for each in pieces[at : at + _PIECES_AT_ONCE]))


def _size(post: Post) -> int:
    return len(post.entry.data_json) + sum(len(each.content) for each in post.entry.uploads)
