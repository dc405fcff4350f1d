"""The templates of the requests that an `http` destination makes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

import orjson

from forebay.model import exact_json
from forebay.model.submissions import Submission
from forebay.templates import escaping
from forebay.templates.inspection import paths_read_in
from forebay.templates.render import JsonTable, Template, Variables

Body = str | dict[str, Any] | list[Any]

ITEMS = "{{ items }}"

_METHODS = ("POST", "PUT", "PATCH", "DELETE", "GET")
_LANDINGS = {
    "json": escaping.JSON,
    "urlencoded": escaping.FORM,
    "xml": escaping.MARKUP,
    "html": escaping.MARKUP,
    "text/plain": escaping.TEXT,
}


class RequestTemplate:
    """The templates for one request's method, path and body.

    `prefix`, such as "find.", is put before a setting's name in error messages.
    """

    def __init__(
        self, prefix: str, method: str, path: str, body: Body | None, content_type: str, extras: Sequence[str]
    ) -> None:
        self._method = Template(f"{prefix}method", method, escaping.HEADER)
        if self._method.constant is not None and self._method.constant.upper() not in _METHODS:
            raise ValueError(f"{prefix}method: expected one of {', '.join(_METHODS)}")
        if re.match(r"https?://", path):
            raise ValueError(f"{prefix}path: give only what follows the integration's base_url")
        self._path = Template(f"{prefix}path", path, escaping.URL_PATH, extras)
        self._source = body
        self._is_json = "json" in content_type.lower()
        self._body = self._compile_body(f"{prefix}body", body, content_type.lower(), extras)
        self.is_constant = not paths_read_in([path, body])

    def method(self, values: Variables) -> str:
        values = values.masked_by(None) if values.mask else values  # a method is one of five words, and is never masked
        if (method := self._method.render(values).strip().upper()) not in _METHODS:
            raise self._method.rejection(f"not one of {', '.join(_METHODS)}")
        return method

    def render(self, values: Variables) -> tuple[str, str, bytes | None]:
        """Returns the method, the path with its query, and the body, which is None if no body is configured."""
        path = self._path.render(values)
        if "." in path and any(unquote(segment) in (".", "..") for segment in path.partition("?")[0].split("/")):
            raise self._path.rejection('a segment is "." or ".."')
        body = self._body.render(values).encode() if self._body else None
        if body is not None and self._is_json and isinstance(self._body, Template):
            try:
                orjson.loads(body)
            except orjson.JSONDecodeError:
                raise self._body.rejection("the template did not make valid JSON") from None
        return self.method(values), path, body

    def _compile_body(
        self, setting: str, source: Body | None, content_type: str, extras: Sequence[str]
    ) -> Template | JsonTable | None:
        if isinstance(source, str):
            for word, landing in _LANDINGS.items():
                if word in content_type:
                    return Template(setting, source, landing, extras)
            raise ValueError(f"{setting}: values can be escaped only for JSON, URL-encoded, XML, HTML and plain text")
        if not self._is_json and (source is not None or setting == "body"):
            raise ValueError(f"{setting}: must be a string, since the Content-Type is not JSON")
        return None if source is None else JsonTable(setting, source, extras)


class UpdateTemplate(RequestTemplate):
    """The template of a request that updates a record.

    If the body is configured as a TOML table, unanswered fields are omitted, since sending them would clear stored
    values.
    """

    def render(self, values: Variables) -> tuple[str, str, bytes | None]:
        method, path, body = super().render(values)
        if body and isinstance(self._source, dict):
            body = exact_json.dumps(_answered(self._source, exact_json.loads(body)))
        return method, path, body


def _answered(source: Any, rendered: Any) -> Any:
    if not isinstance(source, dict):
        return rendered
    return {
        name: _answered(each, rendered[name]) for name, each in source.items() if _should_send(each, rendered[name])
    }


def _should_send(source: Any, rendered: Any) -> bool:
    """Whether to send this part of an update's body: true if the part is constant, or a template in it gave a value."""
    results = list(_results_of_templates(source, rendered))
    return not results or any(each.strip() if isinstance(each, str) else each not in (None, []) for each in results)


def _results_of_templates(source: Any, rendered: Any) -> Iterator[Any]:
    if isinstance(source, dict | list):
        for place in source if isinstance(source, dict) else range(len(source)):
            yield from _results_of_templates(source[place], rendered[place])
    elif isinstance(source, str) and "{" in source:
        yield rendered


class Requests(NamedTuple):
    headers: dict[str, Template]
    content_type: str
    send: RequestTemplate
    verify: RequestTemplate | None
    find: RequestTemplate | None
    update: RequestTemplate | None


def batch_body(shape: Body, items: Sequence[bytes]) -> bytes:
    """Build a batch's body from the configured shape. `items` are the JSON bodies of the deliveries."""

    def filled(value: Any) -> Any:
        match value:
            case dict():
                return {name: filled(each) for name, each in value.items()}
            case list():
                return list(map(filled, value))
            case str() if value.replace(" ", "") == ITEMS.replace(" ", ""):
                return list(map(orjson.Fragment, items))
        return value

    return orjson.dumps(filled(shape))


def default_body(submission: Submission) -> bytes:
    return orjson.dumps(
        {
            "type": "contact.opted_out" if submission.is_opt_out else "form.submitted",
            "timestamp": submission.received_at,
            "id": submission.id,
            "form": submission.form,
            "data": orjson.Fragment(submission.data_json),
        }
    )
