"""Lets one delivery at a time write to each person in each CRM.

Only the instance that owns an integration writes to it, so a lock in memory is enough.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from forebay.config.routing import crms
from forebay.config.settings import Config
from forebay.contacts.consent import Consent
from forebay.contacts.filters import is_wanted
from forebay.contacts.identity import with_current_names
from forebay.ledger import Ledger
from forebay.ledger.people.contacts import ContactRecords, StoredContact
from forebay.model.addresses import with_ascii_domain
from forebay.model.clock import SYSTEM_CLOCK, Clock
from forebay.model.contacts import ConsentStatus, OptOut, person_of
from forebay.model.outcomes import Deferred, Rejected
from forebay.model.submissions import Submission

NO_ADDRESS = "the submission has no e-mail address"

# If this many deliveries already hold or await one person's lock, further deliveries are deferred, so that they do not
# occupy concurrency slots while they wait.
_MOST_WAITING = 4
_SPACING_S = 0.25
_LONGEST_DEFERRAL_S = 300
_REPLAYS = ("replayed", "backfilled", "repaired")


@dataclass(slots=True)
class _Waiters:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    count: int = 0
    deferred: int = 0


class ContactStore:
    def __init__(self, config: Config, ledger: Ledger, clock: Clock = SYSTEM_CLOCK) -> None:
        self.config = config
        self.clock = clock
        self.names = ledger.names
        self.consent = Consent(config, ledger)
        self.records = ContactRecords(ledger)
        self.crms = crms(config.destinations)
        self._waiters: dict[tuple[str, str], _Waiters] = {}

    def share_locks_with(self, other: "ContactStore") -> None:
        self._waiters = other._waiters

    @asynccontextmanager
    async def lock(
        self, email: str | None, scope: str, key: str, on_wait: Callable[[], None], *, phone: str | None = None
    ) -> AsyncIterator["Contact"]:
        """Lock a person in the CRM `scope` and load their state, for the delivery whose delivery key is `key`.

        `on_wait` is called if another delivery holds the lock.
        """
        person = email or phone or ""
        name = person_of(person), self.names.stored_scope(scope)
        waiters = self._waiters.setdefault(name, _Waiters())
        if waiters.count >= _MOST_WAITING:
            waiters.deferred += 1
            wait_s = min(waiters.deferred * _SPACING_S, _LONGEST_DEFERRAL_S)
            raise Deferred("behind the same person's other deliveries", wait_s=wait_s)
        if waiters.count:
            on_wait()
        waiters.count += 1
        try:
            async with waiters.lock:
                stored, consent = await asyncio.gather(
                    self.records.read(person, scope, key), self.consent.status(person)
                )
                yield Contact(self, email, phone, stored, consent)
        finally:
            waiters.count -= 1
            if not waiters.count:
                del self._waiters[name]


class Contact:
    """A locked person in one CRM. No other delivery to that CRM writes to the person while the lock is held."""

    def __init__(
        self, store: ContactStore, email: str | None, phone: str | None, stored: StoredContact, consent: ConsentStatus
    ) -> None:
        self._store = store
        self._stored = stored
        self._scope = store.names.configured_scope(stored.scope)
        # Maps a destination's configured name to its permanent storage name, which `state` must use.
        self.storage_name = store.names.destinations.stored
        self._is_shown = self._scope in consent.shown_by
        self.now = store.clock.unix  # returns the current time, on the clock that the times in `state` use
        self._person = email or phone or ""
        # Either the e-mail address or the phone number may be None.
        self.email = email and with_ascii_domain(email)
        self.phone = phone
        self.state = stored.state
        self.opted_out = consent.opted_out
        # True if the opt-out was cancelled at Forebay, although this CRM may still show it.
        self.opted_back_in = self._is_shown and not consent.opted_out
        # The following describe the history of the delivery that holds the lock.
        self.is_replay = any(outcome in stored.history for outcome in _REPLAYS)
        self.is_resend = "resent" in stored.history
        self.is_retry = bool(stored.history)
        self.was_unclear = "unclear" in stored.history

    @property
    def address(self) -> str:
        """The e-mail address, for a call that requires one. Raises `Rejected` if there is none."""
        if not self.email:
            raise Rejected(NO_ADDRESS)
        return self.email

    async def save(self) -> None:
        """Write `state` to the database. Raises `Deferred` if another instance has changed the stored state."""
        if not await self._store.records.save(self._stored):
            raise Deferred("another instance has written to this person", wait_s=1)

    async def first_submission(self, current: Submission, key: str) -> Submission:
        """The person's earliest submission that the routing and consent settings allow to reach this CRM."""
        config, names = self._store.config, self._store.crms[self._scope].destinations
        earlier = None
        while earlier := await self._store.records.next_submission(self._person, names, earlier):
            form = config.forms.get(earlier.form)
            routes = [name for name in names if form is None or name in form.destinations] or names
            if earlier.id == current.id:
                break
            earlier = with_current_names(earlier, form)
            if any(is_wanted(earlier, key, config.destinations[name]) for name in routes):
                return earlier
        return current

    async def saw(self, *, opted_out: bool) -> None:
        """Update Forebay's opt-out list from the opt-out status that the CRM shows for this person."""
        if not self.email:
            return  # opt-outs are stored by e-mail address
        if opted_out and not self._is_shown:
            await self._store.consent.opt_out(OptOut(self.email, self._scope, spreads=False))
        elif self.opted_back_in and not opted_out:
            await self._store.consent.no_longer_shown(self.email, self._scope)
