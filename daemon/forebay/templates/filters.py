"""Jinja's filters and tests, adapted to answers, and a few more."""

import math
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial, wraps
from typing import Any

import jinja2
from markupsafe import Markup

from forebay.model import answers
from forebay.templates.values import (
    Function,
    NoAnswer,
    Several,
    Unreadable,
    as_json,
    for_each,
    listed,
    plain,
    text_of,
    unless_it_lacks_one,
)

# Filters that take a list, and those that take one text or number and so are applied to each answer of several.
_LIST_FILTERS = (
    *("batch", "first", "groupby", "join", "last", "list", "map", "max", "min", "random", "reject", "rejectattr"),
    *("reverse", "select", "selectattr", "slice", "sort", "sum", "unique"),
)

_TEXT_FILTERS = (
    *("capitalize", "center", "e", "escape", "forceescape", "indent", "lower", "replace", "striptags", "title"),
    *("trim", "truncate", "upper", "urlize", "wordwrap"),
)

DICT_METHODS = ("get", "items", "keys", "values")


class _DictMethod:
    """`data.items()` is the method, even if `data.items` is a field. `templates` tells the two apart."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, mapping: Any, *arguments: Any) -> Any:
        if not isinstance(mapping, dict):
            return NoAnswer()
        if self.name != "get":
            return list(getattr(mapping, self.name)())
        key, *default = arguments
        return for_each(key, lambda each: _default(mapping.get(each, NoAnswer()), *default or [NoAnswer()]))


def _adapted(function: Function, strategy: Callable[[Function, Any], Any]) -> Function:
    """A filter or test that is applied to its value as `strategy` sees fit."""
    at = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def adapted(*arguments: Any, **options: Any) -> Any:
        def on(value: Any) -> Any:
            return function(*arguments[:at], value, *arguments[at + 1 :], **options)

        return unless_it_lacks_one(partial(strategy, on, arguments[at]), arguments)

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
        return Several(result) if isinstance(result, Iterator | list) else result

    return apply


def _unless_unanswered(function: Function, value: Any) -> Any:
    return value if isinstance(value, NoAnswer) else function(value)


def _tested(test: Function, value: Any) -> Any:
    return test(value) if not isinstance(value, NoAnswer) else test(NoAnswer()) is True


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    return default_value if isinstance(value, NoAnswer) or (boolean and not value) else value


def _number(value: Any, base: int = 10) -> Any:
    """Jinja would make 0 of a text that is not a number, which is a value that nobody gave."""
    if isinstance(value, int | float):
        return value
    for parse in (lambda text: int(text, base), float):
        try:
            if math.isfinite(number := parse(text_of(value))):
                return number
        except (ValueError, OverflowError):
            continue
    return Unreadable(text_of(value))


def _converting(kind: type) -> Function:
    def convert(value: Any, default: Any = None, base: int = 10) -> Any:
        number = for_each(value, lambda each: _unless_unanswered(kind, _number(each, base)))
        number = number[0] if isinstance(number, list) and len(number) == 1 else number
        return number if default is None else _default(number, default)

    return convert


def _date(value: Any, *layouts: str) -> Any:
    def parse(each: Any) -> Any:
        text = text_of(each).strip()
        for layout in (*layouts, None):
            try:
                moment = datetime.strptime(text, layout) if layout else datetime.fromisoformat(text)  # noqa: DTZ007
            except ValueError:
                continue
            return moment.date().isoformat()
        return Unreadable(text)

    return for_each(value, parse)


def _ticked(value: Any, also: str | None = None) -> bool:
    return answers.is_ticked(plain(value), also)


def _is_in(value: Any, whole: Any) -> bool:
    if isinstance(whole, str):
        return any(text_of(each) in whole for each in listed(value))
    return value in (whole if isinstance(whole, list | tuple) else listed(whole))


def _padded(value: Any, size: int) -> list[Any]:
    """For `{% set first, last = … %}`, when there are too few."""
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

# These are called even when their value is a `NoAnswer`, and handle that themselves.
_FALLBACK_FILTERS: dict[str, Function] = {
    "d": _default,
    "default": _default,
    "each_answer": listed,
    "float": _converting(float),
    "int": _converting(int),
    "is_in": _is_in,
    "padded": _padded,
    "safe": lambda value: value,  # a visitor's text is never markup
    "tojson": as_json,
}

_TESTS: dict[str, Function] = {
    "defined": _is_defined,
    "none": lambda value: value is None or (isinstance(value, NoAnswer) and value._was_posted and plain(value) is None),
    "ticked": _ticked,
    "undefined": lambda value: not _is_defined(value),
}


def adapt(environment: jinja2.Environment) -> None:
    own = {name: _adapted(function, _strategy(name)) for name, function in (environment.filters | _FILTERS).items()}
    environment.filters = own | _FALLBACK_FILTERS | {f"dict_{name}": _DictMethod(name) for name in DICT_METHODS}
    tests: dict[str, Any] = environment.tests
    tests.update({name: _adapted(test, _tested) for name, test in tests.items()} | _TESTS)
