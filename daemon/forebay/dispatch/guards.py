"""The checks between a claim and its call. They run on every attempt, so no retry or replay can skip them."""

import re
import time
import unicodedata
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeVar

from forebay.broker import Broker
from forebay.config.destinations import Destination
from forebay.config.forms import Form
from forebay.config.settings import Config
from forebay.connectors.base import Delivery
from forebay.contacts.filters import filtered_out, person_needed
from forebay.contacts.identity import UNKNOWN_FORM, named_address, with_current_person
from forebay.contacts.store import Contact, ContactStore
from forebay.ledger import Ledger
from forebay.ledger.db.group_commit import GroupCommit
from forebay.ledger.people.identities import Identities
from forebay.ledger.submissions.payloads import Uploads
from forebay.model.addresses import address_in
from forebay.model.answers import as_text, visible
from forebay.model.contacts import person_of
from forebay.model.errors import Unavailable
from forebay.model.outcomes import Deferred, Suppressed
from forebay.model.submissions import Submission

T = TypeVar("T")

_MOST_CHECKED = 20
_SPOOL_PATIENCE_S = 3
_SPOOL_WAIT_S = 1


class Checks:
    """Decides whether a delivery may be sent, and writes nothing. A preview uses this class, and an attempt `Guards`.

    Without a ledger, nobody has opted out or has been sent anything.
    """

    def __init__(self, config: Config, contacts: ContactStore | None, ledger: Ledger | None) -> None:
        self._config = config
        self._forms = config.forms
        self._contacts = contacts
        self._uploads = ledger and Uploads(ledger)

    async def require_wanted(self, delivery: Delivery[Destination]) -> None:
        """Raise `NotDone` if the submission's fields fail the destination's `when` condition or its consent check."""
        await self._update_person(delivery.submission, delivery.settings)
        if reason := filtered_out(delivery.submission, delivery.key, delivery.settings):
            raise Suppressed(reason)

    async def check(self, delivery: Delivery[Destination]) -> None:
        """Raises `NotDone` unless the lead may be sent now. Also adds its unsubscribe link and its uploads."""
        await self.require_wanted(delivery)
        await self._prepare(delivery)

    async def _prepare(self, delivery: Delivery[Destination]) -> None:
        settings, submission = delivery.settings, delivery.submission
        if settings.purpose == "marketing" or settings.consent_field:
            await self._check_consent(delivery)
        strangers, form = settings.strangers(delivery.variables()), self._forms.get(submission.form)
        delivery.is_trusted = form is not None and form.is_trusted
        if not delivery.is_trusted:
            for address in strangers:
                await self._limit_messages_to(address, delivery)
        delivery.texts = form.texts if form else self._config.texts
        if settings.links_to_unsubscribe:
            delivery.unsubscribe_url = self._unsubscribe_url(self._addresses(delivery)[0], submission.form)
        if submission.has_uploads and settings.takes_uploads and not strangers and self._uploads:
            delivery.uploads = await self._uploads.of(submission.id)

    async def _update_person(self, submission: Submission, settings: Destination) -> None:
        """Identify the submission's sender again, in case the form's settings have changed since it was stored."""
        needed = person_needed(submission, settings) | ({"email"} if settings.purpose == "marketing" else set())
        if not needed or not (form := self._forms.get(submission.form)):
            return
        if not (form.email_field or form.phone_field) and all(getattr(submission, kind) for kind in needed):
            return
        if (current := with_current_person(submission, form)) != submission:
            refiled = await self._refile(current, form)
            submission.email, submission.phone, submission.undecided = refiled.email, refiled.phone, refiled.undecided

    async def _check_consent(self, delivery: Delivery[Destination]) -> None:
        settings, addresses = delivery.settings, self._addresses(delivery)
        if settings.purpose == "marketing" and self._contacts:
            for address in addresses:
                if (await self._contacts.consent.status(address)).opted_out:
                    raise Suppressed("opted_out")
        if settings.consent_field and (person := addresses[0] if addresses else delivery.submission.phone):
            text = settings.consent_template.render(delivery.variables())
            await self._log_consent(person, delivery, settings.consent_field, text)

    def _addresses(self, delivery: Delivery[Destination]) -> Sequence[str]:
        """Return the e-mail addresses that the delivery may reach.

        Unless one field is marked as the sender's own, that is every e-mail address in the submission.
        """
        settings, submission = delivery.settings, delivery.submission
        if settings.purpose == "marketing" and (recipients := settings.recipients(delivery.variables())):
            return recipients
        own = [submission.email] if submission.email else []
        if own and named_address(submission.data, self._forms.get(submission.form, UNKNOWN_FORM)):
            return own
        return list(dict.fromkeys([*own, *_mentioned_in(submission)]))[:_MOST_CHECKED]

    async def _limit_messages_to(self, address: str, delivery: Delivery[Destination]) -> None:
        """Enforce the `per_address` limit on mail to one recipient.

        Without the limit, a visitor could flood a stranger's inbox by posting the stranger's e-mail address.
        """
        if not (self._contacts and (limits := delivery.settings.limits_per_stranger)):
            return
        scope = f"mail from {delivery.destination}"
        async with self._contacts.lock(
            _inbox(address), scope, delivery.key, delivery.attempt.release_pacing_slot
        ) as contact:
            now, mailed = contact.now(), contact.state.mailed
            if delivery.key in mailed:
                return
            if any(sum(now - at < window_s for at in mailed.values()) >= most for most, window_s in limits):
                raise Suppressed("per_address")
            longest_s = max(rate.window_s for rate in limits)
            contact.state.mailed = {key: at for key, at in mailed.items() if now - at < longest_s} | {delivery.key: now}
            await self._save(contact)

    # `Guards` overrides the methods below to store what the checks have decided.

    async def _refile(self, current: Submission, form: Form) -> Submission:
        return current

    async def _log_consent(self, person: str, delivery: Delivery[Destination], field: str, text: str) -> None:
        pass

    async def _save(self, contact: Contact) -> None:
        pass

    def _unsubscribe_url(self, address: str, form: str) -> str:
        """A real link would let whoever sees a preview unsubscribe the person."""
        return f"{(self._config.server.public_url or '').rstrip('/')}/unsubscribe/TOKEN"


class Guards(Checks):
    """The checks of a real attempt, which also store the person, the consent and the mail that was sent."""

    def __init__(self, config: Config, contacts: ContactStore, ledger: Ledger, broker: Broker) -> None:
        super().__init__(config, contacts, ledger)
        self._consent = contacts.consent
        self._identities = Identities(ledger)
        self._broker = broker
        self._spool_checks = GroupCommit(self._check_spool, patience_s=_SPOOL_PATIENCE_S)

    async def check(self, delivery: Delivery[Destination]) -> None:
        settings, submission = delivery.settings, delivery.submission
        await self.require_wanted(delivery)
        if is_marketing := settings.purpose == "marketing":
            await self._require_no_spooled_opt_outs()
        began = time.monotonic()
        await self._prepare(delivery)
        chosen = settings.contact_for(submission, delivery.key)
        if chosen and chosen[0] != (submission.email or submission.phone):
            await self._identities.add_alias(submission, chosen[0])
        if is_marketing and time.monotonic() - began > _SPOOL_WAIT_S:
            await self._require_no_spooled_opt_outs()  # the checks above may have waited out a database outage

    async def _require_no_spooled_opt_outs(self) -> None:
        """Defer the delivery unless the ledger has every opt-out that any instance has accepted so far."""
        try:
            if not await self._spool_checks.submit(None):
                return
        except Unavailable:
            pass
        raise Deferred("opt-outs may still be in the spool", wait_s=_SPOOL_WAIT_S)

    async def _check_spool(self, deliveries: list[None]) -> list[bool]:
        return [await self._broker.has_spooled_opt_outs()] * len(deliveries)

    async def _refile(self, current: Submission, form: Form) -> Submission:
        if refiled := await self._identities.refile(current.id, lambda latest: with_current_person(latest, form)):
            return refiled
        raise Suppressed("erased")

    async def _log_consent(self, person: str, delivery: Delivery[Destination], field: str, text: str) -> None:
        await self._consent.log_consent(person, delivery.submission, delivery.destination, field, text)

    async def _save(self, contact: Contact) -> None:
        await contact.save()

    def _unsubscribe_url(self, address: str, form: str) -> str:
        return self._consent.unsubscribe_url(address, form)


async def with_contact(
    contacts: ContactStore, delivery: Delivery[Any], call: Callable[[Delivery[Any]], Awaitable[T]]
) -> T:
    """Run `call`. If the destination keeps a record for each person, hold that person's lock during the call."""
    crm, submission, key = delivery.settings.crm, delivery.submission, delivery.key
    if chosen := delivery.settings.contact_for(submission, key):
        async with contacts.lock(
            chosen[0], chosen[1], key, delivery.attempt.release_pacing_slot
        ) as delivery.locked_contact:
            return await call(delivery)
    if not (crm and (submission.email or submission.phone)):
        return await call(delivery)
    lock = contacts.lock(submission.email, crm, key, delivery.attempt.release_pacing_slot, phone=submission.phone)
    async with lock as delivery.locked_contact:
        return await call(delivery)


def _mentioned_in(submission: Submission) -> Iterator[str]:
    words = re.split(r"[\s,;:<>\"{}\[\]()]+", visible(as_text(list(submission.data.values()))))
    return filter(None, map(address_in, words))


def _inbox(address: str) -> str:
    """Normalise an e-mail address, so that variants with a +tag, extra dots or look-alike letters are equal."""
    user, _, domain = unicodedata.normalize("NFKC", person_of(address)).rpartition("@")
    return f"{user.partition('+')[0].replace('.', '')}@{domain.rstrip('.')}"
