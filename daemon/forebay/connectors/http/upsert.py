"""Search for a record, then update or create it. The delivery holds the record's lock throughout."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from forebay.connectors.http.caller import Caller, HttpDelivery
from forebay.connectors.http.requests import RequestTemplate
from forebay.connectors.http.verdicts import Answer
from forebay.connectors.writes import WriteOnce
from forebay.contacts.overwriting import position
from forebay.model.outcomes import ALREADY_THERE, FOUND_BY_A_CHECK, Done, Failed, NotDone, Rejected, Unclear

# For this long, the id of a record that Forebay created is used even if the search does not show the record.
_REMEMBERED_S = 3600


class _RecordMissing(Failed):
    """The record to update was deleted, or is so new that the API does not know its id yet."""


class Upsert:
    """One delivery attempt that searches for a record with the `find` request, then updates or creates it."""

    def __init__(self, caller: Caller, delivery: HttpDelivery, find: RequestTemplate, timeout_s: float) -> None:
        self._caller = caller
        self._delivery = delivery
        self._find = find
        self._settings = settings = delivery.settings
        self._contact = delivery.contact
        self._position = position(delivery.submission)
        search = hashlib.sha256(settings.search_for(delivery.submission, delivery.key).encode()).hexdigest()[:24]
        self._creation = WriteOnce(delivery, f"create {search}", timeout_s)
        self._applied = self._contact.state.applied_by_search.setdefault(search, {})
        self._destination = self._contact.storage_name(delivery.destination)

    async def send(self) -> Done:
        search, found = await self._search()
        if found:
            return await self._update(found, search)
        if remembered := self._remembered_id():
            with suppress(_RecordMissing):
                return await self._update(remembered, search)
        self._creation.require_settled()
        created = self._creation.latest
        if created and created.finished_at and self._creation.is_own and not self._contact.is_replay:
            return search.done(None, "created, but find does not show it")
        return await self._create()

    async def verify(self) -> Done | None:
        """Find out what an unclear attempt did. None means that `send` may safely run again."""
        if self._creation.is_own:
            search, found = await self._search()
            if found:
                return search.done(found, FOUND_BY_A_CHECK)
            if not self._remembered_id():
                self._creation.require_settled()
            return None
        update, began_update = self._settings.requests.update, self._applied.get(self._destination) == self._position
        # Repeating a PUT or a PATCH leaves the same record. A POST might add something twice.
        if update and began_update and update.method(self._delivery.variables()) == "POST":
            raise Rejected("an update by POST cannot be checked")
        return None

    async def _search(self) -> tuple[Answer, str | None]:
        search = await self._caller.call(self._delivery, self._find, writes=False)
        if (found := search.found_id()) and (created := self._creation.latest) and not created.remote_id:
            self._creation.finish(found)
            await self._contact.save()
        return search, found

    def _remembered_id(self) -> str | None:
        if not ((created := self._creation.latest) and created.finished_at):
            return None
        is_recent = self._contact.now() - created.finished_at < max(_REMEMBERED_S, self._settings.settle)
        return created.remote_id if is_recent else None

    async def _create(self) -> Done:
        delivery = self._delivery
        request = self._caller.request(delivery, self._settings.requests.send, writes=True)
        self._applied.clear()  # the saved positions of earlier submissions refer to a record that no longer exists
        async with self._applying(), self._creation.making():
            answer = Answer(await self._caller.send(request, delivery.key, delivery.attempt), delivery)
            answer.require_done()
        self._creation.finish(remote_id := answer.remote_id())
        await self._contact.save()
        # Destinations that name this destination in `after` need the record's id. If the reply has no id, search for
        # the record.
        return answer.done(remote_id) if remote_id else await self.send()

    async def _update(self, found: str, search: Answer) -> Done:
        delivery, update = self._delivery, self._settings.requests.update
        if self._creation.is_own:
            return search.done(found, "")
        if update is None:
            return replace(search.done(found, ALREADY_THERE), kept=["record"] * self._contact.is_resend)
        applied = self._applied.get(self._destination, "")
        corrects_itself = self._contact.is_resend and self._position == applied
        if self._position < applied or not (delivery.submission.overwrites or corrects_itself):
            return replace(search.done(found, "the record may be newer"), kept=["record"])
        async with self._applying():
            await self._contact.save()
            answer = await self._caller.call(delivery, update, writes=True, found=found)
            if answer.reply.status in (404, 410):
                raise _RecordMissing(f"update: HTTP {answer.reply.status}", answer.reply.status)
            answer.require_done()
        return answer.done(found)

    @asynccontextmanager
    async def _applying(self) -> AsyncIterator[None]:
        """Mark this submission as the newest one written, and undo that if the write certainly failed.

        The mark is saved before the call, so an older submission cannot overwrite a write whose reply was lost.
        """
        before = self._applied.get(self._destination, "")
        self._applied[self._destination] = self._position
        try:
            yield
        except NotDone as outcome:
            if not isinstance(outcome, Unclear):
                self._applied[self._destination] = before
                await self._contact.save()
            raise
