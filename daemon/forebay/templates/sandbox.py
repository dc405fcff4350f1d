"""Jinja's sandbox, changed so that attributes, items and calls follow the rules for answers and the rendering limit."""

from collections.abc import Callable
from functools import partial
from typing import Any

from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedEscapeFormatter, SandboxedFormatter
from markupsafe import Markup, escape

from forebay.templates import limit
from forebay.templates.filters import install_filters
from forebay.templates.masking import masked
from forebay.templates.values import NoAnswer, One, for_each, listed, no_answer_on_missing_argument, text_of


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("%", "*", "**"))

    def __init__(self, *, autoescape: bool) -> None:
        super().__init__(undefined=NoAnswer, keep_trailing_newline=True, autoescape=autoescape)
        install_filters(self)
        self.filters["masked"] = masked
        self.globals["range"] = range  # the rendering limit applies in place of Jinja's own limit on ranges
        del self.globals["lipsum"]  # it generates any amount of placeholder text

    def make_globals(self, d: Any) -> dict[str, Any]:
        """Jinja's `ChainMap` is slow to copy, and each rendering copies the globals."""
        return dict(self.globals)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict):
            return self.getitem(obj, attribute)
        if not isinstance(obj, str | NoAnswer) and not hasattr(obj, attribute) and hasattr("", attribute):
            return _TextMethod(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, dict):
            if isinstance(argument, str):
                return obj[argument] if argument in obj else NoAnswer()
            return for_each(argument, lambda key: obj[key] if key in obj else NoAnswer())
        if isinstance(obj, One | int | float) and isinstance(argument, int):
            return NoAnswer() if argument not in (0, -1) else str(obj) if isinstance(obj, str) else obj
        return NoAnswer() if isinstance(argument, NoAnswer) else super().getitem(obj, argument)

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        if isinstance(function, _TextMethod):

            def on_one(each: Any) -> Any:
                return self.call(context, self.getattr(text_of(each), function.name), *arguments, **options)

            results = for_each(function.receiver, on_one)
            return any(results) if isinstance(results, list) and set(map(type, results)) == {bool} else results
        receiver = getattr(function, "__self__", None)
        limit.spend_on_reading(receiver)
        if isinstance(receiver, str):
            if any(isinstance(each, Markup) for each in arguments):
                function = getattr(escape(receiver), function.__name__)
            if function.__name__ == "join":
                texts = list(map(text_of, listed(*arguments)))
                limit.check_call(limit.METHOD_SIZES["join"], receiver, texts)
                return limit.paid_for(function(texts)) or NoAnswer()
            arguments = tuple("" if isinstance(each, NoAnswer) else each for each in arguments)
        if isinstance(receiver, str | bytes | int) and (estimate := limit.METHOD_SIZES.get(function.__name__)):
            # Inside a loop or a block, Jinja passes its own variables as options that start with an underscore.
            given = {name: value for name, value in options.items() if not name.startswith("_")}
            limit.check_call(estimate, receiver, *arguments, **given)
        work = partial(super().call, context, function, *arguments, **options)
        return limit.paid_for(no_answer_on_missing_argument(work, arguments))

    def call_binop(self, context: Context, symbol: str, left: Any, right: Any) -> Any:
        limit.check_operator(symbol, left, right)
        arguments = right if isinstance(right, tuple) else [right]
        return limit.paid_for(no_answer_on_missing_argument(partial(self.binop_table[symbol], left, right), arguments))

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        """Replace `str.format` and `str.format_map` with versions that obey the sandbox and the rendering limit."""
        if super().wrap_str_format(value) is None:
            return None
        text = value.__self__
        formatter = _MarkupFormatter(self, escape=text.escape) if isinstance(text, Markup) else _Formatter(self)
        if value.__name__ == "format_map":
            return lambda named: type(text)(formatter.vformat(text, (), named))
        return lambda *values, **named: type(text)(formatter.vformat(text, values, named))


class _Formatter(SandboxedFormatter):
    def format_field(self, value: Any, format_spec: str) -> Any:
        limit.check_format_spec(format_spec)
        return limit.paid_for(super().format_field(value, format_spec))


class _MarkupFormatter(_Formatter, SandboxedEscapeFormatter):
    pass


class _TextMethod:
    """A string method that a template called on a number, or on the list of a field's answers."""

    def __init__(self, receiver: Any, name: str) -> None:
        self.receiver, self.name = receiver, name
