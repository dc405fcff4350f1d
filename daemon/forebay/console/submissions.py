"""One submission: reading it, downloading its files, and editing it."""

import json
import re
import time
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote
from uuid import NAMESPACE_OID, uuid5

from aiohttp import web

from forebay.console.inbox import View
from forebay.console.views import CONTEXT, SIGNED_IN, form_of, go_back, id_from, link, render
from forebay.intake.forms.downloads import as_attachment
from forebay.model import exact_json
from forebay.model.answers import as_text
from forebay.model.errors import ForebayError, Unavailable
from forebay.operations.actions import history
from forebay.operations.actions.corrections import edit
from forebay.operations.actions.inbox import neighbours
from forebay.operations.context import NotAllowed, NotFound, Role

_UPLOAD = re.compile(r"https?://\S+/files/([0-9a-f-]{36})/[0-9a-f]{40}/([^/\s]+)")
_WEB_ADDRESS = re.compile(r"https?://[!-~]+")


def routes() -> list[web.RouteDef]:
    return [
        web.get("/submissions/{id}", _submission),
        web.get("/submissions/{id}/files/{upload}", _file),
        web.get("/submissions/{id}/edit", _edit_form),
        web.post("/submissions/{id}/edit", _save_edit),
    ]


async def _submission(request: web.Request) -> web.Response:
    context, wanted, view = request[CONTEXT], id_from(request.match_info["id"]), View.read(request, request.query)
    if context.actor.may(Role.READER):
        submission = await history.reveal(context, wanted, entry_id=_refreshes_entry(request))
        fields = _readable(submission)
    else:
        submission = await history.show(context, wanted)
        fields = {name: [Value("••••••••")] for name in await history.field_names(context, submission["id"])}
    if not view.filters and submission["quarantine"]:
        view = View.read(request, {"state": "quarantined"})
    steps = zip(("after", "before"), await neighbours(context, view.wanted, submission["id"]), strict=True)
    newer, older = (
        link(f"/submissions/{found}", **view.filters) if found else cursor and view.url(**{side: cursor})
        for side, (found, cursor) in steps
    )
    return render(request, "submission", submission=submission, fields=fields, view=view, newer=newer, older=older)


def _refreshes_entry(request: web.Request) -> str | None:
    """An open page refreshes itself every few seconds. Those reads share one audit entry an hour."""
    if "X-Refresh" not in request.headers:
        return None
    return str(uuid5(NAMESPACE_OID, f"{request[SIGNED_IN].name} {request.path} {time.time() // 3600}"))


class Value(NamedTuple):
    text: str
    url: str | None = None


def _readable(submission: Mapping[str, Any]) -> dict[str, list[Value]]:
    """Each field's values. An uploaded file links to the console's copy, since its public link expires."""

    def value(posted: object) -> Value:
        text = as_text(posted)
        if (upload := _UPLOAD.fullmatch(text)) and submission.get("has_uploads"):
            return Value(unquote(upload[2]), f"/submissions/{submission['id']}/files/{upload[1]}")
        return Value(text, text if _WEB_ADDRESS.fullmatch(text) and not submission["quarantine"] else None)

    data = submission["data"].items()
    return {name: list(map(value, posted if isinstance(posted, list) else [posted])) for name, posted in data}


async def _file(request: web.Request) -> web.Response:
    ids = id_from(request.match_info["id"]), id_from(request.match_info["upload"])
    return as_attachment(await history.uploaded_file(request[CONTEXT], *ids))


class Input(NamedTuple):
    """A field in the edit form."""

    name: str
    is_json: bool  # the value is not a string, and is edited as JSON
    was: str
    text: str
    is_removed: bool = False

    @property
    def token(self) -> str:
        """The name as JSON, for a hidden input. A browser would alter a line break in the plain name."""
        return json.dumps([self.name, self.is_json])

    @property
    def is_prose(self) -> bool:
        """Whether the value gets a text area. In every other input, Enter saves."""
        return "\n" in self.was or "\r" in self.was or (len(self.was) > 80 and " " in self.was.strip())


async def _edit_form(request: web.Request) -> web.Response:
    request[CONTEXT].require(Role.OPERATOR)
    submission, inputs = await history.reveal(request[CONTEXT], id_from(request.match_info["id"])), []
    for name, value in submission["data"].items():
        text = value if isinstance(value, str) else exact_json.dumps(value).decode()
        inputs.append(Input(name, not isinstance(value, str), text, text))
    typed = {"back": link(f"/submissions/{submission['id']}", **View.read(request, request.query).filters)}
    return render(request, "edit", inputs=inputs, typed=typed, problem="", faulty=())


async def _save_edit(request: web.Request) -> web.Response:
    """Saves only the fields that the operator changed, so that someone else's edit of another field is kept."""
    request[CONTEXT].require(Role.OPERATOR)
    form, submission_id = await form_of(request), id_from(request.match_info["id"])
    inputs, changes = _inputs_in(form), dict[str, Any]()

    def refused(problem: str, faulty: list[str]) -> web.Response:
        return render(request, "edit", status=422, inputs=inputs, typed=form, problem=problem, faulty=faulty)

    for each in inputs:
        if each.text != each.was and not each.is_removed:
            try:
                changes[each.name] = exact_json.loads(each.text) if each.is_json else each.text
            except (ValueError, RecursionError):
                return refused(
                    f'{each.name} must stay valid JSON, such as 12, true, "text" or ["a", "b"].', [each.name]
                )
    if name := form.get("new_name", "").strip():
        changes[name] = form.get("new_value", "")
    elif form.get("new_value"):
        return refused("The new field needs a name.", [])
    remove = [each.name for each in inputs if each.is_removed]
    try:
        edited = await edit(request[CONTEXT], submission_id, changes, remove)
    except (NotAllowed, NotFound):
        raise
    except ForebayError as error:
        problem = "The database is unavailable; save again shortly." if isinstance(error, Unavailable) else str(error)
        return refused(
            problem, [name for name in (*changes, *remove) if re.search(rf"(^|\. ){re.escape(name)} ", problem)]
        )
    return go_back(form, edited.summary())


def _inputs_in(form: Mapping[str, str]) -> list[Input]:
    inputs = []
    try:
        for n in (name.removeprefix("field.") for name in form if name.startswith("field.")):
            name, is_json = json.loads(form[f"field.{n}"])
            inputs.append(Input(str(name), bool(is_json), form[f"was.{n}"], form[f"value.{n}"], f"remove.{n}" in form))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise web.HTTPBadRequest(reason="That form cannot be read") from None
    return inputs
