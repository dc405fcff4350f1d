"""The pages and buttons of replays and resends of many deliveries."""

from collections.abc import Mapping
from datetime import UTC, datetime

from aiohttp import web

from forebay.console.views import CONTEXT, form_of, go_back, id_from, render, selection_in, time_in
from forebay.model.states import State
from forebay.operations.actions.bulk import FIRST_BATCH, bulk_operation, bulk_operations, cancel_bulk, continue_bulk
from forebay.operations.actions.replay import resend
from forebay.operations.context import Role
from forebay.operations.declaration import Result
from forebay.operations.names import require_name

WATCHED_S = 3  # a button waits this long for an outcome, before it reports the progress so far

_LISTED = 50


def routes() -> list[web.RouteDef]:
    return [
        web.get("/bulk-operations", _list),
        web.get("/bulk-operations/{id}", _one),
        web.post("/bulk-operations/{id}/continue", _continue),
        web.post("/bulk-operations/{id}/cancel", _cancel),
        web.get("/destinations/{name}/resend", _resend_dry_run),
        web.post("/destinations/{name}/resend", _resend),
    ]


def report_bulk(form: Mapping[str, str], result: Result) -> web.Response:
    """Return to the form's page, with a message about the replay or resend and a link to its progress."""
    is_partial = result["not_written"] or not result["id"]
    tone = "bad" if result["stopped"] or result["states"][State.DEAD] else "warn" if is_partial else ""
    so_far = "So far: " if result["states"][State.PENDING] else ""
    return go_back(form, so_far + result.summary(), see=result.page, tone=tone)


async def _list(request: web.Request) -> web.Response:
    return render(request, "bulk_operations", operations=await bulk_operations(request[CONTEXT], _LISTED))


async def _one(request: web.Request) -> web.Response:
    found = await bulk_operation(request[CONTEXT], id_from(request.match_info["id"]))
    return render(request, "bulk_operation", operation=found)


async def _continue(request: web.Request) -> web.Response:
    form, operation_id = await form_of(request), id_from(request.match_info["id"])
    first = 0 if form.get("at_once") else FIRST_BATCH
    return report_bulk(form, await continue_bulk(request[CONTEXT], operation_id, first))


async def _cancel(request: web.Request) -> web.Response:
    form, operation_id = await form_of(request), id_from(request.match_info["id"])
    return report_bulk(form, await cancel_bulk(request[CONTEXT], operation_id))


async def _resend_dry_run(request: web.Request) -> web.Response:
    context, name, began = request[CONTEXT], request.match_info["name"], time_in(request.query, "began")
    chosen = selection_in(request.query)
    context.require(Role.OPERATOR)
    require_name("destination", name, context.config.destinations)
    result = await resend(context, name, chosen, _cutoff_in(request.query), dry_run=True) if began else None
    resends = (each for each in await bulk_operations(context, _LISTED) if each["kind"] == "resend")
    forms = (form for form, each in context.config.forms.items() if name in each.destinations)
    return render(
        request,
        "resend",
        name=name,
        unfinished=[each for each in resends if each["destination"] == name and not each["ended_at"]],
        forms=list(filter(context.actor.sees, forms)),
        selection=chosen,
        fixed=time_in(request.query, "fixed"),
        began=began or datetime.now(UTC),
        matched=result["matched"] if result else None,
        already_resent=result["already_resent"] if result else 0,
        previews=result["requests"] if result else [],
        trial=FIRST_BATCH,
    )


async def _resend(request: web.Request) -> web.Response:
    form, name = await form_of(request), request.match_info["name"]
    if not form.get("began"):
        raise web.HTTPBadRequest(reason="Begin with a dry run")
    limit = None if form.get("all") else FIRST_BATCH
    result = await resend(request[CONTEXT], name, selection_in(form), _cutoff_in(form), limit, timeout_s=WATCHED_S)
    return go_back({"back": result.page}) if result.page else report_bulk(form, result)


def _cutoff_in(form: Mapping[str, str]) -> datetime | None:
    """Return the time before which a delivery must have been delivered to be resent.

    `began` is carried from one page to the next, so a form that is sent twice matches nothing the second time.
    """
    return min(filter(None, [time_in(form, "began"), time_in(form, "fixed")]), default=None)
