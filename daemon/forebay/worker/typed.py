"""Carries typed values through JSON, with pydantic. Import this module on first use, because pydantic is slow to load.

Arguments and results are read by their annotations, so their JSON is plain, and templates can use it. A step is often
a lambda, which has no annotation, so a step's result is stored with a *tag* that names each value's class. Only
workers write steps. Arguments, which any submitter can write, never choose a class.
"""

import dataclasses
import importlib
import json
import math
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache, reduce
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from forebay.worker.values import TAG

# JSON has no NaN or infinity, and many parsers stop at 64 bits. Such numbers are tagged in arguments and results too.
_FLOAT, _INT = "builtins:float", "builtins:int"
_MAPPINGS = (dict, OrderedDict, Counter)
_COLLECTIONS = (tuple, set, frozenset, deque)
_CONFIG = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="constants", ser_json_bytes="base64", val_json_bytes="base64")


class Codec:
    """Converts the values of one annotation to JSON and back. Its methods raise `ValueError` for an unfit value."""

    def __init__(self, annotation: Any) -> None:
        try:
            # The tuple lets the config apply: pydantic refuses a config if the outermost type is a dataclass or model.
            self._adapter = TypeAdapter(tuple[annotation], config=_CONFIG)
        except (TypeError, NameError, RuntimeError) as error:  # the base classes of pydantic's errors differ by version
            raise ValueError(f"pydantic cannot store {_name_of(annotation)}") from error

    def dump(self, value: object, *, exact: bool = False) -> Any:
        """With `exact`, refuse a value that needs conversion, or that `load` would not give back unchanged."""
        try:
            checked = self._adapter.validate_python((value,), strict=exact or None)
        except ValidationError as error:
            raise ValueError(_describe(error)) from None
        readable = []
        for by_alias in (True, False):  # a model may read its fields by their aliases, or by their names
            with suppress(ValueError, TypeError, RecursionError):
                [dumped] = self._adapter.dump_python(
                    checked, mode="json", by_alias=by_alias, round_trip=True, warnings=False
                )
                data = _tag_numbers(dumped)
                if _is_same(checked[0], self.load(data)):
                    return data
                readable.append(data)
        if not readable:
            raise ValueError(f"this {type(value).__name__} cannot be written as JSON and read again")
        if exact:
            raise ValueError(f"this {type(value).__name__} would not arrive unchanged; annotate its exact type")
        return readable[0]

    def load(self, data: Any) -> Any:
        try:
            return self._adapter.validate_json(json.dumps([_untag_numbers(data)]))[0]
        except ValidationError as error:
            raise ValueError(_describe(error)) from None


def dump_tagged(value: Any) -> Any:
    """The JSON for a step's result, from which `load_tagged` restores the result's types."""
    kind: Any = type(value)
    if value is None or kind in (str, int, bool, float):
        return _tag_numbers(value)
    if kind is list:
        return [dump_tagged(each) for each in value]
    if kind is dict and TAG not in value and all(type(name) is str for name in value):
        return {name: dump_tagged(each) for name, each in value.items()}
    if dataclasses.is_dataclass(kind):
        names = [*(field.name for field in dataclasses.fields(kind)), *getattr(value, "__dict__", ())]
        parts: Any = {name: getattr(value, name) for name in names if not name.startswith("__")}
    elif isinstance(value, BaseModel):
        # A class such as `Page[Order]` may not exist yet in the process that replays the step, but `Page` does.
        kind, parts = (
            kind.__pydantic_generic_metadata__["origin"] or kind,
            [sorted(value.model_fields_set), dict(value)],
        )
    elif kind in _MAPPINGS:
        parts = [list(pair) for pair in value.items()]
    elif kind in _COLLECTIONS or (isinstance(value, tuple) and hasattr(kind, "_make")):
        parts = list(value)
    elif isinstance(value, dict | list):  # a subclass, such as an SDK's response, is stored as its content
        return dump_tagged(dict(value) if isinstance(value, dict) else list(value))
    else:
        for base in kind.__mro__[:-1]:  # pydantic knows `datetime`, but not a library's subclass of it
            with suppress(ValueError):
                return {TAG: _path_of(base), "json": _codec_of_class(base).dump(value, exact=True)}
        raise ValueError(f"a {kind.__name__} is not JSON")
    return {TAG: _path_of(kind), "value": dump_tagged(parts)}


def load_tagged(data: Any) -> Any:
    return _load(data, cache(_find_class))


def _load(data: Any, find_class: Callable[[str], Any]) -> Any:
    if isinstance(data, list):
        return [_load(each, find_class) for each in data]
    if not isinstance(data, dict):
        return data
    if TAG not in data:
        return {name: _load(each, find_class) for name, each in data.items()}
    kind = find_class(data[TAG])
    if "json" in data:
        return _codec_of_class(kind).load(data["json"])
    parts = _load(data["value"], find_class)
    if issubclass(kind, BaseModel):
        return kind.model_construct(_fields_set=set(parts[0]), **parts[1])
    if hasattr(kind, "__dataclass_fields__"):
        restored = object.__new__(kind)  # as in pickle, `__init__` does not run again
        for name, each in parts.items():
            object.__setattr__(restored, name, each)
        return restored
    return kind(dict(parts)) if kind in _MAPPINGS else getattr(kind, "_make", kind)(parts)


_codec_of_class = lru_cache(maxsize=256)(Codec)


def _path_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _find_class(path: str) -> Any:
    module, _, name = path.partition(":")
    with suppress(ImportError, AttributeError):
        if isinstance(found := reduce(getattr, name.split("."), importlib.import_module(module)), type):
            return found
    # A class that was defined inside a function is no attribute of its module.
    if found_all := [each for each in _subclasses(object) if _path_of(each) == path]:
        return found_all[-1]
    raise ValueError(f"the class {path} no longer exists")


def _subclasses(parent: type) -> Iterator[type]:
    children: list[type] = type.__subclasses__(parent)
    for child in children:
        yield child
        yield from _subclasses(child)


def _tag_numbers(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _tag_numbers(each) for name, each in data.items()}
    if isinstance(data, list):
        return [_tag_numbers(each) for each in data]
    if isinstance(data, int) and data.bit_length() > 63:
        return {TAG: _INT, "value": str(data)}
    return {TAG: _FLOAT, "value": str(data)} if isinstance(data, float) and not math.isfinite(data) else data


def _untag_numbers(data: Any) -> Any:
    if isinstance(data, list):
        return [_untag_numbers(each) for each in data]
    if not isinstance(data, dict):
        return data
    if data.get(TAG) == _FLOAT and data.get("value") in ("nan", "inf", "-inf"):
        return float(data["value"])
    if data.get(TAG) == _INT and isinstance(data.get("value"), str):
        return int(data["value"])
    return {name: _untag_numbers(each) for name, each in data.items()}


def _is_same(sent: Any, received: Any) -> bool:
    """Equality, except that NaN equals NaN, a tuple equals a list, and objects are compared by their fields."""
    if sent == received:
        return True
    if isinstance(sent, list | tuple) and isinstance(received, list | tuple):
        return len(sent) == len(received) and all(map(_is_same, sent, received))
    if isinstance(sent, Mapping) and isinstance(received, Mapping):
        return sent.keys() == received.keys() and all(_is_same(sent[name], received[name]) for name in sent)
    if isinstance(sent, datetime) and isinstance(received, datetime):
        return sent.isoformat() == received.isoformat()  # in the hour that clocks repeat, `==` is false across zones
    if sent != sent and received != received:
        return True
    if type(sent) is not type(received):
        return False
    if isinstance(sent, BaseModel):
        names = list(type(sent).model_fields)
    elif dataclasses.is_dataclass(sent):
        names = [field.name for field in dataclasses.fields(sent)]
    else:
        return sent.__eq__(received) is NotImplemented  # the class defines no equality
    return all(_is_same(getattr(sent, name), getattr(received, name)) for name in names)


def _describe(error: ValidationError) -> str:
    """pydantic's first complaint, without the value."""
    first = error.errors(include_input=False, include_url=False)[0]
    place = ".".join(map(str, first["loc"][1:]))
    return f"{first['msg']} (at {place})" if place else first["msg"]


def _name_of(annotation: Any) -> str:
    return f"a {annotation.__qualname__}" if isinstance(annotation, type) else str(annotation)
