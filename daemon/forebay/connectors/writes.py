"""Tracks API writes that must not happen twice, such as creating a record, where a later search can find the result.

Each such write is stored with the person and not with the delivery. The person's next delivery must not create a second
record while the first record may still appear, even if the first delivery has been cancelled or purged.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from forebay.connectors.base import Delivery
from forebay.model.contacts import Write
from forebay.model.outcomes import Deferred, NotDone, Unclear


class WriteOnce:
    """Tracks one named write for one person. Only the delivery that holds the person's lock may use it."""

    def __init__(self, delivery: Delivery[Any], name: str, timeout_s: float) -> None:
        self._contact = delivery.contact
        self._writes = delivery.contact.state.writes
        self._name = name
        self._delivery_key = delivery.key
        self._timeout_s = timeout_s
        self._settle_s = delivery.settings.settle

    @property
    def latest(self) -> Write | None:
        """The most recent attempt at this write that succeeded or may have succeeded."""
        return self._writes.get(self._name)

    @property
    def is_own(self) -> bool:
        """Whether the current delivery made the most recent attempt at this write."""
        return self.latest is not None and self.latest.delivery_key == self._delivery_key

    def require_settled(self) -> None:
        """Raise `Deferred` if an earlier attempt at this write may not be visible to searches yet.

        Call this when a search has found nothing.
        """
        if (write := self.latest) is None:
            return
        if write.finished_at is None:
            hidden_until, cause = write.unclear_until, "an earlier write is unclear"
        else:
            hidden_until, cause = write.finished_at + self._settle_s, "the search does not show the new record yet"
        if (left_s := hidden_until - self._contact.now()) > 0:
            # Each wait equals the time waited so far, so the gap between searches doubles.
            raise Deferred(cause, wait_s=min(left_s, max(1, self._settle_s - left_s)))

    @asynccontextmanager
    async def making(self) -> AsyncIterator[None]:
        """Wrap the call that makes the write. Afterwards, call `finish` or `forget`, and save the contact.

        The write is saved as unclear before the request is sent, so that a crash cannot hide it.
        """
        self.require_settled()
        contact = self._contact
        write = self._writes[self._name] = Write(self._delivery_key, contact.now() + self._timeout_s + self._settle_s)
        await contact.save()
        try:
            yield
        except NotDone as outcome:
            if isinstance(outcome, Unclear):
                write.unclear_until = contact.now() + self._settle_s
            else:
                self.forget()
            await contact.save()
            raise

    def finish(self, remote_id: str | None) -> None:
        """Record that the write happened, because the API confirmed it or a search found its record."""
        if write := self.latest:
            write.finished_at = write.finished_at or self._contact.now()
            write.remote_id = write.remote_id or remote_id

    def forget(self) -> None:
        """Stop tracking a write that did not happen, or that later reads are certain to find."""
        self._writes.pop(self._name, None)
