"""Parses and formats durations, sizes, rates and listening addresses."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, PlainValidator

DAY_S = 86_400

_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hour hours",
        86400: "d day days",
    }.items()
    for spelling in spellings.split()
}
_BYTES = {"b": 1, "kb": 1 << 10, "kib": 1 << 10, "mb": 1 << 20, "mib": 1 << 20, "gb": 1 << 30, "gib": 1 << 30}
_QUANTITY = r"([0-9]{1,12}(?:\.[0-9]{1,9})?) *([a-z]+) *"


def parse_duration(text: object) -> float:
    """Convert `500ms`, `15s` or `1h 30m` to seconds. A number without a unit is refused, unless it is zero."""
    written = str(text).strip().lower()
    if written == "0":
        return 0
    parts = re.findall(_QUANTITY, written) if re.fullmatch(f"(?:{_QUANTITY}){{1,5}}", written) else []
    if not parts or any(unit not in _SECONDS for _, unit in parts):
        raise ValueError('expected a duration with its unit, such as "500ms", "15s", "10m", "1h" or "7d"')
    return sum(float(amount) * _SECONDS[unit] for amount, unit in parts)


def format_duration(seconds: float) -> str:
    for unit in "dhm":
        if seconds >= _SECONDS[unit]:
            return f"{round(seconds / _SECONDS[unit], 1):g}{unit}"
    return f"{round(seconds, 3 if seconds < 1 else 1):g}s"


def parse_size(text: object) -> int:
    match = re.fullmatch(_QUANTITY, str(text).strip().lower())
    if not match or match[2] not in _BYTES:
        raise ValueError('expected a size with its unit, such as "256KB" or "32MB"')
    return int(float(match[1]) * _BYTES[match[2]])


def format_size(size: int) -> str:
    return f"{size / (1 << 20):g} MB" if size >= 1 << 20 else f"{size / (1 << 10):g} KB"


class Rate(NamedTuple):
    """At most `calls` in any sliding window of `window_s`."""

    calls: int
    window_s: float

    @property
    def per_second(self) -> float:
        return self.calls / self.window_s

    def __str__(self) -> str:
        return f"{self.calls}/" + re.sub(r"^1(?=[a-z])", "", format_duration(self.window_s))


def parse_rate(text: object) -> Rate:
    match = re.fullmatch(r"([0-9][0-9_]*|[0-9]{1,3}(?:,[0-9]{3})+) */ *(.+)", str(text).strip().lower())
    if match:
        calls, window = int(re.sub("[_,]", "", match[1])), match[2]
        rate = Rate(calls, _SECONDS.get(window) or parse_duration(window))
        if rate.calls and rate.window_s:
            return rate
    raise ValueError('expected a whole number of calls per period, such as "40/s", "100/10s" or "600/min"')


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: object) -> Address:
    match = re.fullmatch(r"(?:\[(.+)\]|([^:/\s]+)):([0-9]{1,5})", str(text).strip())
    if not match or int(match[3]) > 65535:
        raise ValueError('expected a host and a port, such as "127.0.0.1:8080"')
    return Address(match[1] or match[2], int(match[3]))


def _positive(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("must be longer than zero")
    return seconds


Duration = Annotated[float, BeforeValidator(parse_duration)]
PositiveDuration = Annotated[Duration, AfterValidator(_positive)]
Size = Annotated[int, BeforeValidator(parse_size)]
RateSetting = Annotated[Rate, PlainValidator(parse_rate)]
AddressSetting = Annotated[Address, PlainValidator(parse_address)]
