"""Takes jobs' declarations from workers and applications, and keeps this instance's configuration in step with them."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from forebay.config.declared import NameTaken, canonical, check_declaration
from forebay.config.settings import Config
from forebay.intake.http.refusal import Refusal, refuse, unavailable
from forebay.ledger import Ledger
from forebay.ledger.cluster.declarations import HOLD_S, Declaration, Declarations, Obstacle
from forebay.model.errors import ConfigError, LedgerUnavailable
from forebay.tasks import Wakeup

_POLL_S = 1  # how soon a declaration reaches the other instances


@dataclass(slots=True)
class _Offer:
    """A declaration that is waiting to be stored."""

    actor: str
    obstacle: Obstacle | None = None


class DeclaredJobs:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self.config = config  # the instance's current configuration; a reload replaces it
        self.is_loaded = False  # whether `config` has the stored declarations
        self._declarations = Declarations(ledger)
        self._stored = dict(config.source.declared)
        self._offers: dict[Declaration, _Offer] = {}
        self._workers = Counter[Declaration]()  # how many connected workers have each declaration
        self._actors: dict[Declaration, str] = {}  # who last connected with each of those declarations
        self._renewed: set[Declaration] = set()
        self._renew_at = 0.0
        self._asked = Wakeup()
        self._next_round = asyncio.Event()

    async def create(self, name: str, settings: object, actor: str) -> None:
        """Declare a job unless it exists. Afterwards `config` has the job. Raises `Refusal`."""
        if name not in self.config.jobs:
            await self._offer(await self._checked(name, settings), actor)

    @asynccontextmanager
    async def holding(self, name: str, settings: object, actor: str) -> AsyncIterator[None]:
        """Declare a job with a worker's settings, for as long as that worker is connected. Raises `Refusal`."""
        declaration = await self._checked(name, settings)
        self._workers[declaration] += 1
        self._actors[declaration] = actor
        try:
            if declaration not in self._renewed:
                await self._offer(declaration, actor)
            yield
        finally:
            self._workers[declaration] -= 1
            if not self._workers[declaration]:
                del self._workers[declaration], self._actors[declaration]

    async def catch_up(self) -> None:
        """Wait until `config` has every job that is stored now. Raises `Refusal` if the stored jobs are unknown."""
        self._asked.ring()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._next_round.wait(), self.config.limits.database_wait)
        if not self.is_loaded:
            raise unavailable("This instance has not read the declared jobs yet.")

    async def follow(self, reload: Callable[[dict[str, str]], Awaitable[None]]) -> None:
        """Store new declarations, and call `reload` with every job's settings whenever they have changed.

        While PostgreSQL is unavailable, a new job exists only on this instance, so that its tasks can be spooled.
        """
        while True:
            this_round, self._next_round = self._next_round, asyncio.Event()
            is_current = False
            with suppress(LedgerUnavailable):
                await self._store()
                self._stored, is_current = await self._declarations.settings(), True
            declared = self._stored if is_current else dict(self._offers.keys()) | self._stored
            if declared != self.config.source.declared:
                await reload(declared)
            self.is_loaded |= is_current
            this_round.set()
            await self._asked.wait(_POLL_S)

    async def _store(self) -> None:
        if self._offers or time.monotonic() >= self._renew_at:
            held = dict(self._actors)
            self._renewed = await self._declarations.renew(held)
            self._renew_at = time.monotonic() + HOLD_S / 4
            for lost in held.keys() - self._renewed:  # new, or lost in a restore from a backup
                self._offers.setdefault(lost, _Offer(held[lost]))
        for declaration, offer in list(self._offers.items()):
            is_held = declaration in self._workers
            offer.obstacle = await self._declarations.add(declaration, offer.actor, self.config, is_held=is_held)
            del self._offers[declaration]

    async def _checked(self, name: str, settings: object) -> Declaration:
        try:
            declaration = Declaration(name, canonical(settings))
            if declaration not in self._renewed or name in self.config.source.ignored:
                await asyncio.to_thread(check_declaration, self.config, *declaration)
        except NameTaken as error:
            raise refuse(409, "NAME_TAKEN", f"The job needs another name: {error}.") from None
        except ConfigError as error:
            raise refuse(422, "INVALID_SETTINGS", f"The job's settings are not valid: {error}") from None
        return declaration

    async def _offer(self, declaration: Declaration, actor: str) -> None:
        """Have `follow` store a declaration, and wait until this instance's configuration has the job."""
        name, known = declaration.name, {*self._stored, *(each.name for each in self._offers)}
        if name not in known and len(known) >= self.config.limits.declared_jobs:
            raise self._refusal(name, Obstacle.TOO_MANY)
        offer = self._offers.setdefault(declaration, _Offer(actor))
        with suppress(Refusal):
            await self.catch_up()
        if offer.obstacle:
            raise self._refusal(name, offer.obstacle)
        if name not in self.config.jobs:
            raise unavailable("This job is still being set up.")

    def _refusal(self, name: str, obstacle: Obstacle) -> Refusal:
        if obstacle is Obstacle.TOO_MANY:
            message = (
                f"{self.config.limits.declared_jobs:,} jobs are already declared (limits.declared_jobs); "
                "`forebay job remove` removes a job that is no longer used."
            )
            return refuse(409, "TOO_MANY_JOBS", message)
        message = (
            f'An earlier destination called "{name}" still has undelivered submissions of other forms. '
            f"Give the job another name, or add [jobs.{name}] to the configuration file if it should run them."
        )
        return refuse(409, "NAME_TAKEN", message)
