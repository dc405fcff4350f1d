"""Close's search, whose index lags behind writes, and matches words and not whole values."""

import re
import time
from collections import defaultdict, deque
from collections.abc import Iterator

import orjson

from forebay.rehearsal.vendors.base import Json


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)


class SearchIndex:
    def __init__(self) -> None:
        self._waiting: deque[tuple[float, str, bytes]] = deque()
        self._leads: dict[str, Json] = {}
        # This index only selects candidates, which are checked afterwards, so outdated words in the index do no harm.
        self._lead_ids_by_word: defaultdict[str, set[str]] = defaultdict(set)

    def record(self, lead_id: str, lead: Json | None) -> None:
        self._waiting.append((time.monotonic(), lead_id, orjson.dumps(lead)))

    def leads(self, lag: float, containing: str) -> list[Json]:
        """Return the leads as they were `lag` seconds ago, omitting leads that cannot contain the text `containing`."""
        while self._waiting and self._waiting[0][0] + lag <= time.monotonic():
            _, lead_id, snapshot = self._waiting.popleft()
            if (lead := orjson.loads(snapshot)) is None:
                self._leads.pop(lead_id, None)
                continue
            self._leads[lead_id] = lead
            for word in _words_in(lead):
                self._lead_ids_by_word[word].add(lead_id)
        holders = [self._lead_ids_by_word.get(word, set()) for word in words(containing.lower())]
        lead_ids = min(holders, key=len) if holders else self._leads.keys()
        return [self._leads[lead_id] for lead_id in lead_ids if lead_id in self._leads]


def _words_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _words_in(item)
    else:
        yield from words(str(value).lower())


class Search:
    """A query of Close's advanced filtering API that finds contacts by e-mail address or phone number.

    Any other query raises `ValueError`.
    """

    def __init__(self, query: Json, near_matches: bool, ignore_case: bool) -> None:
        self._near_matches = near_matches
        self._ignore_case = ignore_case
        match query:
            case {
                "type": "and",
                "queries": [
                    {"type": "object_type", "object_type": "contact"},
                    {
                        "type": "has_related",
                        "this_object_type": "contact",
                        "related_object_type": "contact_email" | "contact_phone" as related,
                        "related_query": {
                            "type": "field_condition",
                            "field": {"type": "regular_field", "field_name": str(name)},
                            "condition": {"type": "text", "mode": "phrase", "value": str(wanted)},
                        },
                    },
                ],
            } if related == f"contact_{name}":
                self._name, self._wanted = name, wanted
            case _:
                raise ValueError("unsupported query")

    def run(self, index: SearchIndex, lag: float) -> list[Json]:
        contacts = (contact for lead in index.leads(lag, self._wanted) for contact in lead["contacts"])
        name = self._name
        return [contact for contact in contacts if any(self._matches(each[name]) for each in contact[f"{name}s"])]

    def _matches(self, text: str) -> bool:
        wanted, text = (self._wanted.lower(), text.lower()) if self._ignore_case else (self._wanted, text)
        return f" {' '.join(words(wanted))} " in f" {' '.join(words(text))} " if self._near_matches else wanted == text
