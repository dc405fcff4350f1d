"""The limit on how much one rendering may build, so that no submission can exhaust the daemon's memory or CPU.

Each rendering has a budget, measured in characters. Every operation pays for its result. An operation whose
result can be far larger than its arguments, such as `'*' * n` or `center(n)`, is checked before it runs.
"""

import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

BASE_BUDGET = 4_000_000
BUDGET_PER_INPUT_BYTE = 16
ITEM_COST = 8  # the budget used by each item of a list or dict
STEP_COST = 32  # the budget used by each loop iteration, filter or call

_LARGEST_NUMBER_BITS = 14_000  # about 4,300 digits, the most that Python converts to text
_PERCENT_FIELD = re.compile(r"%(?:\([^%]*\))?[-+ #0]*(\*|\d*)(?:\.(\*|\d*))?")


class LimitExceeded(Exception):
    pass


class Budget:
    """The characters that one rendering may still build."""

    __slots__ = ("_input_size", "left")

    def __init__(self, input_size: Callable[[], int]) -> None:
        self.left = BASE_BUDGET
        self._input_size: Callable[[], int] | None = input_size

    def require(self, size: int) -> None:
        """Raise `LimitExceeded` unless `size` characters of the budget are left.

        The budget grows with the size of the input, but the input is measured only if the base budget runs out.
        """
        if size > self.left and self._input_size:
            self.left += BUDGET_PER_INPUT_BYTE * self._input_size()
            self._input_size = None
        if size > self.left:
            raise LimitExceeded


# The budget of the rendering in progress. It is unset while a template is compiled, so an operation that uses the
# budget then raises, which stops Jinja from precomputing that operation.
current_budget: ContextVar[Budget] = ContextVar("current_budget")


def spend(size: int) -> None:
    budget = current_budget.get()
    if size > budget.left:
        budget.require(size)
    budget.left -= size


def paid_for(value: T) -> T:
    """Deduct the size of a newly built value from the rendering budget, and return the value."""
    spend(STEP_COST + (len(value) if isinstance(value, str) else size_of(value)))
    return value


def spend_on_reading(value: object) -> None:
    """Deduct one pass over a string or a list from the rendering budget, so that a search in a loop is limited too."""
    if isinstance(value, str | list | tuple | range):
        spend(len(value))


def size_of(value: object) -> int:
    """Roughly the length of the value as text. An item that a list holds several times counts each time."""
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, list | tuple):
        return ITEM_COST * len(value) + sum(map(size_of, value))
    if isinstance(value, dict):
        return size_of(list(value.items()))
    if isinstance(value, range):
        return ITEM_COST * len(value)
    return value.bit_length() // 3 if isinstance(value, int) else 0


def check_operator(symbol: str, left: Any, right: Any) -> None:
    """Raise `LimitExceeded` if the result of `*`, `**` or `%` would be too large."""
    if isinstance(left, int) and isinstance(right, int):
        if symbol == "**" and abs(left) > 1:
            _require_printable(left.bit_length() * right)
        elif symbol == "*":
            _require_printable(left.bit_length() + right.bit_length())
    elif symbol == "*":
        current_budget.get().require(size_of(left) * _count(right) + size_of(right) * _count(left))
    elif symbol == "%" and isinstance(left, str | bytes):
        current_budget.get().require(_percent_size(left, *right if isinstance(right, tuple) else [right]))


def check_call(estimate: Callable[..., int], *arguments: Any, **options: Any) -> None:
    """Raise `LimitExceeded` if the estimated size of a call's result is too large."""
    current_budget.get().require(estimate(*arguments, **options))


def check_format_spec(spec: str) -> None:
    """Raise `LimitExceeded` if the width and precision in one `str.format` field exceed the rendering budget."""
    current_budget.get().require(sum(map(int, re.findall(r"\d+", spec))))


def _require_printable(bits: int) -> None:
    if bits > _LARGEST_NUMBER_BITS:
        raise LimitExceeded


def _count(value: object) -> int:
    return max(value, 0) if isinstance(value, int) else 0


def _percent_size(text: Any, /, *values: Any, **named: Any) -> int:
    fields = _PERCENT_FIELD.findall(str(text))
    widths = [width for field in fields for width in field if width]
    given_width = max((abs(each) for each in values if isinstance(each, int)), default=0)
    largest_value = max(map(size_of, (*values, named)))
    return len(fields) * largest_value + sum(given_width if width == "*" else int(width) for width in widths)


def _padded_size(text: Any, width: Any = 80, *_: Any) -> int:
    return _count(width)


def _replaced_size(text: Any, old: Any, new: Any, count: Any = None) -> int:
    if isinstance(text, str):
        old, new = str(old), str(new)
    matches: int = text.count(old)
    return len(new) * (min(matches, count) if isinstance(count, int) and count >= 0 else matches)


def _indented_size(text: str, width: Any = 4, *_: Any, **__: Any) -> int:
    return (len(text.splitlines()) + 1) * (len(width) if isinstance(width, str) else _count(width))


def _wrapped_size(
    text: str, width: Any = 79, break_long_words: Any = True, wrapstring: Any = "", *_: Any, **__: Any
) -> int:
    most_lines = len(text.splitlines()) + 2 * len(text) // max(_count(width), 1)
    return most_lines * size_of(wrapstring)


def _rounded_size(number: Any, precision: Any = 0, *_: Any, **__: Any) -> int:
    check_operator("**", 10, abs(precision))
    return 0


# Size estimates for the filters and methods that can enlarge their input by any factor.
# Each takes the same arguments as the filter or method, starting with the value that it is applied to.
FILTER_SIZES: Mapping[str, Callable[..., int]] = {
    "batch": lambda _, linecount, fill_with=None: _count(linecount) * size_of([fill_with]) * (fill_with is not None),
    "center": _padded_size,
    "format": _percent_size,
    "indent": _indented_size,
    "join": lambda items, d="", attribute=None: len(items) * size_of(d),
    "replace": _replaced_size,
    "round": _rounded_size,
    "slice": lambda _, slices, fill_with=None: _count(slices) * (STEP_COST + size_of(fill_with)),
    "urlize": lambda text, *arguments, **options: len(text.split()) * size_of([arguments, options]),
    "wordwrap": _wrapped_size,
}
METHOD_SIZES: Mapping[str, Callable[..., int]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), _padded_size),
    "expandtabs": lambda text, tabsize=8: len(text) * _count(tabsize),
    "join": lambda separator, items: len(separator) * len(items),
    "replace": _replaced_size,
    "to_bytes": lambda _, length=1, *arguments, **options: _count(length),
    "translate": lambda text, table: len(text) * size_of(table),
}
