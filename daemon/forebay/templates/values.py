"""The types that hold posted values in a template.

A missing or blank field gives `NoAnswer` through any operation, and a single value also acts as a one-item list.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import jinja2

from forebay.model import answers, exact_json
from forebay.model.answers import as_text
from forebay.model.spelling import ByAnySpelling

Function = Callable[..., Any]


def _comparing(compare: Callable[[Any, Any], Any]) -> Function:
    return lambda self, other: compare(0, other) if self._blank == 0 else self


class NoAnswer(jinja2.ChainableUndefined):
    """A missing or blank field, or any value that was computed from such a field."""

    __slots__ = ("_blank", "_was_posted")

    def __init__(self, *arguments: Any, blank: Any = None, was_posted: bool = False, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._blank = blank  # the value that represents this answer in JSON, where it cannot be omitted
        self._was_posted = was_posted

    def _propagate(self, *_: Any, **__: Any) -> "NoAnswer":
        if self._undefined_exception is not jinja2.UndefinedError:
            self._fail_with_undefined_error()  # the sandbox blocked access to an attribute, so raise that error
        return NoAnswer()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("jinja_pass_arg", "unsafe_callable", "alters_data"):
            raise AttributeError(name)
        return self._propagate()

    def __add__(self, other: Any) -> Any:
        return other if isinstance(other, str | list) else NoAnswer()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NoAnswer) or other in ("", self._blank, [])

    def __hash__(self) -> int:
        return hash("")

    def __str__(self) -> str:
        return "0" if self._blank == 0 else ""

    __radd__ = __add__
    __call__ = __getitem__ = __neg__ = __pos__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _propagate  # type: ignore[assignment]
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = _propagate  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = map(_comparing, (operator.lt, operator.le, operator.gt, operator.ge))


class Unreadable(NoAnswer):
    """An answer that the filter named `reader` could not parse as a number or a date."""

    __slots__ = ("has_default", "is_ambiguous", "reader", "text")

    def __init__(self, text: str, reader: str, *, is_ambiguous: bool = False) -> None:
        super().__init__()
        self.text, self.reader, self.is_ambiguous = text, reader, is_ambiguous
        self.has_default = False  # set once the template has replaced this value with a default
        current_readings.get().unreadable.append(self)


class Readings:
    """Collects the values that one rendering could not parse, so that the caller can report them."""

    __slots__ = ("is_condition", "unreadable")

    def __init__(self, *, is_condition: bool) -> None:
        self.is_condition = is_condition
        self.unreadable: list[Unreadable] = []


current_readings: ContextVar[Readings] = ContextVar("current_readings")


class One(str):
    """The answer of a field that has exactly one. It acts as a one-item list: `[0]` gives the whole string."""

    __slots__ = ()


class Several(list[Any]):
    """The list of a multi-value field's answers. A list with a single answer also compares equal to that answer."""

    posted: list[Any] | None = None  # the original JSON list, if it held anything other than strings

    def __eq__(self, other: object) -> bool:
        return list(self) in (other, [other])

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __str__(self) -> str:
        return as_text(plain(list(self)))


class _Fields(dict[str, Any]):
    posted: dict[str, Any]


class Answers(_Fields, ByAnySpelling):
    """The variable `data`."""

    def __init__(self, posted: ByAnySpelling) -> None:
        super().__init__({name: interpreted(value) for name, value in posted.items()})
        self.posted = posted

    def __missing__(self, name: str) -> Any:
        return interpreted(self.posted[name])


def interpreted(posted: Any) -> Any:
    """Convert a posted value to the types that templates use."""
    if isinstance(posted, dict):
        fields = _Fields({name: interpreted(value) for name, value in posted.items()})
        fields.posted = posted
        return fields
    given = answers.answer(posted)
    if given is None:
        return NoAnswer(blank=posted if posted is None or posted == [] else "", was_posted=True)
    is_json = isinstance(posted, list) and not all(isinstance(each, str) for each in posted)
    if is_json or isinstance(given, list):
        several = Several(each if isinstance(each, str) else interpreted(each) for each in answers.answers(posted))
        several.posted = posted if is_json else None
        return several
    return One(given) if isinstance(given, str) else given


def plain(value: Any) -> Any:
    """Convert an expression's result to JSON data. Posted objects and JSON lists are returned as they were posted."""
    match value:
        case str():
            return value
        case NoAnswer():
            return value._blank
        case _Fields() | Several() if value.posted is not None:
            return value.posted
        case dict():
            return {name: plain(each) for name, each in value.items()}
        case Iterable():
            return [plain(each) for each in value]
        case _:
            return value


def text_of(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, NoAnswer):
        return str(value)
    return as_text(plain(list(value) if isinstance(value, Several) else value))


def as_json(value: Any) -> str:
    return exact_json.dumps(plain(value)).decode()


def listed(value: Any) -> list[Any]:
    """An expression's result as a list, without the items that are `NoAnswer`."""
    each_one = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [each for each in each_one if not isinstance(each, NoAnswer)]


def for_each(value: Any, function: Function) -> Any:
    """Apply the function to a single value, or to each item of a list."""
    if not isinstance(value, list | Iterator):
        return function(value)
    results = [function(each) for each in value]
    if len(results) == 1 and isinstance(results[0], NoAnswer):
        return results[0]
    return Several(each for result in results for each in listed(result)) or NoAnswer()


def no_answer_on_missing_argument(work: Callable[[], Any], arguments: Iterable[Any]) -> Any:
    """Run `work`. If it fails and an argument is `NoAnswer`, as in `'%.2f' % data.price`, return `NoAnswer`."""
    try:
        return work()
    except (jinja2.UndefinedError, TypeError, ValueError):
        if any(isinstance(each, NoAnswer) for each in arguments):
            return NoAnswer()
        raise
