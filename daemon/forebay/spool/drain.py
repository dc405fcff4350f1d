"""Moving posts and opt-outs from the spool to the ledger. A message is removed only after it has been stored."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import structlog

from forebay.config.forms import Form
from forebay.config.settings import Config
from forebay.intake.forms.captcha import FAILED, UNCHECKED
from forebay.intake.forms.links import with_signed_links
from forebay.ledger import Ledger
from forebay.ledger.cluster.locks import Locks
from forebay.ledger.db.database import BadRow
from forebay.ledger.queue.spool_hold import SpoolHold
from forebay.ledger.submissions.quarantine import Quarantine
from forebay.model.contacts import SpooledOptOut
from forebay.model.errors import BrokerUnavailable, LedgerFault, LedgerUnavailable, Unavailable
from forebay.model.reports import ORIGIN_HIDDEN, ORIGIN_UNLISTED
from forebay.model.submissions import Entry, Post, Receipt, Verdict
from forebay.spool.format import Piece, SpoolKeys, unseal
from forebay.spool.opt_outs import store_opt_out
from forebay.spool.queue import SpoolQueues
from forebay.spool.store import SpooledPosts, SpoolPieces
from forebay.spool.watch import Watch

log = structlog.get_logger()

_GROUP_BYTES = 4 << 20
_POLL_S = 0.5
_RETRY_KEPT_S = 60
_TURN_S = 3
_SPAM = ("honeypot", FAILED, UNCHECKED, ORIGIN_HIDDEN, ORIGIN_UNLISTED)


async def release_twin(ledger: Ledger, forms: Mapping[str, Form], repeat: Entry, receipt: Receipt) -> None:
    """If a post was quarantined as spam and its repeat passes the spam checks, release the original post.

    Autofill may have tripped the honeypot. A captcha token also works only once, so one post of a double click fails.
    """
    if receipt.quarantine in _SPAM and not repeat.quarantine:
        await Quarantine(ledger).release([receipt.id], forms)


class Drain:
    def __init__(self, config: Config, ledger: Ledger, queues: SpoolQueues, watch: Watch) -> None:
        self._config = config
        self._forms = config.forms
        self._ledger = ledger
        self._queue, self._opt_outs = queues
        self._watch = watch
        self._posts = SpooledPosts(ledger)
        self._pieces = SpoolPieces(ledger)
        self._hold = SpoolHold(ledger)
        self._retry_kept_at = 0.0
        self._turn: datetime | None = None

    async def run(self) -> None:
        while True:
            pause_s = _POLL_S
            try:
                while self._watch.is_writable and await self._has_turn():
                    await self._drain_opt_outs()
                    await self._drain_group()
            except BrokerUnavailable:
                pause_s = _TURN_S + 2 * _POLL_S  # long enough for an instance that reaches the broker to take over
            except Unavailable:
                pass
            finally:
                await self._queue.stop_consuming()
            await asyncio.sleep(pause_s)

    async def _has_turn(self) -> bool:
        """Take or renew the lock on draining the spool, and return whether this instance holds it.

        Only one instance drains at a time, because recognising a repeat needs the earlier posts to be stored.
        """
        self._turn = await Locks(self._ledger).take("spool", _TURN_S, self._turn)
        return self._turn is not None

    async def _drain_opt_outs(self) -> None:
        """Store the spooled opt-outs, in order. Marketing waits while their queue has a message or a consumer."""
        if not await self._opt_outs.waiting():
            return
        try:
            while not await self._opt_outs.is_empty() and await self._has_turn():
                for body in await self._opt_outs.peek(_POLL_S):
                    await self._store_or_keep([Piece.from_message(body)])
                    await self._opt_outs.remove(1)
        finally:
            await self._opt_outs.stop_consuming()

    async def _drain_group(self) -> None:
        if time.monotonic() >= self._retry_kept_at:
            await self._store_kept(also_failed=True)
            await self._pieces.delete_incomplete()
            await self._posts.delete_old_markers()
            self._retry_kept_at = time.monotonic() + _RETRY_KEPT_S
        bodies = await self._queue.peek(_POLL_S)
        count = sum(before < _GROUP_BYTES for before in itertools.accumulate(map(len, bodies[:-1]), initial=0))
        if pieces := [Piece.from_message(body) for body in bodies[:count]]:
            await self._store_or_keep(pieces)
            await self._queue.remove(len(pieces))
        elif self._turn and await self._hold.is_active() and await self._queue.is_empty():
            await self._hold.note_empty(self._turn)

    async def _store_or_keep(self, pieces: list[Piece]) -> None:
        """Store a group of spooled posts.

        If the group fails, move all its posts to the SQL table `spool_piece`, and store them one by one from there.
        """
        if not await self._problem_of(self._store([each.content for each in pieces if each.pieces == 1])):
            pieces = [each for each in pieces if each.pieces > 1]
        if pieces:
            await self._pieces.keep(pieces)
            await self._store_kept(also_failed=False)

    async def _store_kept(self, *, also_failed: bool) -> None:
        for sealing_id in await self._pieces.whole(also_failed=also_failed):
            if problem := await self._problem_of(self._store_one_kept(sealing_id)):
                with suppress(BadRow):  # the kept row itself may be the damaged one
                    if await self._pieces.note_problem(sealing_id, problem):
                        log.warning("a spooled post cannot be stored, and is kept", id=sealing_id, error=problem)

    async def _store_one_kept(self, sealing_id: str) -> None:
        await self._store([await self._pieces.joined(sealing_id)])
        await self._pieces.remove(sealing_id)

    async def _problem_of(self, storing: Awaitable[None]) -> str | None:
        """Returns why the posts cannot be stored, or None once they are. Raises `LedgerUnavailable` in an outage."""
        try:
            await storing
        except LedgerUnavailable as error:
            self._watch.note_fault(error)
            raise
        except Exception as error:
            # Only Forebay's own errors are sure not to quote the post.
            return str(error) if isinstance(error, LedgerFault) else type(error).__name__
        return None

    async def _store(self, sealed: Sequence[bytes]) -> None:
        if not sealed:
            return
        keys = await SpoolKeys.enrolled(self._ledger)
        posts = []
        for opened in (unseal(keys, each) for each in sealed):
            if isinstance(opened, SpooledOptOut):
                await store_opt_out(self._config, self._ledger, opened)
            else:
                posts.append(Post(opened.id, with_signed_links(self._ledger.keys, opened.entry)))
        if posts:
            await self._store_posts(posts)

    async def _store_posts(self, posts: list[Post]) -> None:
        for post, receipt in zip(posts, await self._posts.store(posts, self._forms), strict=True):
            if receipt.verdict is Verdict.DUPLICATE:
                await release_twin(self._ledger, self._forms, post.entry, receipt)
            elif receipt.verdict is Verdict.CONFLICT:
                log.warning("a spooled post repeats a key with other data, and is quarantined", submission=post.id)
