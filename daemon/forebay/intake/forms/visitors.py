"""Who sends a post: the visitor's IP address, their rate limit, and the contact details that they typed."""

import re
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any, NamedTuple

from aiohttp import web

from forebay.config.forms import Form
from forebay.config.units import Rate
from forebay.contacts.field_names import meaning_of
from forebay.model.answers import as_text
from forebay.model.phones import written_number

IpAddress = IPv4Address | IPv6Address

_MAX_VISITORS = 100_000
_LONGEST_CONTACT = 200
_LIKE_A_CONTACT = re.compile(r"\S@|(\d\W{0,3}){5}")  # unlike "none" or "yes", which anyone might type


def visitor_address(request: web.Request, proxies: Sequence[IPv4Network | IPv6Network]) -> IpAddress | None:
    """Return the visitor's IP address: the nearest hop that is not a trusted proxy.

    Earlier X-Forwarded-For entries are ignored, because they could be forged.
    """
    hops = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
    address = _parse(request.remote or "")
    # A peer with no IP address came through a Unix socket. It runs on this host, so it counts as a trusted proxy.
    while hops and (address is None or any(address in network for network in proxies)):
        if (further := _parse(hops.pop().strip()[:64])) is None:
            break
        address = further
    return address


@lru_cache(maxsize=1024)
def _parse(text: str) -> IpAddress | None:
    """Parse an IP address, with or without the port that some proxies add."""
    with suppress(ValueError):
        address = ip_address(text.partition(":")[0] if text.count(":") == 1 else text.lstrip("[").partition("]")[0])
        return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
    return None


class _Counted(NamedTuple):
    at: float
    content: int | None  # a hash that identical posts share, if their repeats are merged


class RateLimit:
    """A sliding-window limit for each visitor. Each instance counts separately.

    A post is counted before it is stored, so that simultaneous posts cannot exceed the limit. A likely repeat is the
    exception: it passes, and is counted only if it turns out to be a new submission.
    """

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._posts: OrderedDict[bytes, list[_Counted]] = OrderedDict()  # visitor -> posts; least recent visitor first

    def wait_s(self, address: IpAddress | None, now: float, content: int | None = None) -> float:
        """How long the visitor must wait. Zero means that the post is allowed."""
        visitor, since = network_of(address), now - self._rate.window_s
        recent = [each for each in self._posts.get(visitor, ()) if each.at > since]
        if content is not None and len(recent) <= self._rate.calls and any(each.content == content for each in recent):
            return 0
        if len(recent) >= self._rate.calls:
            return recent[-self._rate.calls].at - since
        self._posts[visitor] = [*recent, _Counted(now, content)]
        self._posts.move_to_end(visitor)
        while len(self._posts) > _MAX_VISITORS or next(iter(self._posts.values()))[-1].at <= since:
            self._posts.popitem(last=False)
        return 0

    def settle(self, address: IpAddress | None, now: float, content: int | None, *, is_new: bool) -> None:
        """Count a post that `wait_s` allowed at `now` if it made a new submission, and otherwise stop counting it."""
        visitor, post = network_of(address), _Counted(now, content)
        others = [each for each in self._posts.get(visitor, ()) if each != post]
        if posts := sorted([*others, post], key=lambda each: each.at) if is_new else others:
            self._posts[visitor] = posts
        else:
            self._posts.pop(visitor, None)


def network_of(address: IpAddress | None) -> bytes:
    """Identify a client by its IPv4 address, or by its IPv6 /64 network, since each customer gets a whole /64."""
    return address.packed[:8] if address else b""


def typed_contact(data: Mapping[str, Any], form: Form) -> str | None:
    """What the visitor gave as their address or number, for a post in which neither could be parsed.

    A national number without the form's `country`, or a mistyped address, still tells one visitor from another.
    """
    contacts = []
    for name, posted in data.items():
        meaning, text = meaning_of(name), as_text(posted).strip()[:_LONGEST_CONTACT]
        is_asked_for = name in (form.email_field, form.phone_field) or form.types.get(name) in ("email", "phone")
        if is_asked_for or (meaning.kinds and not meaning.is_someone_elses):
            is_contact = bool(_LIKE_A_CONTACT.search(text))
        else:  # digits that are not grouped may be an id that the page sends for every visitor
            is_contact = not meaning.is_someone_elses and written_number(text) not in (None, text)
        if is_contact:
            contacts.append(text)
    return " ".join(contacts) or None
