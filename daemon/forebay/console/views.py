"""Rendering pages, redirecting with a message, and reading a request's fields."""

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
from forebay.model.answers import as_text
from forebay.model.errors import LedgerFault
from forebay.model.local_time import zone
from forebay.operations import arguments
from forebay.operations.arguments import Filters, selection
from forebay.operations.context import Context, Role
from forebay.operations.formatting import ago, clears_in, count, moment, pace, printable, roughly, waits


class SignedIn(NamedTuple):
    name: str
    csrf: str


class Section(NamedTuple):
    """A link in the header. Like an operation, it is hidden from a user with `forms` unless it is `scoped`."""

    label: str
    path: str
    role: Role = Role.VIEWER
    scoped: bool = False


SECTIONS = (
    Section("Overview", "/"),
    Section("Submissions", "/submissions", scoped=True),
    Section("Dead", "/dead", scoped=True),
    Section("Quarantine", "/quarantine", scoped=True),
    Section("Reports", "/reports", scoped=True),
    Section("Batches", "/batches", scoped=True),
    Section("Replays", "/bulk-operations", scoped=True),
    Section("Schedules", "/schedules", scoped=True),
    Section("Audit", "/audit"),
)

SIGNED_IN = web.RequestKey("signed_in", SignedIn)
CONTEXT = web.RequestKey("context", Context)  # the context for operations, with the signed-in user as actor

_BACK = web.RequestKey("back", str)
_MESSAGE_COOKIE = "forebay_message"
_LONGEST_MESSAGE = 600  # a cookie's size is limited
_SEAL_LASTS_S = 3600


def render(request: web.Request, template: str, *, status: int = 200, **values: Any) -> web.Response:
    message, context = dict(parse_qsl(unquote(request.cookies.get(_MESSAGE_COOKIE, "")))), request.get(CONTEXT)
    actor = context.actor if context else None
    sees_all = bool(actor and actor.forms is None)
    shared = {
        "operator": request.get(SIGNED_IN),
        "actor": actor,
        "may_read": bool(actor and actor.may(Role.READER)),
        "may_act": bool(actor and actor.may(Role.OPERATOR)),
        "sees_all": sees_all,
        "sections": [each for each in SECTIONS if actor and actor.may(each.role) and (sees_all or each.scoped)],
        # For the reply to a POST, "here" is the page that held the form.
        "here": _local_path(request.get(_BACK, "")) if request.method == "POST" else request.path_qs,
        "is_reply": request.method == "POST",
        "path": request.path,
        "query": request.query,
        "message": message and message | {"see": _local_path(message.get("see", ""), "")},
        "now": datetime.now(UTC),
    }
    text = _templates().get_template(f"{template}.html").render(shared | values)
    response = web.Response(
        body=text.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8", headers=_headers()
    )
    if message and "X-Refresh" not in request.headers:
        response.del_cookie(_MESSAGE_COOKIE)
    return response


def go_back(
    form: Mapping[str, str], message: str = "", *, see: str = "", undo: str = "", tone: str = ""
) -> web.Response:
    """Redirects to the page that held the form, and shows a message there.

    Write the message in the past tense, so that it stays true. `see` is the path of a page with details. `undo` is the
    key of a delivery for which to offer an Undo button.
    """
    response = web.Response(status=303, headers={"Location": _local_path(form.get("back", ""))})
    if message:
        parts = urlencode({"text": message[:_LONGEST_MESSAGE], "see": see, "undo": undo, "tone": tone})
        response.set_cookie(_MESSAGE_COOKIE, quote(parts, safe="+"), max_age=30, httponly=True, samesite="Strict")
    return response


def _local_path(path: str, otherwise: str = "/") -> str:
    is_local = path.startswith("/") and path[1:2] not in ("/", "\\") and path.isascii() and path.isprintable()
    return path if is_local else otherwise


def link(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def sealed(request: web.Request, text: str) -> str:
    """Encrypts a search's text for a URL, so that the browser's Back button can load the results again.

    Logs cannot read the text. It decrypts only for this sign-in, and for an hour.
    """
    plain = f"{time.time() + _SEAL_LASTS_S:.0f} {text}".encode(errors="replace")
    return request[CONTEXT].ledger.keys.seal(plain, request[SIGNED_IN].csrf).hex()


def unsealed(request: web.Request, token: str) -> str | None:
    """Decrypts what `sealed` made. None if it is invalid or has expired."""
    with suppress(ValueError, LedgerFault):
        plain = request[CONTEXT].ledger.keys.unseal(bytes.fromhex(token), request[SIGNED_IN].csrf)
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
    """Reads the filters that several of the console's forms share."""
    return selection(
        forms=[form] if (form := fields.get("form")) else None,
        batch_id=id_in(fields, "batch"),
        since=time_in(fields, "since"),
        until=time_in(fields, "until"),
    )


def time_in(fields: Mapping[str, str], name: str) -> datetime | None:
    """Reads a time as the command line does."""
    try:
        return arguments.moment(text) if (text := fields.get(name)) else None
    except ValueError as error:
        raise web.HTTPBadRequest(reason=f"That is not a date and time: {error}") from None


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
    environment.globals |= {"version": __version__, "link": link, "zone": zone}
    environment.tests["id"] = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch
    environment.filters |= {
        "number": "{:,}".format,
        "local": lambda at: at.astimezone(zone()),
        "briefly": _briefly,
        "laid_out": _laid_out,
        "as_text": as_text,
        "indented": _indented,
        "with_code": _with_code,
        "duration": format_duration,
        **{each.__name__: each for each in (ago, clears_in, count, moment, pace, printable, roughly, waits)},
    }
    return environment


@cache
def _headers() -> dict[str, str]:
    def fingerprint(name: str) -> str:
        digest = hashlib.sha256(_templates().get_template(name).render().encode()).digest()
        return f"'sha256-{base64.b64encode(digest).decode()}'"

    return {
        "Content-Security-Policy": (
            f"default-src 'none'; style-src {fingerprint('console.css')}; "
            f"script-src {fingerprint('console.js')} {fingerprint('inbox.js')}; "
            "connect-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
        ),
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }


def _indented(value: object) -> str:
    return orjson.dumps(value, default=exact_json.as_written, option=orjson.OPT_INDENT_2).decode()


def _laid_out(body: str) -> str:
    """A request's or a reply's body, indented if it is JSON."""
    try:
        return _indented(exact_json.loads(body))
    except (ValueError, TypeError, RecursionError):
        return body.strip()


def _briefly(at: datetime) -> str:
    """A local time for a list, with no more of its date than a reader needs."""
    local, today = at.astimezone(zone()), datetime.now(zone()).date()
    day = {0: "Today", 1: "Yesterday"}.get((today - local.date()).days)
    return local.strftime(f"{day or ('%-d %b' if local.year == today.year else '%-d %b %Y')} %H:%M")


def _with_code(sentence: str) -> Markup:
    """Renders text in backquotes as code. Messages that the command line also prints mark commands that way."""
    parts = enumerate(sentence.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in parts)
