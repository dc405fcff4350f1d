"""Forebay's own filters, and Jinja's filters and tests adapted to form fields with no answer or several answers."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial, wraps
from typing import Any

import jinja2
from markupsafe import Markup

from forebay.model import answers
from forebay.model.spam_signs import is_disposable, links_in
from forebay.model.typed_values import AmbiguousNumber, Unfit, parse_number
from forebay.templates import limit
from forebay.templates.values import (
    Function,
    NoAnswer,
    Several,
    Unreadable,
    as_json,
    current_readings,
    for_each,
    listed,
    no_answer_on_missing_argument,
    plain,
    text_of,
)

# These filters take a list, so a single answer is passed to them as a list of one.
_LIST_FILTERS = (
    *("batch", "first", "groupby", "join", "last", "list", "map", "max", "min", "random", "reject", "rejectattr"),
    *("reverse", "select", "selectattr", "slice", "sort", "sum", "unique"),
)

# These filters take a single string, so they are applied to each of a field's answers in turn.
_TEXT_FILTERS = (
    *("capitalize", "center", "e", "escape", "forceescape", "indent", "lower", "replace", "striptags", "title"),
    *("trim", "truncate", "upper", "urlize", "wordwrap"),
)

DICT_METHODS = ("get", "items", "keys", "values")


class _DictMethod:
    """Implements calls such as `data.items()`, which mean the dict method even if a field is named "items"."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, mapping: Any, *arguments: Any) -> Any:
        if not isinstance(mapping, dict):
            return NoAnswer()
        if self.name != "get":
            limit.spend(len(mapping))
            return list(getattr(mapping, self.name)())
        key, *default = arguments
        return for_each(key, lambda each: _default(mapping.get(each, NoAnswer()), *default or [NoAnswer()]))


def _adapted(function: Function, strategy: Callable[[Function, Any], Any], name: str = "") -> Function:
    """Wrap a filter or test. `strategy` decides how it is applied to a missing, single or repeated answer."""
    at = 1 if hasattr(function, "jinja_pass_arg") else 0  # the value's index; Jinja may pass a context before it
    estimate, reads_its_value = limit.FILTER_SIZES.get(name), name not in ("", "count", "length")

    @wraps(function)
    def adapted(*arguments: Any, **options: Any) -> Any:
        def on(value: Any) -> Any:
            if estimate:
                limit.check_call(estimate, value, *arguments[at + 1 :], **options)
            result = function(*arguments[:at], value, *arguments[at + 1 :], **options)
            return limit.paid_for(list(result) if isinstance(result, Iterator) else result)

        if reads_its_value:
            limit.spend_on_reading(arguments[at])
        return no_answer_on_missing_argument(partial(strategy, on, arguments[at]), arguments)

    return adapted


def _strategy(name: str) -> Callable[[Function, Any], Any]:
    def apply(function: Function, value: Any) -> Any:
        if isinstance(value, NoAnswer):
            return NoAnswer(blank=0 if name in ("length", "count", "wordcount") else [] if name == "list" else None)
        if name in _TEXT_FILTERS:
            return for_each(value, lambda each: function(text_of(each)))
        if name in ("abs", "round", "filesizeformat"):
            return for_each(value, lambda each: _unless_unanswered(function, _number(each)))
        if name not in _LIST_FILTERS:
            return function(value)
        given = listed(value)
        if name == "sum":
            given = listed([each if isinstance(each, dict | list) else _number(each) for each in given])
        result = function(given) if given else NoAnswer(blank=[] if name == "list" else None)
        return Several(result) if isinstance(result, list) else result

    return apply


def _unless_unanswered(function: Function, value: Any) -> Any:
    return value if isinstance(value, NoAnswer) else function(value)


def _tested(test: Function, value: Any) -> Any:
    return test(value) if not isinstance(value, NoAnswer) else test(NoAnswer()) is True


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    return default_value if isinstance(_mark_default(value), NoAnswer) or (boolean and not value) else value


def _mark_default(value: Any) -> Any:
    """If a filter could not parse this value, record that the template supplies a default for it."""
    if isinstance(value, Unreadable):
        value.has_default = True
    return value


def _number(value: Any, reader: str = "float", base: int = 10, decimal: str | None = None) -> Any:
    """Parse a number. Text that is not a number is marked unreadable; Jinja's own filters would silently return 0."""
    if isinstance(value, int | float | Unreadable):
        return value
    if not (text := text_of(value)).strip():
        return NoAnswer()
    limit.spend(limit.STEP_COST + len(text))
    if base != 10:
        with suppress(ValueError):
            return int(text, base)
    # An HTML number input posts 51.507 with a decimal point in every locale, so assume a decimal point. A condition
    # does not assume it, because a misread number there would drop the lead.
    if decimal is None and reader == "float" and "," not in text and not current_readings.get().is_condition:
        decimal = "."
    try:
        return parse_number(text, decimal)
    except Unfit as unfit:
        return Unreadable(text, reader, is_ambiguous=isinstance(unfit, AmbiguousNumber))


def _converting(kind: type) -> Function:
    def convert(value: Any, default: Any = None, base: int = 10, *, decimal: str | None = None) -> Any:
        number = for_each(value, lambda each: _unless_unanswered(kind, _number(each, kind.__name__, base, decimal)))
        number = number[0] if isinstance(number, list) and len(number) == 1 else number
        return number if default is None else _default(number, default)

    return convert


def _date(value: Any, *layouts: str) -> Any:
    def parse(each: Any) -> Any:
        if not (text := text_of(each).strip()):
            return NoAnswer()
        for layout in (*layouts, None):
            try:
                moment = datetime.strptime(text, layout) if layout else datetime.fromisoformat(text)  # noqa: DTZ007
            except ValueError:
                continue
            return moment.date().isoformat()
        return Unreadable(text, "date")

    return for_each(value, parse)


def _ticked(value: Any, also: str | None = None) -> bool:
    return answers.is_ticked(plain(value), also)


def _texts_in(value: Any) -> Iterator[str]:
    """Yield every string in a value, which may hold nested lists and objects."""
    if isinstance(value, str):
        limit.spend(len(value))
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(each)


def _links(value: Any) -> Iterator[str]:
    return (link for text in _texts_in(value) for link in links_in(text))


def _is_in(value: Any, whole: Any) -> bool:
    if isinstance(whole, str):
        wanted = listed(value)
        limit.spend(len(whole) * len(wanted))
        return any(text_of(each) in whole for each in wanted)
    if isinstance(whole, dict) and isinstance(value, str):
        return value in whole
    items = whole if isinstance(whole, list | tuple) else listed(whole)
    limit.spend(len(items))
    return value in items


def _loop_items(value: Any) -> list[Any]:
    items = listed(value)
    limit.spend(limit.STEP_COST * len(items))
    return items


def _pay_for_text(size: int) -> str:
    limit.spend(size)
    return ""


def _padded(value: Any, size: int) -> list[Any]:
    """Pad a list with `NoAnswer`, so that `{% set first, last = … %}` works when the list is too short."""
    given = list(value) if isinstance(value, list | tuple) else listed(value)
    return given + [NoAnswer()] * (size - len(given))


def _is_defined(value: Any) -> bool:
    return not isinstance(value, NoAnswer) or value._was_posted


_FILTERS: dict[str, Function] = {
    "date": _date,
    "nl2br": lambda value: Markup("<br>\n").join(text_of(value).splitlines()),
    "string": lambda value: str(text_of(value)),
    "ticked": _ticked,
}

# These filters are called even when their value is a `NoAnswer`, and handle that themselves.
_FALLBACK_FILTERS: dict[str, Function] = {
    "d": _default,
    "default": _default,
    "each_answer": _loop_items,
    "paid_for": limit.paid_for,
    "pay_for_text": _pay_for_text,
    "mark_default": _mark_default,
    "float": _converting(float),
    "int": _converting(int),
    "is_in": _is_in,
    "links": lambda value: Several(_links(value)) or NoAnswer(blank=[]),
    "padded": _padded,
    "safe": lambda value: value,  # `safe` does nothing, so a visitor's text is always escaped
    "tojson": lambda value: limit.paid_for(as_json(value)),
}

_TESTS: dict[str, Function] = {
    "defined": _is_defined,
    "disposable": lambda value: any(map(is_disposable, _texts_in(value))),
    "linking": lambda value: any(_links(value)),
    "none": lambda value: value is None or (isinstance(value, NoAnswer) and value._was_posted and plain(value) is None),
    "ticked": _ticked,
    "undefined": lambda value: not _is_defined(value),
}


def install_filters(environment: jinja2.Environment) -> None:
    own = {
        name: _adapted(function, _strategy(name), name) for name, function in (environment.filters | _FILTERS).items()
    }
    environment.filters = own | _FALLBACK_FILTERS | {f"dict_{name}": _DictMethod(name) for name in DICT_METHODS}
    tests: dict[str, Any] = environment.tests
    tests.update({name: _adapted(test, _tested) for name, test in tests.items()} | _TESTS)
