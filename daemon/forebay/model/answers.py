"""What a visitor meant by what was posted. Everything that interprets a field asks here; nothing stored changes."""

import re
from typing import Any

from forebay.model import exact_json

YES = ("on", "yes", "true", "1")  # the answers that tick a box
NO = ("off", "no", "false", "0")  # what a hidden input of the same name sends

# Soft hyphens, zero-width spaces and direction marks, which come along with pasted text.
_INVISIBLE = re.compile(r"[\u00ad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_JOINERS = "\u200c\u200d"  # these are part of Persian words and of emoji, so they count only beside other text


def visible(text: str) -> str:
    if text.isascii():
        return text
    text = _INVISIBLE.sub("", text)
    return text.strip(_JOINERS) if re.search(rf"[^\s{_JOINERS}]", text) else ""


def answer(posted: Any) -> Any:
    """The value without invisible marks, blank copies or a box's hidden twin. None if it holds no answer."""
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
    """Each answer in a field. A lone value is a list of one."""
    given = answer(posted)
    return given if isinstance(given, list) else [] if given is None else [given]


def is_ticked(posted: Any, also: str | None = None) -> bool:
    """Whether any of the field's answers is a yes. `also` is one more answer that counts as one."""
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
