"""The API's OpenAPI description. A test generates requests from it, and checks every reply against it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from aiohttp import web
from pydantic.alias_generators import to_camel

from forebay import __version__
from forebay.api.management import PREFIX, arguments_model, endpoints
from forebay.intake.http.responses import json_response
from forebay.operations.actions.export import CONTENT_TYPES, export
from forebay.operations.actions.report import report
from forebay.operations.declaration import Operation

Schema = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
_TEXT: Schema = {"type": "string"}
_REFUSALS = {
    400: "The body is malformed or empty.",
    401: "The token or signature is missing or wrong.",
    403: "The page's origin, or the token's role, is not allowed.",
    404: "Nothing has that name or id.",
    408: "The body took too long to arrive.",
    409: "The run has ended, or the job cannot be declared; the message says why.",
    413: "A limit is exceeded; the message names it.",
    415: "The body's type, charset or compression is not supported.",
    422: "A field or a job's setting is not valid, or the key was used before with different data.",
    429: "This address posts too often, or has sent too many wrong tokens. Wait for Retry-After.",
    503: "Send it again after Retry-After, with the same key.",
}
_BODY_REFUSALS = (400, 408, 413, 415)


def _named(model: str) -> Schema:
    """A reference to one of the models in `schemas`."""
    return {"$ref": _REFERENCE.format(model=model)}


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _body(schema: Schema, *other_types: str) -> Schema:
    return {"required": True, "content": {each: {"schema": schema} for each in ("application/json", *other_types)}}


def _operation(name: str, summary: str, replies: dict[int, Schema], refusals: Sequence[int], **more: Any) -> Schema:
    refusals = (*refusals, 403, 429) if "security" not in more else refusals
    replies = replies | {status: _json(_REFUSALS[status], _named("Error")) for status in (*refusals, 503)}
    responses = {str(status): replies[status] for status in sorted(replies)}
    return {"operationId": name, "summary": summary, "responses": responses, **more}


def _consent(name: str, summary: str) -> Schema:
    recorded, body = _json("It is recorded.", _named("ConsentReceipt")), _body(_named("Address"))
    return _operation(name, summary, {202: recorded}, (*_BODY_REFUSALS, 401, 422), requestBody=body)


_FORM = {"name": "form", "in": "path", "required": True, "schema": {**_TEXT, "pattern": "^[A-Za-z0-9][A-Za-z0-9_-]*$"}}
_BY_ID = {"name": "id", "in": "path", "required": True, "schema": {**_TEXT, "format": "uuid"}}
_JOB = _FORM | {"name": "name"}
_RUN = {"name": "run", "in": "path", "required": True, "schema": _TEXT}
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": _TEXT, "description": "Makes a repeat harmless."}
_RUN_AT = {
    "name": "Forebay-Run-At",
    "in": "header",
    "schema": {**_TEXT, "format": "date-time"},
    "description": "Nothing is delivered before this time.",
}
_SETTINGS = {
    "name": "Forebay-Settings",
    "in": "header",
    "schema": _TEXT,
    "description": "Declares the job. A JSON object, in ASCII, with the keys of a [jobs.NAME] table.",
}
_WAIT = {
    "name": "wait",
    "in": "query",
    "schema": {"type": "number", "minimum": 0},
    "description": "Hold the reply until the task has ended, for up to this many seconds and 50 at most.",
}

_OPERATIONS = {
    ("post", "/f/{form}"): _operation(
        "submit",
        "Submit a public form",
        {202: _json("It is stored.", _named("Receipt")), 303: {"description": "It is stored; a browser is sent on."}},
        (*_BODY_REFUSALS, 403, 404, 422, 429),
        parameters=[_FORM, _KEY],
        requestBody=_body(_named("Fields"), "application/x-www-form-urlencoded", "multipart/form-data"),
        security=[],
    ),
    ("post", "/f/{form}/webhook"): _operation(
        "receiveWebhook",
        "Receive a form builder's webhook, which is signed or has the form's url_secret",
        {200: _json("It is stored, or is an event of another kind.", _named("WebhookReceipt"))},
        (*_BODY_REFUSALS, 401),
        parameters=[_FORM, {"name": "secret", "in": "query", "schema": _TEXT}],
        requestBody=_body({"type": "object"}, "multipart/form-data"),
        security=[],
    ),
    ("post", "/v1/forms/{form}/submissions"): _operation(
        "submitWithToken",
        "Submit any form, public or private",
        {202: _json("It is stored.", _named("Receipt"))},
        (*_BODY_REFUSALS, 401, 403, 404, 422, 429),
        parameters=[_FORM, _KEY, _RUN_AT],
        requestBody=_body(_named("Fields")),
    ),
    ("post", "/v1/forms/{form}/batches"): _operation(
        "submitBatch",
        "Submit many items; invalid items are reported, and the rest are stored",
        {202: _json("Each item's result, in order.", _named("BatchReceipt"))},
        (*_BODY_REFUSALS, 401, 404, 422),
        parameters=[_FORM, _KEY],
        requestBody=_body(_named("Batch")),
    ),
    ("get", "/v1/submissions/{id}"): _operation(
        "getSubmission",
        "Look up a submission",
        {200: _json("Its deliveries.", _named("Submission"))},
        (401, 404),
        parameters=[_BY_ID],
    ),
    ("get", "/v1/batches/{id}"): _operation(
        "getBatch",
        "Look up a batch",
        {200: _json("Its counts by destination and state.", _named("BatchProgress"))},
        (401, 404),
        parameters=[_BY_ID],
    ),
    ("post", "/v1/opt-outs"): _consent("optOut", "Stop marketing to an address"),
    ("post", "/v1/opt-ins"): _consent("optIn", "Lift an opt-out"),
    ("get", "/v1/jobs/{name}/worker"): _operation(
        "connectWorker",
        "Open a worker's WebSocket; the manual has its protocol",
        {101: {"description": "It is open."}},
        (400, 401, 404, 409, 422),
        parameters=[_JOB, _SETTINGS],
    ),
    ("post", "/v1/jobs/{name}/tasks"): _operation(
        "enqueueTasks",
        "Enqueue calls of a job; invalid tasks are reported, and the rest are stored",
        {202: _json("Each task's result, in order.", _named("TaskReceipts"))},
        (*_BODY_REFUSALS, 401, 404, 409, 422),
        parameters=[_JOB, _SETTINGS],
        requestBody=_body(_named("NewTasks")),
    ),
    ("get", "/v1/tasks/{id}"): _operation(
        "getTask",
        "Look up a task, or wait for it to end",
        {200: _json("Its state, progress and result.", _named("Task"))},
        (400, 401, 404),
        parameters=[_BY_ID, _WAIT],
    ),
    ("post", "/v1/tasks/{id}/cancel"): _operation(
        "cancelTask",
        "Cancel a task that has not ended, and stop it if it is running",
        {200: _json("Its state afterwards.", _named("Task"))},
        (401, 404),
        parameters=[_BY_ID],
    ),
    ("get", "/v1/runs/{run}/steps"): _operation(
        "getSteps",
        "Look up a job's finished steps",
        {200: _json("Each step's result, by name.", _named("Steps"))},
        (401, 404, 409),
        parameters=[_RUN],
    ),
    ("post", "/v1/runs/{run}/steps"): _operation(
        "finishStep",
        "Record a step's result; the first result for a name is kept",
        {200: _json("It is stored.", {"type": "object"})},
        (*_BODY_REFUSALS, 401, 404, 409),
        parameters=[_RUN],
        requestBody=_body(_named("Step")),
    ),
    ("post", "/v1/runs/{run}/submissions"): _operation(
        "submitFollowUp",
        "Submit to a form from a job, once for each key",
        {200: _json("It is stored, or was already.", _named("FollowUpReceipt"))},
        (*_BODY_REFUSALS, 401, 404, 409, 422),
        parameters=[_RUN],
        requestBody=_body(_named("FollowUp")),
    ),
}


_ADMIN_LISTENER = {
    "url": "http://{admin_listen}",
    "description": "The admin listener",
    "variables": {"admin_listen": {"default": "127.0.0.1:8081"}},
}
_MANAGEMENT_REFUSALS = {
    404: "Nothing has that id.",
    409: "It cannot be done, or a name is unknown; the message says why.",
    422: "An argument is missing, unknown or malformed.",
    503: "PostgreSQL is unavailable. The change may have been made; check the audit log.",
}


def _management(endpoint: Operation, components: Schema) -> Schema:
    """Describes a management route, and adds the schemas that the description refers to to `components`."""
    schema = arguments_model(endpoint).model_json_schema(ref_template=_REFERENCE)
    components |= schema.pop("$defs", {})
    parameters = []
    for name in list(schema["properties"]):
        in_path = f"{{{name}}}" in endpoint.path
        if in_path or endpoint.method == "GET":
            place = {"in": "path" if in_path else "query", "required": in_path}
            described = schema["properties"].pop(name)
            if in_path and "anyOf" in described:  # optional on the command line, but a path always has it
                described = described["anyOf"][0]
            parameters.append({"name": name, **place, "schema": described})
    schema["required"] = [name for name in schema.get("required", ()) if name in schema["properties"]]
    reply = _json("It is done.", {"type": "object"})
    if endpoint.run is export:
        reply["content"] = {each: {} for each in CONTENT_TYPES.values()}
    if endpoint.run is report:
        reply["content"][CONTENT_TYPES["csv"]] = {}
    operation = _operation(
        endpoint.operation_id or to_camel(endpoint.run.__name__),
        endpoint.help.partition("\n")[0],
        {200: reply},
        (400, 401, 413) if endpoint.method == "POST" else (401,),
        description=f"Needs the role {endpoint.role.name.lower()}.",
        tags=["management"],
        servers=[_ADMIN_LISTENER],
        parameters=parameters,
    )
    operation["responses"] |= {str(status): _json(why, _named("Error")) for status, why in _MANAGEMENT_REFUSALS.items()}
    if schema["properties"]:
        operation["requestBody"] = _body(schema)
    return operation


@cache
def _description() -> Schema:
    from forebay.api.schemas import json_schemas  # imported here, as building the models is slow

    security_schemes = {"token": {"type": "http", "scheme": "bearer"}}
    paths: dict[str, Schema] = {}
    schemas = json_schemas(_REFERENCE)
    management = {(each.method.lower(), PREFIX + each.path): _management(each, schemas) for each in endpoints()}
    for (method, path), operation in (_OPERATIONS | management).items():
        paths.setdefault(path, {})[method] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Forebay", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": security_schemes},
    }


async def serve_description(_: web.Request) -> web.Response:
    return json_response(_description(), headers={"Access-Control-Allow-Origin": "*"})
