"""A write that must not happen twice, at an API that can be asked afterwards whether it did."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from forebay.contacts.store import Contact
from forebay.model.outcomes import Deferred, NotDone, Unclear


@asynccontextmanager
async def once(
    contact: Contact, step: str, timeout_s: float, settle_s: float, on_start: Callable[[], None] = lambda: None
) -> AsyncIterator[None]:
    """Around a write of which no trace has been found.

    The doubt is stored first, so that it survives a crash. So is whatever `on_start` puts in the contact's state.
    The caller stores the success.
    """
    doubts = contact.state.doubts
    wait_out(doubts.get(step, 0) - contact.now(), settle_s, "an earlier write is unclear")
    on_start()
    doubts[step] = contact.now() + timeout_s + settle_s
    await contact.save()
    try:
        yield
    except NotDone as outcome:
        if isinstance(outcome, Unclear):
            doubts[step] = contact.now() + settle_s
        else:
            del doubts[step]
        await contact.save()
        raise
    del doubts[step]


def wait_out(left_s: float, settle_s: float, cause: str) -> None:
    """While a write may yet show, the delivery looks again after as long as it has waited so far."""
    if left_s > 0:
        raise Deferred(cause, wait_s=min(left_s, max(1, settle_s - left_s)))
