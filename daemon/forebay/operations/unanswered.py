"""Finds the fields that a destination reads, but that have no value in any of a set of submissions."""

from collections.abc import Iterable, Mapping
from typing import Any

from forebay.config.settings import Config
from forebay.model.answers import answer
from forebay.model.spelling import ByAnySpelling, Names, nearest_name
from forebay.operations.formatting import count

_MOST_NAMES = 2000  # visitors choose the names, so there may be any number of them


class Unanswered:
    def __init__(self, config: Config, destinations: Iterable[str]) -> None:
        self._settings: dict[str, list[str]] = {}  # field that has had no value so far -> the settings that read it
        for name in destinations:
            for setting, field in config.destinations[name].fields_read:
                self._settings.setdefault(field, []).append(f"destinations.{name}.{setting}")
        self._read = Names(self._settings)
        self._posted: set[str] = set()
        self._examined = 0

    def __bool__(self) -> bool:
        return bool(self._settings)

    def examine(self, data: Mapping[str, Any]) -> None:
        self._examined += 1
        if self._settings:
            fields = ByAnySpelling(data)
            self._settings = {name: each for name, each in self._settings.items() if answer(fields.get(name)) is None}
            if len(self._posted) < _MOST_NAMES:
                self._posted.update(data)

    def report(self) -> list[dict[str, Any]]:
        unread = [name for name in self._posted if not self._read.knows(name)]
        return [
            {"field": field, "read_by": settings, "examined": self._examined, "nearest": nearest_name(field, unread)}
            for field, settings in self._settings.items()
            if self._examined
        ]


def describe_unanswered(entry: Mapping[str, Any], noun: str = "submission") -> str:
    hint = f' Did you mean "{entry["nearest"]}"?' if entry["nearest"] else ""
    examined = count(entry["examined"], noun, f"{noun}s")
    return f'"{entry["field"]}" never had a value in {examined}, but is read by {", ".join(entry["read_by"])}.{hint}'
