"""The lists of submissions: the inbox, the quarantine and search results. Also the inbox's export."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from aiohttp import web
from yarl import URL

from forebay.console.views import CONTEXT, form_of, go_back, id_from, id_in, link, render, sealed, time_in, unsealed
from forebay.model.addresses import address_in
from forebay.model.local_time import zone
from forebay.model.phones import written_number
from forebay.model.reports import QUARANTINE_REASONS, QUARANTINED, STATES, InboxFilter
from forebay.operations.actions import history
from forebay.operations.actions.export import export_inbox
from forebay.operations.actions.inbox import counts, inbox, scheduled_forms, submissions_of
from forebay.operations.context import NotFound, Role
from forebay.operations.downloads import send_download

_FILTERS = ("form", "destination", "state", "reason", "batch", "since", "until", "everything", "q")
_MOST_FOUND = 200
_EXPIRED = "That search had expired. Please search again."


def routes() -> list[web.RouteDef]:
    return [
        web.get("/submissions", _list),
        web.get("/quarantine", _list),
        web.post("/search", _search),  # not GET, because proxies would log the text in the URL
        web.get("/search", _found),
        web.post("/export", _export),
    ]


class View(NamedTuple):
    """A list's filters, as they are in its URL and as they are meant. A submission's URL carries them too."""

    filters: dict[str, str]
    wanted: InboxFilter

    @classmethod
    def read(cls, request: web.Request, fields: Mapping[str, str]) -> "View":
        filters = {name: fields[name] for name in _FILTERS if fields.get(name)}
        if request.path == "/quarantine":
            filters["state"] = QUARANTINED
        wanted = InboxFilter(
            form=filters.get("form"),
            destination=filters.get("destination"),
            state=filters.get("state"),
            reason=filters.get("reason"),
            batch_id=id_in(filters, "batch"),
            since=time_in(filters, "since"),
            until=time_in(filters, "until"),
            # Someone who asks about a delivery or a batch wants to see it, whatever it carries.
            only_leads=not filters.keys() & {"destination", "state", "reason", "batch", "everything"},
            text=unsealed(request, filters.get("q", "")),
        )
        return cls(filters, wanted)

    @property
    def has_expired(self) -> bool:
        return "q" in self.filters and self.wanted.text is None

    def url(self, **changes: object) -> str:
        """The list's URL, with these parameters added or, if they are None, removed."""
        query = self.filters | changes
        if query.get("state") == QUARANTINED:
            return link("/quarantine", **query | {"state": None})
        return link("/submissions", **query)


async def _list(request: web.Request) -> web.Response:
    context, view, after = request[CONTEXT], View.read(request, request.query), id_in(request.query, "after")
    if view.has_expired:
        return go_back({"back": view.url(q=None)}, _EXPIRED, tone="warn")
    cursor, may_read = after or id_in(request.query, "before"), context.actor.may(Role.READER)
    page = await inbox(context, view.wanted, cursor, reveal=may_read, newer=bool(after))
    rows = page.submissions
    back = cursor and (rows[-1 if after else 0]["id"] if rows else cursor)
    newer, older = (page.next, back) if after else (back, page.next)
    forms = {name: form for name, form in context.config.forms.items() if context.actor.sees(name)}
    return render(
        request,
        "inbox",
        view=view,
        page=page,
        newer=newer and view.url(after=newer),
        older=older and view.url(before=older),
        counts={} if view.wanted.text else await counts(context, view.wanted),
        forms=forms,
        left_out=[] if view.wanted.form else sorted(scheduled_forms(context.config) & forms.keys()),
        destinations=sorted({name for form in forms.values() for name in form.destinations}),
        states=STATES,
        reasons=QUARANTINE_REASONS,
        config=context.config,
        may_export=context.actor.may(Role.ADMIN),
    )


async def _search(request: web.Request) -> web.Response:
    """Redirects to the results. Words are searched for in the list that was open, with its filters."""
    form = await form_of(request)
    text = form.get("wanted", "").strip()[:320]
    is_words = not (address_in(text) or written_number(text) or _is_id(text))
    if is_words and request[CONTEXT].actor.may(Role.READER):
        view = View.read(request, URL.build(query_string=form.get("within", ""), encoded=True).query)
        return go_back({"back": view.url(q=text and sealed(request, text))})
    return go_back({"back": link("/search", q=sealed(request, text))})


def _is_id(text: str) -> bool:
    with suppress(web.HTTPNotFound):
        return bool(id_from(text))
    return False


async def _found(request: web.Request) -> web.Response:
    """Find an id or a person. The text is encrypted in `q`; the audit log's links give a plain `id` instead."""
    context, text = request[CONTEXT], id_in(request.query, "id") or unsealed(request, request.query.get("q", ""))
    if text is None:
        return go_back({"back": "/submissions"}, _EXPIRED, tone="warn")
    for path, find in (("submissions", history.show), ("batches", history.batch)):
        with suppress(web.HTTPNotFound, NotFound):
            one = await find(context, id_from(text))
            return go_back({"back": f"/{path}/{one['id']}"})
    number, found = written_number(text), []
    if number or address_in(text):
        found = (await submissions_of(context, text, _MOST_FOUND, context.actor.may(Role.READER)))["submissions"]
    return render(
        request,
        "found",
        submissions=found,
        cut=len(found) == _MOST_FOUND,
        searched=text if context.actor.may(Role.READER) else "",
        lacks_country=bool(number and not number.startswith(("+", "00"))),
        as_text=link("/submissions", q=sealed(request, text), everything="yes"),
    )


async def _export(request: web.Request) -> web.StreamResponse:
    view = View.read(request, form := await form_of(request))
    if view.has_expired:
        return go_back(form, _EXPIRED, tone="warn")
    disposition = f"attachment; filename=submissions-{datetime.now(zone()):%Y-%m-%d}.csv"
    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return await send_download(request, await export_inbox(request[CONTEXT], view.wanted), headers)
