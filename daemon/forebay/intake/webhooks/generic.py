"""The reader for any other service that posts a form's fields, as JSON or in a browser's encoding."""

import re
from collections.abc import Iterator
from typing import Any

from forebay.intake.http.refusal import refuse
from forebay.intake.webhooks.base import Event, Json, Response, Sender, declared_types
from forebay.model.answers import as_text
from forebay.model.submissions import Source, source_of

# The paths at which Netlify, Elementor and WordPress plug-ins send the form's name, its id and the page's URL.
_FORM_NAME = ("form_name", "form-name", "form_title")
_FORM_ID = ("form_id", "form.id")
_PAGE = ("data.referrer", "meta.page_url.value", "Page URL", "page_url", "source_url")
# The names under which Netlify and Elementor add the visitor's IP address and browser to the answers.
_VISITOR_FIELDS = (("ip", "user_agent"), ("Remote IP", "User Agent"))

_BRACKETED = re.compile(r"[^\[\]]+(?:\[[^\[\]]+\]){1,8}(?P<list>\[\]|)")
_GENERATED_NAME = re.compile(r"(field_)?[0-9]+|field_[0-9a-f]{7}")


def _read(event: Event) -> Iterator[Response]:
    webhook, body = event.webhook, _nested(event.body)
    if webhook.fields_at:
        fields = _fields_at(body, webhook.fields_at)
    else:
        fields = [(name, {"value": value}) for name, value in event.body.items()]
    answers = [(name, field["value"]) for name, field in fields]
    by_name = dict(answers)
    sent_id = as_text(_at(body, webhook.id_field) or by_name.get(webhook.id_field)) if webhook.id_field else ""
    source, added_fields = _source(body, by_name)
    yield Response(
        sent_id.strip() or None,
        answers=[pair for pair in answers if pair[0] not in added_fields],
        types=declared_types(
            ((name, field.get("type")) for name, field in fields), {"email": "email", "tel": "phone", "phone": "phone"}
        ),
        form_id=_at(body, *_FORM_ID),
        source=source,
    )


def _source(body: Json, answers: Json) -> tuple[Source, tuple[str, ...]]:
    """Where the submission came from, and the names of the fields that the service added to describe the visitor."""
    # Elementor sends `form[name]` with `form[id]`. Alone, `form[name]` is a question that asks the person's name.
    form_name = _at(body, *_FORM_NAME) or (_at(body, "form.id") and _at(body, "form.name"))
    page = _at(body, *_PAGE)
    source = source_of(form_name=form_name, page=page if as_text(page).startswith(("https://", "http://")) else None)
    for ip, browser in _VISITOR_FIELDS:
        # Both must be present, since a form may itself ask for an `ip`, or for a `referrer`.
        if ip in answers and browser in answers:
            added = (ip, browser, "referrer") if "page" in source and answers.get("referrer") == page else (ip, browser)
            return source | source_of(ip=answers[ip], browser=answers[browser]), added
    return source, ()


def _nested(body: Json) -> Json:
    """Rebuild the structure that PHP posts as flat names, such as `fields[email][value]`.

    If `a` has a value of its own, `a[b]` stays flat beside it, so that neither is lost.
    """
    values = {_path(name): value for name, value in body.items()}
    root: Json = {}
    for path, value in values.items():
        depth = next(n for n in range(len(path)) if path[: n + 1] in values)
        parent = root
        for segment in path[:depth]:
            parent = parent.setdefault(segment, {})
        parent[path[depth] + "".join(f"[{segment}]" for segment in path[depth + 1 :])] = value
    return root


def _path(name: str) -> tuple[str, ...]:
    """Split `a[b][c]` into its segments. A closing `[]` stays on the last segment, to make that field a list."""
    if not (match := _BRACKETED.fullmatch(name)):
        return (name,)
    *segments, last = _segments(name)
    return (*segments, last + match["list"])


def _segments(path: str) -> list[str]:
    return re.findall(r"[^\[\]]+", path)


def _at(body: Json, *paths: str) -> Any:
    """The first value at any of these paths, which are written `a.b` or `a[b]`."""
    for path in paths:
        value: Any = body
        for segment in [path] if path in body else _segments(path.replace(".", "[")):
            value = value.get(segment) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def _fields_at(body: Json, path: str) -> list[tuple[str, Json]]:
    """Each field's name, with an object that has its `value` and may have its `type`."""
    if not isinstance(fields := _at(body, path), dict | list):
        raise refuse(400, "INVALID_WEBHOOK", f'The body has no fields at "{path}" (fields_at).')
    named = fields.items() if isinstance(fields, dict) else ((str(n), each) for n, each in enumerate(fields, 1))
    return [_described(name, each) for name, each in named]


def _described(name: str, field: Any) -> tuple[str, Json]:
    """Return a field's name, and an object with its `value`.

    Some services already send such an object for each field. A generated name is then replaced by the field's label.
    """
    if not (isinstance(field, dict) and "value" in field):
        return name, {"value": field}
    if _GENERATED_NAME.fullmatch(name):
        name = field.get("name") or field.get("label") or field.get("title") or name
    return name, field


# `id_field` is the user's choice, and may name a value that two people's submissions share.
GENERIC = Sender("a form service", _read, has_unique_ids=False)
