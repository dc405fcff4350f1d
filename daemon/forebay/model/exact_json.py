"""Lossless JSON: `1.10` and 30-digit ids keep all their digits, and a repeated member name keeps all its values."""

import json
from collections.abc import Iterable
from typing import Any, NoReturn, Self

import orjson


class Number(float):
    """A number that remembers how it was written."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __repr__(self) -> str:
        return self.text


def gather(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Make a mapping in which a repeated name holds the list of its values."""
    groups: dict[str, list[Any]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in groups.items()}


def loads(text: bytes | str) -> Any:
    return json.loads(text, **_HOOKS)


def load_at(text: str, start: int) -> tuple[Any, int]:
    """Parse the value that begins at `start`. Returns the value and the index where it ends."""
    return _DECODER.raw_decode(text, start)


def dumps(value: Any, *, sort_keys: bool = False) -> bytes:
    return orjson.dumps(value, default=as_written, option=orjson.OPT_SORT_KEYS if sort_keys else None)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    return mapping if len(mapping) == len(pairs) else gather(pairs)


def _integer(text: str) -> int | Number:
    fits_64_bits = len(text) < 19
    return int(text) if fits_64_bits and text != "-0" else Number(text)


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a JSON value")


def as_written(value: object) -> orjson.Fragment:
    if isinstance(value, Number):
        return orjson.Fragment(value.text)
    raise TypeError


_HOOKS: dict[str, Any] = {
    "object_pairs_hook": _object,
    "parse_int": _integer,
    "parse_float": Number,
    "parse_constant": _not_json,
}
_DECODER = json.JSONDecoder(**_HOOKS)
