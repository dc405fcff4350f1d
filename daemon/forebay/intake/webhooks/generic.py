"""Any other service that posts a form's fields, as JSON or as a browser would."""

import re
from collections.abc import Iterator
from typing import Any

from forebay.intake.http.bodies import Pairs
from forebay.intake.http.refusal import refuse
from forebay.intake.webhooks.base import Event, Json, Response, Sender
from forebay.model.answers import as_text
from forebay.model.submissions import source_of

# Where Netlify, Elementor and WordPress plug-ins say these things.
_FORM_NAME = ("form_name", "form.name", "form-name", "form_title")
_FORM_ID = ("form_id", "form.id")
_PAGE = ("data.referrer", "meta.page_url.value", "Page URL", "page_url", "source_url")

_BRACKETED = re.compile(r"[^\[\]]+(?:\[[^\[\]]+\]){1,8}(?P<list>\[\]|)")
_GENERATED_NAME = re.compile(r"(field_)?[0-9]+|field_[0-9a-f]{7}")


def _read(event: Event) -> Iterator[Response]:
    webhook, body = event.webhook, _nested(event.body)
    answers = list(event.body.items())
    if webhook.fields_at:
        if not isinstance(fields := _at(body, webhook.fields_at), dict | list):
            raise refuse(400, "INVALID_WEBHOOK", f'The body has no fields at "{webhook.fields_at}" (fields_at).')
        answers = _answers(fields)
    sent_id = ""
    if webhook.id_field:
        sent_id = as_text(_at(body, webhook.id_field) or dict(answers).get(webhook.id_field)).strip()
    form_name, form_id, page = (_at(body, *paths) for paths in (_FORM_NAME, _FORM_ID, _PAGE))
    yield Response(sent_id or None, answers, form_id=form_id, source=source_of(form_name=form_name, page=page))


def _nested(body: Json) -> Json:
    """PHP posts a structure as flat names, such as `fields[email][value]`.

    If `a` has a value of its own, `a[b]` stays flat beside it, so that neither is lost.
    """
    values = {_path(name): value for name, value in body.items()}
    root: Json = {}
    for path, value in values.items():
        depth = next(n for n in range(len(path)) if path[: n + 1] in values)
        parent = root
        for step in path[:depth]:
            parent = parent.setdefault(step, {})
        parent[path[depth] + "".join(f"[{step}]" for step in path[depth + 1 :])] = value
    return root


def _path(name: str) -> tuple[str, ...]:
    """A closing `[]` stays on the last step, where it makes that field a list."""
    if not (match := _BRACKETED.fullmatch(name)):
        return (name,)
    *steps, last = _steps(name)
    return (*steps, last + match["list"])


def _steps(path: str) -> list[str]:
    return re.findall(r"[^\[\]]+", path)


def _at(body: Json, *paths: str) -> Any:
    """The first value at any of these paths, whose steps are written `a.b` or `a[b]`."""
    for path in paths:
        value: Any = body
        for step in [path] if path in body else _steps(path.replace(".", "[")):
            value = value.get(step) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def _answers(fields: Json | list[Any]) -> Pairs:
    named = fields.items() if isinstance(fields, dict) else ((str(n), each) for n, each in enumerate(fields, 1))
    return [
        _described(name, each) if isinstance(each, dict) and "value" in each else (name, each) for name, each in named
    ]


def _described(name: str, field: Json) -> tuple[str, Any]:
    """Some services send an object for each field, with the answer as its `value`."""
    if _GENERATED_NAME.fullmatch(name):
        name = field.get("name") or field.get("label") or field.get("title") or name
    return name, field["value"]


# `id_field` is the user's choice, and may name something that two people share.
GENERIC = Sender("a form service", _read, has_unique_ids=False)
