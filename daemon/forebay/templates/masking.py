"""Hides a lead's values in a preview, and names the field that each came from.

A masked rendering evaluates every condition and filter on the real values, and then writes a token in place of each
result. A token is a number, so it survives any escaping or encoding. At the end, `Mask.with_labels` turns the tokens
into labels such as ‹data.company›.
"""

import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jinja2
from jinja2.runtime import Context

from forebay.model import exact_json
from forebay.model.addresses import address_in
from forebay.model.submissions import Submission, Upload
from forebay.templates.inspection import VariablePath
from forebay.templates.values import NoAnswer

MASK = "_mask"  # the name under which a rendering is given its `Mask`

_PUBLIC = ("id", "key", "form", "received_at", "found", "unsubscribe_url")  # variables that hold no lead data
_DOMAIN = "@masked.invalid"  # a masked e-mail address must still be a valid recipient


class Mask:
    def __init__(self, submission: Submission) -> None:
        self._prefix = str(10**11 + secrets.randbelow(10**11))
        self._tokens: dict[tuple[str, str], str] = {}  # (label, value) -> token
        self.submission = submission
        # Connectors are given this copy, so whatever they take from the submission without a template is masked too.
        self.stand_in = replace(
            submission,
            data_json=exact_json.dumps(self._hide(submission.data, "data")),
            email=self._hide(submission.email, "email"),
            phone=self._hide(submission.phone, "phone"),
            source=self._hide(submission.source, "source"),
            results=self._hide(submission.results, "results"),
            trap=None,
        )

    def upload(self, upload: Upload) -> Upload:
        return Upload(upload.id, self._hide(upload.name, "an uploaded file"), "application/octet-stream", b"")

    def result(self, value: Any, paths: Sequence[VariablePath], names: Mapping[str, Any], template: str) -> Any:
        """Mask the result of an expression that reads `paths` from the variables in `names`."""
        sources = dict(each for path in paths if path[0] not in _PUBLIC for each in _answer_at(path, names))
        # An address that the template spells out is the operator's own, and decides which mail is sent.
        if not sources or (isinstance(value, str) and address_in(value) and value in template):
            return value
        for label, fields in sources.items():
            if isinstance(fields, dict) and value is not fields:  # as in a loop over every field
                for name, each in fields.items():
                    if value is name:
                        return value
                    if value is each:
                        return self._hide(value, _below(label, name))
        if _has_members(value) and not any(value is each for each in sources.values()):
            value = str(value)  # the template built this object, so its keys may be values too
        return self._hide(value, ", ".join(sources))

    def with_labels(self, rendered: Any) -> Any:
        """Replace every token in a rendered request with its label."""
        labels = {token: label for (label, _), token in self._tokens.items()}
        tokens = re.compile(rf"({self._prefix}\d{{6}})(?:(?:@|%40)masked\.invalid)?")

        def labelled(value: Any) -> Any:
            match value:
                case dict():
                    return {name: labelled(each) for name, each in value.items()}
                case list():
                    return list(map(labelled, value))
                case str():
                    return tokens.sub(lambda token: f"‹{labels[token[1]]}›", value)
            return value

        return labelled(rendered)

    def _hide(self, value: Any, label: str) -> Any:
        """Replace each value with a token. Blank values are kept, because they decide what a request leaves out."""
        match value:
            case NoAnswer() | None:
                return value
            case dict():
                return {name: self._hide(each, _below(label, name)) for name, each in value.items()}
            case list() | tuple():
                return [self._hide(each, label) for each in value]
            case str() if not value.strip():
                return value
        token = self._tokens.setdefault((label, str(value)), f"{self._prefix}{len(self._tokens):06}")
        return token + _DOMAIN if address_in(value) else token


@jinja2.pass_context
def masked(context: Context, value: Any, paths: Sequence[VariablePath], template: str) -> Any:
    """The filter that the compiler puts around each `{{ expression }}` of a masked template."""
    return context[MASK].result(value, paths, context.parent, template)


def _has_members(value: Any) -> bool:
    return any(map(_has_members, value)) if isinstance(value, list | tuple) else isinstance(value, dict) and bool(value)


def _answer_at(path: VariablePath, names: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the label and the value of the field that a path reads, unless that field has no answer."""
    label, value = path[0], names.get(path[0])
    for name in path[1:]:
        if not isinstance(value, dict):
            break
        label, value = _below(label, name), value.get(name)
    if value is not None and not isinstance(value, NoAnswer):
        yield label, value


def _below(label: str, name: object) -> str:
    """The label of a field inside another. It has no quotes or control characters, so masked JSON stays valid."""
    name = re.sub(r"[\"\\\x00-\x1f]", " ", str(name))
    return f"{label}.{name}" if name.isidentifier() else f"{label}['{name}']"
