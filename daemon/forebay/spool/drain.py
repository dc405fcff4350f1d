"""Moving posts from the spool to the ledger. A message leaves the queue only once the ledger has it."""

import asyncio
import itertools
import time
from collections.abc import Mapping, Sequence
from datetime import datetime

import structlog

from forebay.config.forms import Form
from forebay.config.settings import Config
from forebay.intake.forms.captcha import FAILED, UNCHECKED
from forebay.intake.forms.links import with_signed_links
from forebay.ledger import Ledger
from forebay.ledger.cluster.locks import Locks
from forebay.ledger.submissions.quarantine import Quarantine
from forebay.model.errors import Away, BrokerAway, LedgerFault
from forebay.model.submissions import Entry, Post, Receipt, Verdict
from forebay.spool.format import Piece, SpoolKeys, unseal
from forebay.spool.queue import SpoolQueue
from forebay.spool.store import SpooledPosts, SpoolPieces
from forebay.spool.watch import Watch

log = structlog.get_logger()

_STEP_BYTES = 4 << 20
_LOOK_S = 0.5
_RETRY_KEPT_S = 60
_TURN_S = 3
_SPAM = ("honeypot", FAILED, UNCHECKED)


async def release_twin(ledger: Ledger, forms: Mapping[str, Form], repeat: Entry, receipt: Receipt) -> None:
    """A repeat that passes the spam checks releases the original from quarantine, if that failed them.

    Autofill may have tripped the honeypot. And a captcha token works only once, so half of a double click fails.
    """
    if receipt.quarantine in _SPAM and not repeat.quarantine:
        await Quarantine(ledger).release([receipt.id], forms)


class Drain:
    def __init__(self, config: Config, ledger: Ledger, queue: SpoolQueue, watch: Watch) -> None:
        self._forms = config.forms
        self._ledger = ledger
        self._queue = queue
        self._watch = watch
        self._posts = SpooledPosts(ledger)
        self._pieces = SpoolPieces(ledger)
        self._retry_kept_at = 0.0
        self._turn: datetime | None = None

    async def run(self) -> None:
        while True:
            pause_s = _LOOK_S
            try:
                while not self._watch.fault and await self._has_turn():
                    await self._step()
            except BrokerAway:
                pause_s = _TURN_S + 2 * _LOOK_S  # long enough for an instance that reaches the broker to take over
            except Away:
                pass
            finally:
                await self._queue.stop_consuming()
            await asyncio.sleep(pause_s)

    async def _has_turn(self) -> bool:
        """One instance at a time drains, since a repeat can be told only once the earlier posts are stored."""
        self._turn = await Locks(self._ledger).take("spool", _TURN_S, self._turn)
        return self._turn is not None

    async def _step(self) -> None:
        if time.monotonic() >= self._retry_kept_at:
            await self._store_kept(also_failed=True)
            await self._pieces.forget_strays()
            await self._posts.forget()
            self._retry_kept_at = time.monotonic() + _RETRY_KEPT_S
        bodies = await self._queue.peek(_LOOK_S)
        count = sum(before < _STEP_BYTES for before in itertools.accumulate(map(len, bodies[:-1]), initial=0))
        if pieces := [Piece.from_message(body) for body in bodies[:count]]:
            await self._store_or_keep(pieces)
            await self._queue.remove(len(pieces))

    async def _store_or_keep(self, pieces: list[Piece]) -> None:
        """If one post of a group fails, all are kept and then tried singly, so that it fails alone."""
        if not await self._problem_storing([each.content for each in pieces if each.pieces == 1]):
            pieces = [each for each in pieces if each.pieces > 1]
        if pieces:
            await self._pieces.keep(pieces)
            await self._store_kept(also_failed=False)

    async def _store_kept(self, *, also_failed: bool) -> None:
        for sealing_id in await self._pieces.whole(also_failed=also_failed):
            if not (problem := await self._problem_storing([await self._pieces.joined(sealing_id)])):
                await self._pieces.remove(sealing_id)
            elif await self._pieces.note_problem(sealing_id, problem):
                log.warning("a spooled post cannot be stored, and is kept", id=sealing_id, error=problem)

    async def _problem_storing(self, sealed: Sequence[bytes]) -> str | None:
        try:
            if sealed:
                await self._store(sealed)
        except Away:
            raise
        except Exception as error:
            # Only our own errors are sure not to quote the post.
            return str(error) if isinstance(error, LedgerFault) else type(error).__name__
        return None

    async def _store(self, sealed: Sequence[bytes]) -> None:
        keys = await SpoolKeys.enrolled(self._ledger)
        opened = (unseal(keys, each) for each in sealed)
        posts = [Post(post.id, with_signed_links(self._ledger.keys, post.entry)) for post in opened]
        for post, receipt in zip(posts, await self._posts.store(posts), strict=True):
            if receipt.verdict is Verdict.DUPLICATE:
                await release_twin(self._ledger, self._forms, post.entry, receipt)
            elif receipt.verdict is Verdict.CONFLICT:
                log.warning("a spooled post repeats a key with other data, and is quarantined", submission=post.id)
