"""The request for one page of an API's paginated JSON list, and the parsing of the reply."""

import re
from typing import NamedTuple

from yarl import URL

from forebay.connectors.net.statuses import Reply, refusal
from forebay.model.outcomes import Failed, Unclear

_NEXT_LINK = re.compile(r'<([^>]*)>[^<]*?;\s*rel="?(?:[^";,]*\s)?next\b', re.IGNORECASE)
# Some APIs answer with one of these statuses when asked for a page past the last one.
_MAY_BE_PAST_THE_END = (400, 404, 416)


class PageRequest(NamedTuple):
    """A request for one page.

    The request holds only JSON values, so that it can be sent to the instance that owns the integration.
    """

    address: str  # a path under the API's root, or a whole URL
    headers: dict[str, str]
    method: str = "GET"
    body: str | None = None


class Page(NamedTuple):
    url: URL
    body: bytes
    next_link: str | None  # from the reply's Link header
    status: int


def page_of(url: URL, reply: Reply) -> Page:
    """Convert a reply to a `Page`.

    Raises `NotDone` for an error reply, unless its status may just mean that the page is past the end of the list.
    """
    if not reply.ok and reply.status not in _MAY_BE_PAST_THE_END:
        outcome = refusal(reply)
        # A read changes nothing, so it is always safe to repeat.
        raise outcome.as_failed() if isinstance(outcome, Unclear) else outcome
    if not reply.is_whole:
        raise Failed("the reply broke off")
    link = _NEXT_LINK.search(", ".join(value for name, value in reply.headers.items() if name.lower() == "link"))
    return Page(url, reply.body, link[1] if link else None, reply.status)
