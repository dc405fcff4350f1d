"""The settings that a task declares for its job. The daemon checks their values, as it does those of `[jobs.NAME]`."""

import difflib
import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict

Duration = str | float | timedelta  # text such as "15m", or seconds

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}")
# Settings that take a template, for which the name of an argument is short.
_KEYED = ("partition_by", "order_by")


class Settings(TypedDict, total=False):
    rate: str | Sequence[str]
    concurrency: int
    timeout: Duration
    visibility: Duration
    idempotent: bool
    when_unclear: Literal["hold", "resend"]
    max_attempts: int
    backoff: Duration
    max_backoff: Duration
    max_age: Duration
    target: Duration
    delay: Duration
    hours: str
    when: str
    order_by: str
    partition_by: str
    partition_rate: str
    partition_concurrency: int


def declaration(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON object that declares a job."""
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot name a job: use up to 63 letters, digits, _ and -, and start with a letter")
    declared = {}
    for key, value in settings.items():
        if key not in Settings.__annotations__:
            advice = "".join(
                f'; did you mean "{each}"?' for each in difflib.get_close_matches(key, Settings.__annotations__, 1)
            )
            raise TypeError(f'{name}: unknown setting "{key}"{advice}')
        declared[key] = value
        if Settings.__annotations__[key] == Duration and not isinstance(value, str):
            declared[key] = f"{value.total_seconds() if isinstance(value, timedelta) else value:.3f}s"
    for key, path in _argument_paths(settings).items():
        declared[key] = f"{{{{ data{''.join(f'[{part!r}]' for part in path)} }}}}"
    return declared


def arguments_named_in(settings: Mapping[str, Any]) -> set[str]:
    return {path[0] for path in _argument_paths(settings).values()}


def _argument_paths(settings: Mapping[str, Any]) -> dict[str, list[str]]:
    """The settings that name an argument, as in "tenant", or a field of an argument, as in "order.customer"."""
    return {key: settings[key].split(".") for key in _KEYED if key in settings and "{" not in settings[key]}
