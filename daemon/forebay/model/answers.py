"""Interprets a posted field: blank values, repeated values and checkboxes. The stored data is never changed."""

import re
from typing import Any

from forebay.model import exact_json

YES = ("on", "yes", "true", "1")  # the values that mean that a checkbox is ticked
NO = ("off", "no", "false", "0")  # the values of a hidden input that stands for an unticked checkbox

# Soft hyphens, zero-width spaces and direction marks, which pasted text often contains.
_INVISIBLE = re.compile(r"[\u00ad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_JOINERS = "\u200c\u200d"  # Persian words and emoji need these, so they are kept inside other text


def visible(text: str) -> str:
    if text.isascii():
        return text
    text = _INVISIBLE.sub("", text)
    return text.strip(_JOINERS) if re.search(rf"[^\s{_JOINERS}]", text) else ""


def answer(posted: Any) -> Any:
    """Drop invisible marks, blank repeats, and the hidden "no" beside a ticked checkbox. None if nothing is left."""
    if isinstance(posted, str):
        text = visible(posted)
        return text if text.strip() else None
    if isinstance(posted, dict):
        return posted if any(answer(each) is not None for each in posted.values()) else None
    if not isinstance(posted, list):
        return posted
    given = [each for each in map(answer, posted) if each is not None]
    if len(given) == 2 and all(isinstance(each, str) for each in given):
        for box, twin in (given, given[::-1]):
            if _word(box) in YES and _word(twin) in NO:
                return box
    return given[0] if len(given) == 1 < len(posted) else given or None


def answers(posted: Any) -> list[Any]:
    """The field's answers as a list, even if there is only one."""
    given = answer(posted)
    return given if isinstance(given, list) else [] if given is None else [given]


def is_ticked(posted: Any, also: str | None = None) -> bool:
    """Whether any of the field's answers is a yes. `also` is another value that counts as yes."""
    yes = YES if also is None else (*YES, _word(also))
    return any(_word(each) in yes for each in answers(posted))


def as_text(value: object) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool() | dict():
            return exact_json.dumps(value).decode()
        case list() | tuple():
            return ", ".join(map(as_text, value))
        case _:
            return str(value)


def _word(value: object) -> str:
    return as_text(value).strip().lower()
