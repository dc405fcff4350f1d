"""Answers as a template sees them: no answer stays no answer, and a lone value is also a list of one."""

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jinja2

from forebay.model import answers, exact_json
from forebay.model.answers import as_text

Function = Callable[..., Any]


def _comparing(compare: Callable[[Any, Any], Any]) -> Function:
    return lambda self, other: compare(0, other) if self._blank == 0 else self


class NoAnswer(jinja2.ChainableUndefined):
    """A field that is missing or blank, or anything that was worked out from one."""

    __slots__ = ("_blank", "_was_posted")

    def __init__(self, *arguments: Any, blank: Any = None, was_posted: bool = False, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._blank = blank  # what is written where something must be
        self._was_posted = was_posted

    def _stays(self, *_: Any, **__: Any) -> "NoAnswer":
        if self._undefined_exception is not jinja2.UndefinedError:
            self._fail_with_undefined_error()  # the sandbox has refused an attribute
        return NoAnswer()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("jinja_pass_arg", "unsafe_callable", "alters_data"):
            raise AttributeError(name)
        return self._stays()

    def __add__(self, other: Any) -> Any:
        return other if isinstance(other, str | list) else NoAnswer()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NoAnswer) or other in ("", self._blank, [])

    def __hash__(self) -> int:
        return hash("")

    def __str__(self) -> str:
        return "0" if self._blank == 0 else ""

    __radd__ = __add__
    __call__ = __getitem__ = __neg__ = __pos__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _stays  # type: ignore[assignment]
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = _stays  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = map(_comparing, (operator.lt, operator.le, operator.gt, operator.ge))


class Unreadable(NoAnswer):
    """An answer that is not the number or date that was asked for."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text


class One(str):
    """A field's only answer. Its item 0 is itself, not its first letter."""

    __slots__ = ()


class Several(list[Any]):
    """A field's answers. If there is only one, it equals that one."""

    posted: list[Any] | None = None  # set if it is more than text, as only JSON can be

    def __eq__(self, other: object) -> bool:
        return list(self) in (other, [other])

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __str__(self) -> str:
        return as_text(plain(list(self)))


class _Fields(dict[str, Any]):
    posted: dict[str, Any]


def interpreted(posted: Any) -> Any:
    """A posted value as templates see it."""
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
    """What an expression gave, as ordinary data for JSON. Objects, and lists of more than text, are as posted."""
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
    if isinstance(value, NoAnswer):
        return str(value)
    return as_text(plain(list(value) if isinstance(value, Several) else value))


def as_json(value: Any) -> str:
    return exact_json.dumps(plain(value)).decode()


def listed(value: Any) -> list[Any]:
    """Each answer in what an expression gave."""
    each_one = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [each for each in each_one if not isinstance(each, NoAnswer)]


def for_each(value: Any, function: Function) -> Any:
    """The function's result for a lone value, or the list of its results for several."""
    if not isinstance(value, list | Iterator):
        return function(value)
    results = [function(each) for each in value]
    if len(results) == 1 and isinstance(results[0], NoAnswer):
        return results[0]
    return Several(each for result in results for each in listed(result)) or NoAnswer()


def unless_it_lacks_one(work: Callable[[], Any], arguments: Iterable[Any]) -> Any:
    """What fails for want of an answer, as `'%.2f' % data.price` would, is no answer."""
    try:
        return work()
    except (jinja2.UndefinedError, TypeError, ValueError):
        if any(isinstance(each, NoAnswer) for each in arguments):
            return NoAnswer()
        raise
