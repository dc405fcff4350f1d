"""Jinja's sandbox, in which attributes, items and calls follow the rules for answers."""

from functools import partial
from typing import Any

from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup, escape

from forebay.templates.filters import adapt
from forebay.templates.values import NoAnswer, One, for_each, listed, text_of, unless_it_lacks_one


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset("%")

    def __init__(self, *, autoescape: bool) -> None:
        super().__init__(undefined=NoAnswer, keep_trailing_newline=True, autoescape=autoescape)
        adapt(self)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict):
            return self.getitem(obj, attribute)
        if not isinstance(obj, str | NoAnswer) and not hasattr(obj, attribute) and hasattr("", attribute):
            return _TextMethod(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, dict):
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
        if isinstance(text := getattr(function, "__self__", None), str):
            if any(isinstance(each, Markup) for each in arguments):
                function = getattr(escape(text), function.__name__)
            if function.__name__ == "join":
                return function(map(text_of, listed(*arguments))) or NoAnswer()
            arguments = tuple("" if isinstance(each, NoAnswer) else each for each in arguments)
        return unless_it_lacks_one(partial(super().call, context, function, *arguments, **options), arguments)

    def call_binop(self, context: Context, symbol: str, left: Any, right: Any) -> Any:
        arguments = right if isinstance(right, tuple) else [right]
        return unless_it_lacks_one(partial(super().call_binop, context, symbol, left, right), arguments)


class _TextMethod:
    """A method of text, asked of a number or of several answers."""

    def __init__(self, receiver: Any, name: str) -> None:
        self.receiver, self.name = receiver, name
