"""Which sites may post to a form from a browser, and where a visitor may be sent afterwards."""

from collections.abc import Awaitable, Mapping

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from forebay.config.forms import Form
from forebay.intake.http.refusal import refuse

FORM: web.RequestKey[Form | None] = web.RequestKey("form")  # the one that a request is about


def cors(forms: Mapping[str, Form]) -> Middleware:
    @web.middleware
    def middleware(request: web.Request, handler: Handler) -> Awaitable[web.StreamResponse]:
        return with_cors(forms.get(request.match_info.get("form", "")), handler, request)

    return middleware


def with_cors(form: Form | None, handler: Handler, request: web.Request) -> Awaitable[web.StreamResponse]:
    """Notes the request's form, and lets an allowed page read every reply, refusals included."""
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
    """The page that the form was on. To another site, a browser by default gives no more than its origin."""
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
    """To another origin, a browser by default names every page as if it were the site's home page."""
    page = URL(request.headers.get("Referer", ""))
    return bool(page.host) and (page.path_qs != "/" or request.headers.get("Sec-Fetch-Site") == "same-origin")
