"""The inbox, search, and one submission. Only these pages show lead data, and only to operators."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from aiohttp import web

from forebay.console.views import (
    CONTEXT,
    form_of,
    go_back,
    id_from,
    id_in,
    link,
    render,
    sealed,
    time_in,
    unsealed,
)
from forebay.model import exact_json
from forebay.model.addresses import address_in
from forebay.model.phones import written_number
from forebay.model.reports import QUARANTINE_REASONS, QUARANTINED, STATES, InboxFilter
from forebay.operations.actions import history
from forebay.operations.actions.corrections import edit
from forebay.operations.actions.inbox import inbox
from forebay.operations.context import NotFound, Role

_FILTERS = ("form", "destination", "state", "reason", "batch", "since", "until")
_MOST_FOUND = 200


def routes() -> list[web.RouteDef]:
    return [
        web.get("/submissions", _inbox),
        web.get("/quarantine", _quarantine),
        web.post("/search", _search),  # not GET, because proxies would log the e-mail address in the URL
        web.get("/search", _found),
        web.get("/submissions/{id}", _submission),
        web.post("/submissions/{id}", _reveal),
        web.post("/submissions/{id}/edit", _save_edit),
    ]


async def _inbox(request: web.Request) -> web.Response:
    return await _list(request, request.query)


async def _quarantine(request: web.Request) -> web.Response:
    return await _list(request, {**request.query, "state": QUARANTINED})


async def _list(request: web.Request, query: Mapping[str, str]) -> web.Response:
    context, filters = request[CONTEXT], {name: query[name] for name in _FILTERS if query.get(name)}
    wanted = InboxFilter(
        form=filters.get("form"),
        destination=filters.get("destination"),
        state=filters.get("state"),
        reason=filters.get("reason"),
        batch_id=id_in(filters, "batch"),
        since=time_in(filters, "since"),
        until=time_in(filters, "until"),
    )
    page = await inbox(context, wanted, id_in(query, "before"), reveal=context.actor.may(Role.READER))
    return render(
        request,
        "inbox",
        page=page,
        filters=filters,
        wanted=wanted,
        states=STATES,
        reasons=QUARANTINE_REASONS,
        config=context.config,
    )


async def _search(request: web.Request) -> web.Response:
    wanted = (await form_of(request)).get("wanted", "").strip()[:400]
    return go_back({"back": link("/search", q=sealed(request, wanted))})


async def _found(request: web.Request) -> web.Response:
    """Show search results. The search text is encrypted in `q`; the audit log's links give a plain `id` instead."""
    context, wanted = request[CONTEXT], id_in(request.query, "id") or unsealed(request, "q")
    if wanted is None:
        return go_back({"back": "/submissions"}, "That search had expired. Please search again.", tone="warn")
    for path, find in (("submissions", history.show), ("batches", history.batch)):
        with suppress(web.HTTPNotFound, NotFound):
            one = await find(context, id_from(wanted))
            return go_back({"back": f"/{path}/{one['id']}"})
    is_person = address_in(wanted) or written_number(wanted)
    found = (await history.submissions_of(context, wanted, _MOST_FOUND))["submissions"] if is_person else []
    return render(request, "found", submissions=found, cut=len(found) == _MOST_FOUND)


async def _reveal(request: web.Request) -> web.Response:
    """Handle the button that shows a submission's values.

    Redirects to a URL with an encrypted token, so that a link from another site cannot show the values.
    """
    request[CONTEXT].require(Role.READER)
    return go_back({"back": link(request.path, reveal=sealed(request, "yes"))})


async def _submission(request: web.Request) -> web.Response:
    context, wanted, revealed = request[CONTEXT], id_from(request.match_info["id"]), bool(unsealed(request, "reveal"))
    submission = await (history.reveal if revealed else history.show)(context, wanted)
    if revealed:
        fields = _fields_of(submission["data"])
    else:
        fields = [Field(name, "••••••••") for name in await history.field_names(context, submission["id"])]
    earlier = [each | {"fields": _fields_of(each["data"])} for each in submission.get("earlier_versions", ())]
    return render(request, "submission", submission=submission, fields=fields, earlier=earlier, revealed=revealed)


class Field(NamedTuple):
    name: str
    text: str
    is_json: bool = False  # the value is not a string, and is edited as JSON

    @property
    def token(self) -> str:
        """The name as JSON, for a hidden input. A browser would alter a line break in the plain name."""
        return json.dumps([self.name, self.is_json])


def _fields_of(data: Mapping[str, Any]) -> list[Field]:
    return [
        Field(name, value) if isinstance(value, str) else Field(name, exact_json.dumps(value).decode(), is_json=True)
        for name, value in data.items()
    ]


async def _save_edit(request: web.Request) -> web.Response:
    """Saves only the fields that the operator changed, so that someone else's edit of another field is kept."""
    request[CONTEXT].require(Role.OPERATOR)
    form, changes, remove = await form_of(request), dict[str, Any](), []
    try:
        for n in (name.removeprefix("field.") for name in form if name.startswith("field.")):
            name, is_json = json.loads(form[f"field.{n}"])
            if f"remove.{n}" in form:
                remove.append(str(name))
            elif (text := form[f"value.{n}"]) != form[f"was.{n}"]:
                changes[str(name)] = exact_json.loads(text) if is_json else text
    except (ValueError, TypeError, KeyError, RecursionError):
        raise web.HTTPBadRequest(reason="A field that is marked JSON must stay valid JSON") from None
    if name := form.get("new_name", "").strip():
        changes[name] = form.get("new_value", "")
    edited = await edit(request[CONTEXT], id_from(request.match_info["id"]), changes, remove)
    return go_back(form, edited.summary())
