"""The page that finds spam, marks it, and lists the records that it has already made."""

from datetime import UTC, datetime
from typing import Any

from aiohttp import web

from forebay.console.views import CONTEXT, form_of, go_back, id_from, render, selection_in
from forebay.operations.actions.export import csv_line, csv_start, escape_formula
from forebay.operations.actions.spam import RECORD_HEADINGS, Marked, samples, spam
from forebay.operations.arguments import Filters, selection
from forebay.operations.context import Role
from forebay.operations.declaration import BadArguments

_MOST_LISTED = 50
_FILTERS = ("form", "batch", "since", "until", "when")


def routes() -> list[web.RouteDef]:
    # The search is a POST, because its expression may quote lead data, which proxies would log from a URL.
    return [web.get("/spam", _choose), web.post("/spam", _run)]


async def _choose(request: web.Request) -> web.Response:
    request[CONTEXT].require(Role.OPERATOR)
    return _page(request, selection_in(request.query), {})


async def _run(request: web.Request) -> web.Response:
    """Search, or with `step` set to "mark" or "download", act on the same selection."""
    context, form = request[CONTEXT], await form_of(request)
    context.require(Role.OPERATOR)
    ticked = {name: value for name, value in form.items() if value == "ticked" and name not in _FILTERS}
    if not ticked and "when" not in form:
        return go_back(form, "No submission was ticked.", tone="warn")
    chosen = selection(list(map(id_from, ticked))) if ticked else selection_in(form)
    fields, step, now = ticked or {name: form.get(name, "") for name in _FILTERS}, form.get("step"), datetime.now(UTC)
    try:
        result = await spam(context, chosen, fields.get("when", "").strip() or None, dry_run=step != "mark")
    except BadArguments as error:
        return _page(request, chosen, fields, problem=str(error), status=422)
    if step == "download":
        return _download(result)
    return _page(
        request,
        chosen,
        fields,
        result=result,
        # Marking must leave out the submissions that arrive after this search, since nobody has seen them.
        repeat=ticked or fields | {"until": min(chosen.until or now, now).isoformat()},
        samples=await samples(context, result.ids[-_MOST_LISTED:]) if result.dry_run else [],
    )


def _page(request: web.Request, chosen: Filters, fields: dict[str, str], **values: Any) -> web.Response:
    context = request[CONTEXT]
    forms = list(filter(context.actor.sees, context.config.forms))
    shown: dict[str, Any] = {"result": None, "problem": "", "most": _MOST_LISTED} | values
    return render(request, "spam", forms=forms, chosen=chosen, expression=fields.get("when", ""), **shown)


def _download(result: Marked) -> web.Response:
    lines = (csv_line(escape_formula(cell or "") for cell in row) for row in result.record_rows())
    headers = {"Content-Disposition": 'attachment; filename="spam-records.csv"', "Cache-Control": "no-store"}
    return web.Response(body=b"".join([csv_start(RECORD_HEADINGS), *lines]), content_type="text/csv", headers=headers)
