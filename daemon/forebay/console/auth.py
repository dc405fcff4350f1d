"""Signing in, and the checks that run before every page."""

import hmac
import secrets
from collections.abc import Collection

from aiohttp import web
from aiohttp.typedefs import Handler

from forebay.config.settings import Config
from forebay.console.views import CONTEXT, SIGNED_IN, SignedIn, form_of, go_back, render
from forebay.ledger import Ledger
from forebay.model.errors import ForebayError
from forebay.operations.actions.access import current_session, sign_in, sign_out
from forebay.operations.auth import Authenticator, TooManyGuesses, as_offered, status_of
from forebay.operations.context import Actor, Context, NotAllowed, Role

_COOKIE = "forebay_session"
_SIGN_IN = "/sign-in"
_SESSION_S = 12 * 3600
_SESSION = web.RequestKey("session", bytes)


class Auth:
    def __init__(self, config: Config, ledger: Ledger, open_resources: Collection[web.AbstractResource]) -> None:
        self._authenticator = Authenticator(config)
        self._holders = {token: actor for token, actor in self._authenticator.holders.items() if actor.may(Role.VIEWER)}
        self._config = config
        self._ledger = ledger
        self._open_resources = set(open_resources)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(_SIGN_IN, self._already_signed_in),
            web.post(_SIGN_IN, self._sign_in),
            web.post("/sign-out", self._sign_out),
        ]

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.match_info.route.resource in self._open_resources:
            return await handler(request)
        try:
            return await self._admit(request, handler)
        except web.HTTPClientError as error:
            return render(request, "problem", status=error.status, problem=error.reason)
        except ForebayError as error:
            may_know = SIGNED_IN in request or isinstance(error, NotAllowed | TooManyGuesses)
            problem = str(error) if may_know else "The database is unavailable"
            return render(request, "problem", status=status_of(error), problem=problem)

    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._holders and not self._config.security.single_sign_on:
            raise web.HTTPForbidden(reason="The console is off; set security.admin_token, or add a user")
        if (request.method, request.path) == ("POST", _SIGN_IN):
            return await handler(request)
        if not (actor := self._authenticator.by_proxy(request) or await self._by_session(request)):
            back = request.path_qs if request.method == "GET" and request.path != _SIGN_IN else "/"
            return render(request, "sign_in", status=401, wrong=False, back=back)
        context = Context(self._config, self._ledger, actor)
        context.require(Role.VIEWER)
        csrf = self._ledger.keys.hash("csrf", request.get(_SESSION) or actor.name.encode()).hex()
        request[CONTEXT], request[SIGNED_IN] = context, SignedIn(actor.name, csrf)
        if request.method not in ("GET", "HEAD"):
            offered = as_offered((await form_of(request)).get("csrf", ""))
            if not hmac.compare_digest(offered, csrf.encode()):
                raise web.HTTPForbidden(reason="That form is out of date; reload its page")
        return await handler(request)

    async def _by_session(self, request: web.Request) -> Actor | None:
        """Return the user of the request's session cookie. The name and role come from the current configuration."""
        if not (cookie := request.cookies.get(_COOKIE)):
            return None
        candidates = {self._session(token, cookie): actor for token, actor in self._holders.items()}
        if not (session := await current_session(self._ledger, candidates)):
            return None
        request[_SESSION] = session
        return candidates[session]

    async def _already_signed_in(self, _request: web.Request) -> web.Response:
        return go_back({})

    async def _sign_in(self, request: web.Request) -> web.Response:
        form = await form_of(request)
        token = form.get("token", "")
        if not (actor := await self._authenticator.by_token(request, token)) or not actor.may(Role.VIEWER):
            return render(request, "sign_in", status=401, wrong=True, back=form.get("back", "/"))
        cookie = secrets.token_urlsafe(32)
        context, origin = Context(self._config, self._ledger, actor), self._authenticator.address_of(request)
        await sign_in(context, self._session(as_offered(token), cookie), _SESSION_S, str(origin or "a Unix socket"))
        response = go_back(form)
        over_tls = request.headers.get("X-Forwarded-Proto") == "https"
        response.set_cookie(_COOKIE, cookie, max_age=_SESSION_S, httponly=True, samesite="Lax", secure=over_tls)
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        if session := request.get(_SESSION):
            await sign_out(request[CONTEXT], session)
        response = go_back({})
        response.del_cookie(_COOKIE)
        return response

    def _session(self, token: bytes, cookie: str) -> bytes:
        """Hash a session cookie with the user's token, so that changing the token ends the user's sessions."""
        return self._ledger.keys.hash("session", token + b"\0" + cookie.encode(errors="replace"))
