"""Converts a task's arguments to a job's data and back. The data has one member for each argument, by name."""

import inspect
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Any

from forebay.worker.typed import Codec


class Signature:
    """Raises `TypeError` for arguments or annotations that do not fit, as a function call does."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._name = name
        self._signature = inspect.signature(function)
        self._rest: str | None = None  # the name of `**kwargs`, whose arguments are members of the data like any other
        self._codecs: dict[str, Codec] = {}
        try:
            annotations = typing.get_type_hints(function, include_extras=True)
        except NameError as error:
            raise TypeError(f"{name}(): its annotations must be available at run time, but {error}") from None
        try:
            self.result = Codec(annotations.get("return", Any))
            for each in self._signature.parameters.values():
                annotation = annotations.get(each.name, Any)
                is_variadic = each.kind is each.VAR_POSITIONAL
                self._codecs[each.name] = Codec(tuple[annotation, ...] if is_variadic else annotation)  # type: ignore[valid-type]
                if each.kind is each.VAR_KEYWORD:
                    self._rest = each.name
        except ValueError as error:
            raise TypeError(f"{name}(): {error}") from error

    def dump(self, args: tuple[Any, ...], kwargs: Mapping[str, Any], *, always: Collection[str] = ()) -> dict[str, Any]:
        """An omitted argument is left to the worker's default, unless it is named in `always`."""
        try:
            values = dict(self._signature.bind(*args, **kwargs).arguments)
        except TypeError as error:
            raise TypeError(f"{self._name}(): {error}") from None
        rest = values.pop(self._rest, {}) if self._rest else {}
        if clash := rest.keys() & self._named():
            raise TypeError(f"{self._name}(): the keyword {min(clash)!r} is also the name of a positional parameter")
        for name in self._named().intersection(always) - values.keys():
            values[name] = self._signature.parameters[name].default
        return {
            name: self._convert(name, lambda codec, v: codec.dump(v, exact=True), value)
            for name, value in (values | rest).items()
        }

    def load(self, data: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The positional and keyword arguments in a job's data. Text is converted, as for a row of a spreadsheet."""
        values = {name: self._convert(name, Codec.load, each) for name, each in data.items()}
        args = []
        for each in self._signature.parameters.values():
            if each.kind is each.VAR_POSITIONAL:
                args += values.pop(each.name, ())
            elif each.kind is not each.VAR_KEYWORD and each.name not in values and each.default is each.empty:
                raise TypeError(f"{self._name}(): missing a required argument: {each.name!r}")
            elif each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
                args.append(values.pop(each.name, each.default))
        return args, values

    def _named(self) -> set[str]:
        return self._codecs.keys() - {self._rest}

    def _convert(self, name: str, convert: Callable[[Codec, Any], Any], value: Any) -> Any:
        if not (codec := self._codecs.get(name) or self._codecs.get(self._rest or "")):
            raise TypeError(f"{self._name}(): got an unexpected argument {name!r}")
        try:
            return convert(codec, value)
        except ValueError as error:
            raise TypeError(f"{self._name}(): argument {name!r}: {error}") from None
