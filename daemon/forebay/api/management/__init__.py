"""`/v1/admin`: what the console can do, for programs. It is served on the admin listener only."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from forebay.api.auth import ACTOR, guard_for
from forebay.api.management.endpoints import ENDPOINTS, Download, Endpoint
from forebay.config.settings import Config
from forebay.intake.http.refusal import Problem, Refusal, refuse
from forebay.intake.http.responses import refusal_response
from forebay.ledger import Ledger
from forebay.model import exact_json
from forebay.model.errors import ForebayError
from forebay.operations.context import Context
from forebay.operations.http_statuses import status_of

_CODES = {403: "FORBIDDEN", 404: "NOT_FOUND", 409: "NOT_DONE", 503: "UNAVAILABLE"}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def management_routes(config: Config, ledger: Ledger) -> list[web.RouteDef]:
    guard = guard_for(config, admits_applications=False)
    handlers = [(each, guard(each.role, partial(_serve, each, config, ledger))) for each in ENDPOINTS]
    return [
        *(web.route(each.method, each.path, _answering_refusals(handler)) for each, handler in handlers),
        web.route("*", "/v1/{other:.*}", _answering_refusals(_no_such_route)),
    ]


def _answering_refusals(handler: Handler) -> Handler:
    async def answer(request: web.Request) -> web.StreamResponse:
        try:
            return await handler(request)
        except Refusal as refusal:
            return refusal_response(request, refusal)
        except ForebayError as error:
            status = status_of(error)
            return refusal_response(request, refuse(status, _CODES[status], str(error)))

    return answer


async def _no_such_route(_request: web.Request) -> web.Response:
    raise refuse(404, "NOT_FOUND", "This listener has no such route; /openapi.json lists them.")


async def _serve(endpoint: Endpoint, config: Config, ledger: Ledger, request: web.Request) -> web.Response:
    given = dict(request.query) if endpoint.method == "GET" else await _body(request)
    try:
        arguments = endpoint.arguments.model_validate(given | request.match_info)
    except ValidationError as error:
        raise Refusal(422, [_problem(each["loc"], each["msg"]) for each in error.errors()]) from None
    result = await endpoint.run(Context(config, ledger, request[ACTOR]), arguments)
    body: bytes | AsyncIterator[bytes]
    if isinstance(result, Download):
        content_type, body = result
    else:
        content_type = "application/json"
        body = orjson.dumps(result, default=exact_json.as_written, option=orjson.OPT_NON_STR_KEYS)
    return web.Response(body=body, content_type=content_type, headers=_HEADERS)


async def _body(request: web.Request) -> dict[str, Any]:
    if request.query:  # ignoring `?dry_run=true` would do the very thing that the caller meant not to
        raise refuse(400, "INVALID_BODY", "A POST takes its arguments in a JSON body, not in the query.")
    try:
        body = exact_json.loads(await request.read() or b"{}")
        exact_json.dumps([body])  # it may hold half of a surrogate pair, or be nested too deeply
    except web.HTTPRequestEntityTooLarge:
        raise refuse(413, "LIMIT_EXCEEDED", "The body is larger than 1 MB.") from None
    except (ValueError, TypeError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise refuse(400, "INVALID_BODY", "The body must be a JSON object.")
    return body


def _problem(location: tuple[int | str, ...], message: str) -> Problem:
    field, message = ".".join(map(str, location)), message.removeprefix("Value error, ")
    return Problem("INVALID", f"{field}: {message}." if field else f"{message}.", field or None)
