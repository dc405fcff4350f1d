"""The form that corrects a submission."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from aiohttp import web

from forebay.console.views import CONTEXT, form_of, go_back, id_from
from forebay.model import exact_json
from forebay.operations.actions.corrections import edit
from forebay.operations.context import Role


class Field(NamedTuple):
    name: str
    text: str
    is_json: bool = False  # its value is not text

    @property
    def token(self) -> str:
        """Carries the name through the browser, which would change a line break in it."""
        return json.dumps([self.name, self.is_json])


def fields_of(data: Mapping[str, Any]) -> list[Field]:
    return [
        Field(name, value) if isinstance(value, str) else Field(name, exact_json.dumps(value).decode(), is_json=True)
        for name, value in data.items()
    ]


async def save(request: web.Request) -> web.Response:
    """Only what the operator has changed is passed on, so that a colleague's edit of another field stands."""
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
