"""`/v1/admin`: a route for each operation that declares one. It is served on the admin listener only."""

from functools import cache, partial
from typing import Any

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from forebay.api.auth import ACTOR, guard_for
from forebay.config.settings import Config
from forebay.intake.http.refusal import Problem, Refusal, refuse
from forebay.intake.http.responses import refusal_response
from forebay.ledger import Ledger
from forebay.model import exact_json
from forebay.model.errors import ForebayError
from forebay.operations.auth import status_of
from forebay.operations.context import Context
from forebay.operations.declaration import BadArguments, Download, Operation, operations
from forebay.operations.downloads import send_download

PREFIX = "/v1/admin"

_CODES = {403: "FORBIDDEN", 404: "NOT_FOUND", 409: "NOT_DONE", 503: "UNAVAILABLE"}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def endpoints() -> list[Operation]:
    return [each for each in operations() if each.route]


@cache
def arguments_model(operation: Operation) -> type[BaseModel]:
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default)
        for each in operation.parameters
    }
    return create_model(operation.run.__name__, __config__=ConfigDict(extra="forbid"), **fields)


def management_routes(config: Config, ledger: Ledger) -> list[web.RouteDef]:
    guard = guard_for(config, admits_applications=False)  # checks the role before the body is read
    handlers = [
        (each, guard(each.role, partial(_serve, each, config, ledger), scoped=each.scoped)) for each in endpoints()
    ]
    return [
        *(web.route(each.method, PREFIX + each.path, _reporting_errors(handler)) for each, handler in handlers),
        web.route("*", "/v1/{other:.*}", _reporting_errors(_no_such_route)),
    ]


def _reporting_errors(handler: Handler) -> Handler:
    async def answer(request: web.Request) -> web.StreamResponse:
        try:
            return await handler(request)
        except Refusal as refusal:
            return refusal_response(request, refusal)
        except BadArguments as error:
            return refusal_response(request, Refusal(422, [_problem((), str(error))]))
        except ForebayError as error:
            status = status_of(error)
            return refusal_response(request, refuse(status, _CODES[status], str(error)))

    return answer


async def _no_such_route(_request: web.Request) -> web.Response:
    raise refuse(404, "NOT_FOUND", "This listener has no such route; /openapi.json lists them.")


async def _serve(operation: Operation, config: Config, ledger: Ledger, request: web.Request) -> web.StreamResponse:
    given = request.query if operation.method == "GET" else await _body(request)
    # An argument that is given twice becomes a list, which fails validation, so no value is silently dropped.
    pairs = [*given.items(), *(pair for pair in request.match_info.items() if given.get(pair[0]) != pair[1])]
    try:
        arguments = arguments_model(operation).model_validate(exact_json.gather(pairs))
    except ValidationError as error:
        raise Refusal(422, [_problem(each["loc"], each["msg"]) for each in error.errors()]) from None
    result = await operation.run(Context(config, ledger, request[ACTOR]), **operation.keywords(dict(arguments)))
    if isinstance(result, Download):
        return await send_download(request, result, _HEADERS)
    report = {operation.listing.name: result} if operation.listing else result
    body = orjson.dumps(report, default=exact_json.as_written, option=orjson.OPT_NON_STR_KEYS)
    return web.Response(body=body, content_type="application/json", headers=_HEADERS)


async def _body(request: web.Request) -> dict[str, Any]:
    if request.query:  # if `?dry_run=true` were ignored, the change would be made against the caller's wish
        raise refuse(400, "INVALID_BODY", "A POST takes its arguments in a JSON body, not in the query.")
    try:
        body = exact_json.loads(await request.read() or b"{}")
        exact_json.dumps([body])  # fails if the body holds half of a surrogate pair, or is nested too deeply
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
