"""Searching a submission's values for words."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from forebay.model.answers import as_text
from forebay.model.phones import written_number
from forebay.model.submissions import Submission

_ACCENTS = re.compile(r"[\u0300-\u036f]")


class TextSearch:
    """Matches a submission whose values contain every word, whatever the case and accents. Quotes join words."""

    def __init__(self, text: str) -> None:
        self._terms = [
            " ".join((phrase or word).split()) for phrase, word in re.findall(r'"([^"]+)"|(\S+)', folded(text))
        ]
        self._number = (written_number(text) or "").lstrip("+0")

    def matches(self, submission: Submission) -> bool:
        values = list(values_in(submission.data))
        text = " ".join(folded(" \0 ".join(values)).split())
        return all(term in text for term in self._terms) or bool(self._number and any(map(self._is_number, values)))

    def _is_number(self, value: str) -> bool:
        """Whether the value is the phone number that was typed. Either of them may lack its country code."""
        other = (written_number(value) or "").lstrip("+0")
        return len(other) >= 6 and (other.endswith(self._number) or self._number.endswith(other))


def values_in(data: Any) -> Iterator[str]:
    """Every value in nested JSON data, as text."""
    waiting = [data]
    for each in waiting:
        if isinstance(each, dict | list):
            waiting += each.values() if isinstance(each, dict) else each
        elif each is not None:
            yield as_text(each)


def folded(text: str) -> str:
    """The text in lower case and without accents."""
    return text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
