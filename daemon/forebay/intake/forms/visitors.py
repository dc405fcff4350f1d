"""Where a post comes from: the visitor's IP address and rate limit, and the page's origin (CORS and redirects)."""

from collections import OrderedDict
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from forebay.config.forms import Form
from forebay.config.units import Rate
from forebay.intake.http.refusal import refuse

IpAddress = IPv4Address | IPv6Address

_MAX_VISITORS = 100_000


def visitor_address(request: web.Request, proxies: Sequence[IPv4Network | IPv6Network]) -> IpAddress | None:
    """Return the visitor's IP address: the nearest hop that is not a trusted proxy.

    Earlier X-Forwarded-For entries are ignored, because they could be forged.
    """
    hops = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
    address = _parse(request.remote or "")
    # A peer with no IP address came through a Unix socket, and so is local.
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


class RateLimit:
    """A sliding-window limit for each visitor. Each instance counts separately."""

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._posts: OrderedDict[bytes, list[float]] = OrderedDict()  # visitor -> post times; least recent first

    def wait_s(self, address: IpAddress | None, now: float) -> float:
        """How long the visitor must wait. Zero means that the post is allowed, and has been counted."""
        visitor = network_of(address)
        since = now - self._rate.window_s
        recent = [at for at in self._posts.get(visitor, ()) if at > since]
        if len(recent) >= self._rate.calls:
            return recent[0] - since
        self._posts[visitor] = [*recent, now]
        self._posts.move_to_end(visitor)
        while len(self._posts) > _MAX_VISITORS or next(iter(self._posts.values()))[-1] <= since:
            self._posts.popitem(last=False)
        return 0

    def refund(self, address: IpAddress | None, counted_at: float) -> None:
        """Stop counting a post that `wait_s` allowed but that was then refused."""
        if counted_at in (posts := self._posts.get(network_of(address), [])):
            posts.remove(counted_at)
            if not posts:
                del self._posts[network_of(address)]


def network_of(address: IpAddress | None) -> bytes:
    """Identify a client by its IPv4 address, or by its IPv6 /64 network, since each customer gets a whole /64."""
    return address.packed[:8] if address else b""


FORM: web.RequestKey[Form | None] = web.RequestKey("form")  # the form that the request's URL names


def cors(forms: Mapping[str, Form]) -> Middleware:
    @web.middleware
    def middleware(request: web.Request, handler: Handler) -> Awaitable[web.StreamResponse]:
        return with_cors(forms.get(request.match_info.get("form", "")), handler, request)

    return middleware


def with_cors(form: Form | None, handler: Handler, request: web.Request) -> Awaitable[web.StreamResponse]:
    """Record the request's form, and add the CORS headers that let an allowed page read any reply, even a refusal."""
    request[FORM] = form
    if (origin := request.headers.get("Origin")) and request.path.startswith("/f/"):
        return _with_cors_headers(request, handler, form, origin)
    return handler(request)


async def _with_cors_headers(
    request: web.Request, handler: Handler, form: Form | None, origin: str
) -> web.StreamResponse:
    response = await handler(request)
    response.headers.update({"Access-Control-Expose-Headers": "Retry-After", "Vary": "Origin"})
    if form is None or form.allowed_origins is None:
        response.headers["Access-Control-Allow-Origin"] = "*"
    elif origin in form.allowed_origins:
        response.headers["Access-Control-Allow-Origin"] = origin
    return response


async def preflight(request: web.Request) -> web.Response:
    wanted = request.headers.get("Access-Control-Request-Headers", "")
    headers = {
        "Access-Control-Allow-Methods": "POST",
        "Access-Control-Allow-Headers": wanted if wanted.isascii() and wanted.isprintable() else "",
        "Access-Control-Max-Age": "7200",
    }
    return web.Response(status=204, headers=headers)


def require_allowed_origin(request: web.Request, form: Form) -> None:
    """Refuse posts from other sites' pages. This cannot stop programs, since only browsers must send Origin."""
    if form.allowed_origins and (origin := request.headers.get("Origin")) and origin not in form.allowed_origins:
        problem = "The page hides its origin" if origin == "null" else "This site may not use this form"
        raise refuse(403, "BLOCKED", f"{problem} (allowed_origins).")


def posting_page(request: web.Request) -> str | None:
    """The URL of the page that had the form. For a cross-site post, browsers by default send only the page's origin."""
    page = request.headers.get("Referer") or request.headers.get("Origin")
    return page if page and page.startswith(("https://", "http://")) else None


def allowed_redirect(request: web.Request, form: Form, target: object) -> str | None:
    """`target` as an absolute URL, or None if its origin is not allowed, or it is relative to an unknown page.

    A form without `allowed_origins` allows the origin of the page that posted.
    """
    if not isinstance(target, str) or not target.strip():
        return None
    pages = (request.headers.get("Referer"), request.headers.get("Origin"), form.redirect)
    try:
        page = next((URL(each) for each in pages if each and each != "null"), URL())
        wanted = URL(target.strip())
        if not (wanted.scheme or wanted.host or wanted.path.startswith("/") or _is_page_known(request)):
            return None
        url = page.join(wanted)
        allowed = [*(form.allowed_origins or [str(page)]), *([form.redirect] if form.redirect else [])]
        if url.scheme in ("http", "https") and "@" not in url.raw_authority and "\\" not in url.raw_authority:
            return str(url) if any(each and URL(each).origin() == url.origin() for each in allowed) else None
    except ValueError:
        pass
    return None


def _is_page_known(request: web.Request) -> bool:
    """Whether Referer is the page's full URL. Across origins, browsers by default cut it to the site's home page."""
    page = URL(request.headers.get("Referer", ""))
    return bool(page.host) and (page.path_qs != "/" or request.headers.get("Sec-Fetch-Site") == "same-origin")
