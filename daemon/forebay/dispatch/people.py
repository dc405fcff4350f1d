"""One writer for each person and directory. The owner is alone with its integration, so a lock is enough."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from forebay.config.routing import directories
from forebay.config.settings import Config
from forebay.connectors.base import Job, Turn
from forebay.connectors.objections import is_wanted
from forebay.ledger import Ledger
from forebay.ledger.people import Recollection
from forebay.model import Deferred, Interrupted, Submission
from forebay.people import OptOut, Standing, person_of

# More of one person's deliveries than this would only keep workers from everyone else.
_LONGEST_LINE = 4
_SPACING_S = 0.25
_LONGEST_DEFERRAL_S = 300
_REPLAYS = ("replayed", "backfilled", "repaired")


@dataclass(slots=True)
class _Line:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    length: int = 0
    turned_away: int = 0


class People:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self.config = config
        self.ledger = ledger
        self.directories = directories(config.destinations)
        self._lines: dict[tuple[str, str], _Line] = {}

    @asynccontextmanager
    async def hold(self, email: str, scope: str, job: Job, turn: Turn) -> AsyncIterator["Person"]:
        name = person_of(email), scope
        line = self._lines.setdefault(name, _Line())
        if line.length >= _LONGEST_LINE:
            line.turned_away += 1
            wait_s = min(line.turned_away * _SPACING_S, _LONGEST_DEFERRAL_S)
            raise Interrupted(Deferred("behind the same person's other deliveries", wait_s=wait_s))
        if line.length:
            turn.close()
        line.length += 1
        try:
            async with line.lock:
                recalled, standing = await asyncio.gather(
                    self.ledger.people.recall(email, scope, job.key), self.ledger.opt_outs.standing(email)
                )
                yield Person(self, email, job, recalled, standing)
        finally:
            line.length -= 1
            if not line.length:
                del self._lines[name]


class Person:
    def __init__(self, people: People, email: str, job: Job, recalled: Recollection, standing: Standing) -> None:
        self._people = people
        self._ledger = people.ledger
        self._job = job
        self._recalled = recalled
        self._is_shown = recalled.scope in standing.shown_by
        self.email = email
        self.memo = recalled.memo
        self.opted_out = standing.opted_out
        self.opted_back_in = self._is_shown and not standing.opted_out
        self.is_replay = any(outcome in recalled.history for outcome in _REPLAYS)
        self.is_retry = bool(recalled.history)
        self.was_unclear = "unclear" in recalled.history

    async def keep(self) -> None:
        if not await self._ledger.people.keep(self._recalled):
            raise Interrupted(Deferred("another instance has written to this person", wait_s=1))

    async def first_submission(self) -> Submission:
        """The earliest that may be sent to this directory at all."""
        config, names = self._people.config, self._people.directories[self._recalled.scope].destinations
        earlier = None
        while earlier := await self._ledger.people.next_submission(self.email, names, earlier):
            form = config.forms.get(earlier.form)
            routes = [name for name in names if form is None or name in form.destinations] or names
            wanted = (is_wanted(Job(self._job.key, name, earlier), config.destinations[name]) for name in routes)
            if earlier.id == self._job.submission.id or any(wanted):
                return earlier
        return self._job.submission

    async def saw(self, *, opted_out: bool) -> None:
        if opted_out and not self._is_shown:
            await self._ledger.opt_outs.opt_out(OptOut(self.email, self._recalled.scope), self._people.directories)
        elif self.opted_back_in and not opted_out:
            await self._ledger.opt_outs.no_longer_shown(self.email, self._recalled.scope)
