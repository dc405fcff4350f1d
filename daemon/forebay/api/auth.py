"""Checks a request's bearer token against the role that its route needs."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from aiohttp import web
from aiohttp.typedefs import Handler

from forebay.config.settings import Config
from forebay.intake.http.refusal import Problem, Refusal, refuse
from forebay.operations.auth import LONGEST_PAUSE_S, Authenticator, TooManyGuesses
from forebay.operations.context import Actor, NotAllowed, Role

ACTOR = web.RequestKey("actor", Actor)

Roles = Role | tuple[Role, ...]  # of several roles, any is enough


class Guard(Protocol):
    """Wraps a route's handler in the check of its token.

    A user who is limited to some forms is refused, unless the route is `scoped`. The guard then checks the `{form}` in
    the route's path, and the handler checks any other form that it reads or changes.
    """

    def __call__(
        self, role: Roles, handler: Callable[[web.Request], Awaitable[web.StreamResponse]], *, scoped: bool = False
    ) -> Handler: ...


def guard_for(config: Config, *, admits_applications: bool) -> Guard:
    """Build the wrapper that checks a request's token and role.

    With `admits_applications`, a token in `security.api_tokens` may use every route, whatever role it needs.
    """
    authenticator = Authenticator(config)

    def guard(role: Roles, handler: Handler, *, scoped: bool = False) -> Handler:
        roles = role if isinstance(role, tuple) else (role,)

        async def guarded(request: web.Request) -> web.StreamResponse:
            actor = request[ACTOR] = await _bearer(authenticator, request)
            try:
                if not (admits_applications and actor.is_application):
                    actor.admit(next(filter(actor.may, roles), roles[0]), scoped=scoped)
                if form := request.match_info.get("form"):
                    actor.require_form(form)
                return await handler(request)
            except NotAllowed as error:
                raise refuse(403, "FORBIDDEN", f"Not allowed: {error}.") from None

        return guarded

    return guard


async def _bearer(authenticator: Authenticator, request: web.Request) -> Actor:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    try:
        if scheme.lower() == "bearer" and (actor := await authenticator.by_token(request, token)):
            return actor
    except TooManyGuesses as error:
        raise Refusal(429, [Problem("TOO_MANY_GUESSES", str(error))], {"Retry-After": str(LONGEST_PAUSE_S)}) from None
    problem = Problem("UNAUTHORIZED", "Send one of security.api_tokens, or a user's token, as Authorization: Bearer.")
    raise Refusal(401, [problem], {"WWW-Authenticate": "Bearer"})
