"""How to escape a value for each kind of text that a template can produce."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote, quote_plus

from markupsafe import Markup

from forebay.templates.values import as_json, text_of

Escape = Callable[[object], str]


class MissingValue(Exception):
    pass


def required(value: object) -> str:
    if not (text := text_of(value)).strip():
        raise MissingValue
    return text


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]+", " ", text)


def _as_markup(value: object) -> Markup:
    """Escape the value, unless the template already did. Drop the control characters that XML does not allow."""
    text = value if isinstance(value, Markup) else html.escape(text_of(value))
    return Markup(re.sub(r"[\x00-\x08\x0e-\x1f\ufffe\uffff]", "", re.sub(r"[\x0b\x0c]", "\n", text)))


@dataclass(frozen=True)
class Landing:
    """The escaping rules for one kind of output, such as JSON, a URL or a header."""

    escape: Escape
    # Jinja filters that template authors add from habit, but that would escape the value a second time.
    redundant: tuple[str, ...] = ()
    # How to escape a value that is between double quotes, if the syntax has quoted strings.
    escape_in_string: Escape | None = None
    # How to escape a value in the name part of `Name <address>`.
    escape_in_name: Escape | None = None
    # Applied to the template's literal text.
    literal: Callable[[str], str] = str
    is_markup: bool = False


TEXT = Landing(text_of)
HEADER = Landing(lambda value: one_line(required(value)), escape_in_name=lambda value: one_line(text_of(value)))
URL_PATH = Landing(
    lambda value: quote(required(value), safe=""),
    redundant=("urlencode",),
    literal=lambda text: quote(text, safe="/?&=%:@!$'()*+,;[]"),
)
FORM = Landing(lambda value: quote_plus(text_of(value)), redundant=("urlencode",))
MARKUP = Landing(_as_markup, redundant=("e", "escape"), is_markup=True)
SLACK = Landing(lambda value: html.escape(text_of(value), quote=False), redundant=("e", "escape"))
JSON = Landing(as_json, redundant=("tojson",), escape_in_string=lambda value: as_json(text_of(value))[1:-1])
