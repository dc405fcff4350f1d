"""Find, then update or create. The delivery holds its record's lock throughout."""

import hashlib
import math
from dataclasses import replace

from forebay.connectors.crm.once import once, wait_out
from forebay.connectors.crm.outcomes import Moved
from forebay.connectors.http.caller import Caller, HttpDelivery
from forebay.connectors.http.requests import RequestTemplate
from forebay.connectors.http.verdicts import Answer
from forebay.contacts.merging import position
from forebay.model.outcomes import Abandoned, Done, Unclear
from forebay.model.states import Reason

# How long the id of a record that Forebay has made stands in for a search that does not show it.
_REMEMBERED_S = 3600


class Upsert:
    """One attempt."""

    def __init__(self, caller: Caller, delivery: HttpDelivery, timeout_s: float) -> None:
        self._caller = caller
        self._delivery = delivery
        self._settings = settings = delivery.settings
        self._contact = delivery.contact
        self._timeout_s = timeout_s
        search = hashlib.sha256(settings.search_for(delivery.submission, delivery.key).encode()).hexdigest()[:24]
        self._create_step = f"create {search}"
        # Its keys: `id`, `created_at` and `creator` (a delivery's key), and `applied` by destination.
        self._known = self._contact.state.records.setdefault(search, {})

    async def run(self, find: RequestTemplate) -> Done:
        answer = await self._caller.call(self._delivery, find, writes=False)
        if found := answer.found_id():
            self._contact.state.doubts.pop(self._create_step, None)
            return await self._update(found, answer)
        age_s = self._contact.now() - self._known.get("created_at", -math.inf)
        if self._known.get("id") and age_s < max(_REMEMBERED_S, self._settings.settle):
            try:
                return await self._update(self._known["id"], answer)
            except Moved:
                pass  # it has been deleted, or else the API does not know it yet
        wait_out(self._settings.settle - age_s, self._settings.settle, "the search does not show the new record yet")
        if (
            self._known.get("creator") == self._delivery.key
            and "created_at" in self._known
            and not self._contact.is_replay
        ):
            return answer.done(None, "created, but find does not show it")
        return await self._create(find)

    async def _create(self, find: RequestTemplate) -> Done:
        delivery, known = self._delivery, self._known
        request = self._caller.request(delivery, self._settings.requests.send, writes=True)
        async with once(self._contact, self._create_step, self._timeout_s, self._settings.settle, self._begin_create):
            answer = Answer(await self._caller.send(request, delivery.key, delivery.attempt), delivery)
            answer.require_done()
        known |= {"id": answer.remote_id(), "created_at": self._contact.now()}
        await self._note_applied()
        # If the reply gives no id, the search must, for the destinations that come after this one.
        return answer.done(known["id"]) if known["id"] else await self.run(find)

    def _begin_create(self) -> None:
        self._known.clear()
        self._known["creator"] = self._delivery.key

    async def _update(self, found: str, search: Answer) -> Done:
        delivery, update, known = self._delivery, self._settings.requests.update, self._known
        is_own = known.get("creator") == delivery.key and ("created_at" in known or self._contact.was_unclear)
        if update is None or is_own:
            return search.done(found, "" if is_own else "it was there already")
        applied = known.get("applied", {}).get(self._contact.storage_name(delivery.destination), "")
        corrects_itself = self._contact.is_resend and position(delivery.submission) == applied
        if position(delivery.submission) < applied or not (delivery.submission.overwrites or corrects_itself):
            return replace(search.done(found, "the record may be newer"), kept=["record"])
        try:
            answer = await self._caller.call(delivery, update, writes=True, found=found)
            if answer.reply.status in (404, 410):
                raise Moved(f"update: HTTP {answer.reply.status}", answer.reply.status)
            answer.require_done()
        except Unclear as unclear:
            # Repeating a PUT or a PATCH leaves the same record. A POST might add something twice.
            if update.method(delivery.variables()) == "POST" and self._settings.when_unclear == "hold":
                raise Abandoned(unclear.cause, unclear.status, reason=Reason.UNCLEAR) from None
            raise
        await self._note_applied()
        return answer.done(found)

    async def _note_applied(self) -> None:
        destination = self._contact.storage_name(self._delivery.destination)
        self._known.setdefault("applied", {})[destination] = position(self._delivery.submission)
        await self._contact.save()
