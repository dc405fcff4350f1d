"""One page of a JSON listing."""

import re
from typing import NamedTuple

from yarl import URL

from forebay.connectors.net.statuses import Reply, refusal
from forebay.model.outcomes import Failed, Unclear

_NEXT_LINK = re.compile(r'<([^>]*)>[^<]*?;\s*rel="?(?:[^";,]*\s)?next\b', re.IGNORECASE)


class Page(NamedTuple):
    url: URL
    body: bytes
    next_link: str | None  # from its Link header


def page_of(url: URL, reply: Reply) -> Page:
    """Raises `NotDone` unless the reply is a page."""
    if reply.status != 200:
        outcome = refusal(reply)
        # A read changes nothing, so it leaves no doubt.
        raise outcome.as_failed() if isinstance(outcome, Unclear) else outcome
    if not reply.is_whole:
        raise Failed("the reply broke off")
    link = _NEXT_LINK.search(", ".join(value for name, value in reply.headers.items() if name.lower() == "link"))
    return Page(url, reply.body, link[1] if link else None)
