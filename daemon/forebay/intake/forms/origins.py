"""The page that a post comes from: whether it may post, what its scripts may read, and where its visitor goes next."""

from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from forebay.config.forms import Form
from forebay.intake.http.refusal import refuse
from forebay.model.reports import ORIGIN_HIDDEN, ORIGIN_UNLISTED

# The request headers that describe the page with the form. A post from the correction page has that page's own headers,
# so it carries the original ones in the field `PAGE_FIELD`.
Page = Mapping[str, str]
PAGE_FIELD = "_forebay_page"
_PAGE_HEADERS = ("Origin", "Referer", "Sec-Fetch-Site")
_CORRECTIONS = "corrections"


def is_own_page(page: Page, request: web.Request, public_origin: str | None) -> bool:
    """Whether the page has the same origin as Forebay, as the correction page has. Such a page is the owner's."""
    origin = page.get("Origin", "")
    is_same = page.get("Sec-Fetch-Site") == "same-origin"
    return is_same or origin == public_origin or origin.partition("://")[2] == request.host


def page_from_field(value: object) -> Page:
    return dict(parse_qsl(str(value)))


def page_as_field(page: Page) -> str:
    known = {name: page[name] for name in _PAGE_HEADERS if name in page}
    return urlencode(known | {_CORRECTIONS: steps_back(page)}, errors="replace")


def steps_back(page: Page) -> int:
    """How far the page with the form is behind the reply to this post, in the browser's history."""
    corrections = page.get(_CORRECTIONS, "")[:2]
    return int(corrections) + 1 if corrections.isdecimal() else 1


def origin_doubt(page: Page, form: Form, request: web.Request, public_origin: str | None) -> str | None:
    """Return the reason to quarantine a post because of its page's origin, if any. Refuses a post from another site.

    This cannot stop programs, since only browsers must send Origin.
    """
    if not (form.allowed_origins and (origin := page.get("Origin"))):
        return None
    if origin in form.allowed_origins or is_own_page(page, request, public_origin):
        return None
    if origin == "null":
        return ORIGIN_HIDDEN
    if _is_on_listed_site(origin, form.allowed_origins):
        return ORIGIN_UNLISTED
    raise refuse(403, "BLOCKED", "This site may not use this form (allowed_origins).")


def _is_on_listed_site(origin: str, allowed: Sequence[str]) -> bool:
    """Whether an origin differs from a listed one only by its scheme, by `www.` or by another subdomain."""
    with suppress(ValueError):
        url = URL(origin)
        return any(
            url.explicit_port == listed.explicit_port
            and f".{url.raw_host}".endswith(f".{(listed.raw_host or '').removeprefix('www.')}")
            for listed in map(URL, allowed)
        )
    return False


def with_cors(form: Form | None, handler: Handler, request: web.Request) -> Awaitable[web.StreamResponse]:
    """Add the CORS headers that let a page read any reply, even a refusal, unless its site may not use the form."""
    if (origin := request.headers.get("Origin")) and request.headers.get("Sec-Fetch-Mode") != "navigate":
        return _with_cors_headers(request, handler, form, origin)
    return handler(request)


async def _with_cors_headers(
    request: web.Request, handler: Handler, form: Form | None, origin: str
) -> web.StreamResponse:
    response = await handler(request)
    headers = response.headers
    headers.update({"Access-Control-Expose-Headers": "Retry-After, Forebay-Error", "Vary": "Origin"})
    listed = form.allowed_origins if form else None
    if origin.isascii() and (not listed or origin in listed or origin == "null" or _is_on_listed_site(origin, listed)):
        headers["Access-Control-Allow-Origin"] = origin
        # Forebay reads no cookie here. A proxy may guard downloads with a cookie, so those stay closed to scripts.
        if "Content-Disposition" not in headers:
            headers["Access-Control-Allow-Credentials"] = "true"
    return response


async def preflight(request: web.Request) -> web.Response:
    wanted = request.headers.get("Access-Control-Request-Headers", "")
    headers = {
        "Access-Control-Allow-Methods": "POST",
        "Access-Control-Allow-Headers": wanted if wanted.isascii() and wanted.isprintable() else "",
        "Access-Control-Max-Age": "7200",
    }
    return web.Response(status=204, headers=headers)


def page_url(page: Page) -> str | None:
    """The URL of the page that had the form. For a cross-site post, browsers by default send only the page's origin."""
    url = page.get("Referer") or page.get("Origin")
    return url if url and url.startswith(("https://", "http://")) else None


def allowed_redirect(page: Page, form: Form, target: object) -> str | None:
    """`target` as an absolute URL, or None if its origin is not allowed, or it is relative to an unknown page.

    A form without `allowed_origins` allows the origin of the page that posted.
    """
    if not isinstance(target, str) or not target.strip():
        return None
    only_site = form.allowed_origins if len(form.allowed_origins or ()) == 1 else None
    bases = (page.get("Referer"), page.get("Origin"), form.redirect, *(only_site or ()))
    try:
        base = next((URL(each) for each in bases if each and each != "null"), URL())
        wanted = URL(target.strip())
        if not (wanted.scheme or wanted.host or wanted.path.startswith("/") or _is_url_known(page)):
            return None
        url = base.join(wanted)
        allowed = [*(form.allowed_origins or [str(base)]), *([form.redirect] if form.redirect else [])]
        if url.scheme in ("http", "https") and "@" not in url.raw_authority and "\\" not in url.raw_authority:
            return str(url) if any(each and URL(each).origin() == url.origin() for each in allowed) else None
    except ValueError:
        pass
    return None


def _is_url_known(page: Page) -> bool:
    """Whether Referer is the page's full URL. Across origins, browsers by default cut it to the site's home page."""
    url = URL(page.get("Referer", ""))
    return bool(url.host) and (url.path_qs != "/" or page.get("Sec-Fetch-Site") == "same-origin")
