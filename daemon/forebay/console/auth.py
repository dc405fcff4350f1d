"""Signing in, and the checks that run before every page."""

import asyncio
import hashlib
import hmac
from collections.abc import Collection

from aiohttp import web
from aiohttp.typedefs import Handler

from forebay.config.settings import Config
from forebay.console.views import CONTEXT, SIGNED_IN, SignedIn, form_of, go_back, render
from forebay.ledger import Ledger
from forebay.model.errors import ForebayError, LedgerUnavailable
from forebay.operations.auth import Authenticator, TooManyGuesses, as_offered, status_of
from forebay.operations.context import Actor, Context, NotAllowed, Role
from forebay.operations.sessions import LIFETIME_S, Sessions
from forebay.spool.watch import Watch

_COOKIE = "forebay_session"
_SIGN_IN = "/sign-in"
_SIGN_OUT = "/sign-out"
# Once the database is known to refuse writes, a page that takes this long is replaced by the page about the outage.
_PATIENCE_IN_OUTAGE_S = 3


class Auth:
    def __init__(
        self,
        config: Config,
        ledger: Ledger,
        sessions: Sessions,
        watch: Watch,
        open_resources: Collection[web.AbstractResource],
    ) -> None:
        self._authenticator = Authenticator(config)
        self._has_users = any(actor.may(Role.VIEWER) for actor in self._authenticator.holders.values())
        self._config = config
        self._ledger = ledger
        self._sessions = sessions
        self._watch = watch
        self._open_resources = set(open_resources)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(_SIGN_IN, self._already_signed_in),
            web.post(_SIGN_IN, self._sign_in),
            web.post(_SIGN_OUT, self._sign_out),
        ]

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.match_info.route.resource in self._open_resources:
            return await handler(request)
        patience = asyncio.timeout(_PATIENCE_IN_OUTAGE_S if request.method == "GET" and self._is_down else None)
        try:
            async with patience:
                return await self._admit(request, handler)
        except web.HTTPClientError as error:
            return render(request, "problem", status=error.status, problem=error.reason)
        except (LedgerUnavailable, TimeoutError) as error:
            if isinstance(error, TimeoutError) and not patience.expired():
                raise
            return await self._outage_page(request)
        except ForebayError as error:
            may_know = SIGNED_IN in request or isinstance(error, NotAllowed | TooManyGuesses)
            problem = str(error) if may_know else "The database is unavailable"
            return render(request, "problem", status=status_of(error), problem=problem)

    @property
    def _is_down(self) -> bool:
        return not self._watch.is_writable

    async def _outage_page(self, request: web.Request) -> web.Response:
        """The page that replaces every page while PostgreSQL is unavailable.

        A sign-in cannot be checked then, so the page shows only what `/readyz` and `/metrics` show to anyone.
        """
        if request.method == "POST":
            await form_of(request)  # notes the page that held the form
        cookie = request.cookies.get(_COOKIE)
        facts = {"is_down": self._is_down, "watch": self._watch, "csrf": cookie and _csrf_of(cookie)}
        return render(request, "outage", status=503, operator=None, **facts)

    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._has_users and not self._config.security.single_sign_on:
            raise web.HTTPForbidden(reason="The console is off; set security.admin_token, or add a user")
        if request.method == "POST" and request.path in (_SIGN_IN, _SIGN_OUT):
            return await handler(request)
        cookie = request.cookies.get(_COOKIE, "")
        if not (actor := self._authenticator.by_proxy(request) or await self._sessions.user_of(cookie)):
            back = request.path_qs if request.method == "GET" and request.path != _SIGN_IN else "/"
            return render(request, "sign_in", status=401, wrong=False, back=back)
        context = Context(self._config, self._ledger, actor)
        context.require(Role.VIEWER)
        csrf = self._csrf_for(actor, cookie)
        request[CONTEXT], request[SIGNED_IN] = context, SignedIn(actor.name, csrf)
        if request.method not in ("GET", "HEAD"):
            await _require_csrf(request, csrf)
        return await handler(request)

    def _csrf_for(self, actor: Actor, cookie: str) -> str:
        return self._ledger.keys.hash("csrf", actor.name.encode()).hex() if actor.by_proxy else _csrf_of(cookie)

    async def _already_signed_in(self, _request: web.Request) -> web.Response:
        return go_back({})

    async def _sign_in(self, request: web.Request) -> web.Response:
        form = await form_of(request)
        token = form.get("token", "")
        if not (actor := await self._authenticator.by_token(request, token)) or not actor.may(Role.VIEWER):
            return render(request, "sign_in", status=401, wrong=True, back=form.get("back", "/"))
        origin = str(self._authenticator.address_of(request) or "a Unix socket")
        if earlier := request.cookies.get(_COOKIE):  # the new cookie replaces this one, which nobody could then end
            await self._sessions.close(earlier)
        cookie = await self._sessions.open(actor, as_offered(token), origin)
        response = go_back(form)
        over_tls = request.headers.get("X-Forwarded-Proto") == "https"
        response.set_cookie(_COOKIE, cookie, max_age=LIFETIME_S, httponly=True, samesite="Lax", secure=over_tls)
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        """End the cookie's session. This needs no database, so that it also works during an outage."""
        response = go_back({})
        if cookie := request.cookies.get(_COOKIE):
            await _require_csrf(request, _csrf_of(cookie))
            await self._sessions.close(cookie)
            response.del_cookie(_COOKIE)
        return response


def _csrf_of(cookie: str) -> str:
    """The token that a session's forms carry. Another site cannot compute it, because the cookie is secret."""
    return hashlib.sha256(b"csrf " + as_offered(cookie)).hexdigest()


async def _require_csrf(request: web.Request, csrf: str) -> None:
    if not hmac.compare_digest(as_offered((await form_of(request)).get("csrf", "")), csrf.encode()):
        raise web.HTTPForbidden(reason="That form is out of date; reload its page")
