"""Describes a setting's type and default as they are written in the configuration file."""

import json
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from zoneinfo import ZoneInfo

from pydantic import IPvAnyNetwork, JsonValue, SecretStr
from pydantic.fields import FieldInfo

from forebay.config.section import Section, web_url
from forebay.config.units import format_duration, format_size, parse_address, parse_duration, parse_rate, parse_size
from scripts.reference.markdown import alternatives

_BY_PARSER: dict[object, str] = {
    parse_duration: "duration",
    parse_size: "size",
    parse_rate: "rate",
    parse_address: "host:port",
    web_url: "URL",
}
_BY_CLASS: dict[object, str] = {
    str: "text",
    bool: "boolean",
    int: "integer",
    float: "number",
    SecretStr: "secret",
    Path: "file",
    ZoneInfo: "time zone",
    IPvAnyNetwork: "network",
}


def type_of(field: FieldInfo) -> str:
    return _type_name(field.rebuild_annotation())


def _type_name(annotation: Any) -> str:
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        inner, *markers = members
        parsers = [each.func for each in markers if getattr(each, "func", None) in _BY_PARSER]
        return _BY_PARSER[parsers[0]] if parsers else _type_name(inner) + _range(annotation)
    if origin in (Union, UnionType):
        return alternatives([_type_name(each) for each in members if each is not NoneType])
    if origin is Literal:
        return alternatives([f'`"{each}"`' for each in members])
    if origin in (tuple, list):
        return "list" if members[0] is Any else f"list ({_type_name(members[0])})"
    if origin is dict:
        return "table" if members[1] in (Any, JsonValue) else f"table ({_type_name(members[1])})"
    return "table" if issubclass(annotation, Section) else _BY_CLASS.get(annotation, "text")


def _range(annotation: Any) -> str:
    markers = FieldInfo.from_annotation(annotation).metadata
    low, high = (next((getattr(each, end) for each in markers if hasattr(each, end)), None) for end in ("ge", "le"))
    return "" if low is None or high is None else f" from {low:,} to {high:,}"


def default_of(field: FieldInfo) -> str:
    """The default in TOML. The result is empty if the setting is unset or empty by default."""
    default = field.default
    if field.default_factory or isinstance(default, Section) or default in (None, (), "", SecretStr("")):
        return ""
    match type_of(field):
        case "duration":
            default = format_duration(default)
        case "size":
            default = format_size(default).replace(" ", "")
    return _as_toml(default)


def _as_toml(value: object) -> str:
    if type(value) is tuple:
        return f"[{', '.join(map(_as_toml, value))}]"
    return json.dumps(value if isinstance(value, bool | int | float) else str(value), ensure_ascii=False)
