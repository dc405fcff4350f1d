"""Turning a handler's answer into a response, and a request's fields into text."""

import base64
import hashlib
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode
from uuid import UUID

import jinja2
import orjson
from aiohttp import web
from markupsafe import Markup

from forebay import __version__
from forebay.config.units import format_duration
from forebay.model import exact_json
from forebay.model.errors import LedgerFault
from forebay.operations.arguments import Filters, selection
from forebay.operations.context import Context, Role
from forebay.operations.formatting import ago, clears_in, count, moment, pace, roughly, transcript


class SignedIn(NamedTuple):
    name: str
    csrf: str


SIGNED_IN = web.RequestKey("signed_in", SignedIn)
CONTEXT = web.RequestKey("context", Context)  # for operations, as whoever is signed in

_BACK = web.RequestKey("back", str)
_NEWS = "forebay_news"
_LONGEST_NEWS = 600  # a cookie holds little
_SEAL_LASTS_S = 3600


def render(request: web.Request, template: str, *, status: int = 200, **values: Any) -> web.Response:
    news, context = dict(parse_qsl(unquote(request.cookies.get(_NEWS, "")))), request.get(CONTEXT)
    shared = {
        "operator": request.get(SIGNED_IN),
        "actor": context and context.actor,
        "may_act": bool(context and context.actor.may(Role.OPERATOR)),
        # The reply to a POST stands in for the page that its form was on.
        "here": _ours(request.get(_BACK, "")) if request.method == "POST" else request.path_qs,
        "is_reply": request.method == "POST",
        "path": request.path,
        "query": request.query,
        "news": news and news | {"see": _ours(news.get("see", ""), "")},
        "now": datetime.now(UTC),
    }
    text = _templates().get_template(f"{template}.html").render(shared | values)
    response = web.Response(
        body=text.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8", headers=_headers()
    )
    if news and "X-Refresh" not in request.headers:
        response.del_cookie(_NEWS)
    return response


def go_back(form: Mapping[str, str], news: str = "", *, see: str = "", undo: str = "", tone: str = "") -> web.Response:
    """To the page that the form was on, with a line about what happened.

    Word it in the past tense, so that it stays true. `see` is a page with more, and `undo` a delivery's key.
    """
    response = web.Response(status=303, headers={"Location": _ours(form.get("back", ""))})
    if news:
        parts = urlencode({"text": news[:_LONGEST_NEWS], "see": see, "undo": undo, "tone": tone})
        response.set_cookie(_NEWS, quote(parts, safe="+"), max_age=30, httponly=True, samesite="Strict")
    return response


def _ours(path: str, otherwise: str = "/") -> str:
    is_ours = path.startswith("/") and path[1:2] not in ("/", "\\") and path.isascii() and path.isprintable()
    return path if is_ours else otherwise


def link(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def sealed(request: web.Request, text: str) -> str:
    """For the address of a page that a POST leads to, so that the browser's Back can ask for that page again.

    No log can read it, and it opens only at this path, for this sign-in, and for an hour.
    """
    plain = f"{time.time() + _SEAL_LASTS_S:.0f} {text}".encode(errors="replace")
    return request[CONTEXT].ledger.keys.seal(plain, request[SIGNED_IN].csrf + request.path).hex()


def unsealed(request: web.Request, name: str) -> str | None:
    """Of the query parameter of that name. None if there is none, or it does not open."""
    with suppress(KeyError, ValueError, LedgerFault):
        owner = request[SIGNED_IN].csrf + request.path
        plain = request[CONTEXT].ledger.keys.unseal(bytes.fromhex(request.query[name]), owner)
        expires_at, _, text = plain.decode().partition(" ")
        return text if time.time() < int(expires_at) else None
    return None


async def form_of(request: web.Request) -> dict[str, str]:
    try:
        form = {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(reason="That form cannot be read") from None
    request[_BACK] = form.get("back", "")
    return form


def selection_in(fields: Mapping[str, str]) -> Filters:
    """From the filters that several forms share."""
    return selection(
        forms=[form] if (form := fields.get("form")) else None,
        batch_id=id_in(fields, "batch"),
        since=time_in(fields, "since"),
        until=time_in(fields, "until"),
    )


def time_in(fields: Mapping[str, str], name: str) -> datetime | None:
    """In UTC, unless it says otherwise."""
    if not (text := fields.get(name)):
        return None
    try:
        at = datetime.fromisoformat(text)
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise web.HTTPBadRequest(reason="That is not a date and time") from None


def id_in(fields: Mapping[str, str], name: str) -> str | None:
    return id_from(fields[name]) if fields.get(name) else None


def id_from(text: str) -> str:
    try:
        return str(UUID(text.strip()))
    except ValueError:
        raise web.HTTPNotFound(reason="That is not an id") from None


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"version": __version__, "link": link}
    environment.tests["id"] = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
    environment.filters |= {
        "number": "{:,}".format,
        "indented": _indented,
        "with_code": _with_code,
        "duration": format_duration,
        **{each.__name__: each for each in (ago, clears_in, count, moment, pace, roughly, transcript)},
    }
    return environment


@cache
def _headers() -> dict[str, str]:
    def fingerprint(name: str) -> str:
        digest = hashlib.sha256(_templates().get_template(name).render().encode()).digest()
        return f"'sha256-{base64.b64encode(digest).decode()}'"

    return {
        "Content-Security-Policy": (
            f"default-src 'none'; style-src {fingerprint('console.css')}; script-src {fingerprint('console.js')}; "
            "connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
        ),
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }


def _indented(value: object) -> str:
    return orjson.dumps(value, default=exact_json.as_written, option=orjson.OPT_INDENT_2).decode()


def _with_code(sentence: str) -> Markup:
    """Sentences that the command line shares have their commands in backquotes."""
    parts = enumerate(sentence.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in parts)
