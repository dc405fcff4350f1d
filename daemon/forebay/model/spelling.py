"""Matching of field names. Case, spaces, dashes and underscores do not count, so `First Name` is `first_name`.

Posts and imported files follow the same rule, and a name that is spelled exactly always wins.
"""

import difflib
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from forebay.model.exact_json import gather

_SEPARATORS = re.compile(r"[\s_-]")
_SHORTEST_WITH_TYPO = 5  # shorter names often differ by one letter on purpose
_SIMILAR = 0.75
_PLAIN_NAME = re.compile(r"(?!.*\d{4})[\w \[\]?-]{1,60}")


def normalized(name: str) -> str:
    """Case-fold a name, and remove its spaces, hyphens and underscores."""
    return _SEPARATORS.sub("", name).casefold()


def spelling(name: str) -> str:
    """The text that is equal for names that match. A leading underscore counts, so `_subject` is not `subject`."""
    return "_" * name.startswith("_") + normalized(name)


class Names:
    """A set of field names, in which any spelling of a name finds it."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self._exact = dict.fromkeys(wanted)
        self._by_spelling = {spelling(name): name for name in reversed(self._exact)}

    def knows(self, name: str) -> bool:
        return spelling(name) in self._by_spelling

    def matched(self, given: Iterable[str]) -> list[str]:
        """Replace each given name with the name that it matches, unless that exact name is also given."""
        given = list(given)
        meant = (each if each in self._exact else self._by_spelling.get(spelling(each), each) for each in given)
        taken = set(given)
        return [own if name in taken else name for own, name in zip(given, meant, strict=True)]


class ByAnySpelling(dict[str, Any]):
    """A submission's fields. A lookup also finds other spellings of the name; several such fields make a list."""

    @cached_property
    def _by_spelling(self) -> dict[str, Any]:
        return gather((spelling(name), value) for name, value in self.items())

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or (isinstance(name, str) and spelling(name) in self._by_spelling)

    def __missing__(self, name: str) -> Any:
        return self._by_spelling[spelling(name)]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


def field_in(data: Mapping[str, Any], name: str) -> Any:
    """The value of a submission's field, under any spelling of its name. None if there is no such field."""
    return data[name] if name in data else ByAnySpelling(data).get(name)


def is_typo_of(name: str, other: str) -> bool:
    """Whether two names differ by one added, changed or swapped letter, as `compnay` and `company` do.

    Pairs that forms use on purpose do not count: `fname` and `lname`, `address1` and `address2`.
    """
    short, long = sorted((normalized(name), normalized(other)), key=len)
    if short == long or len(long) < _SHORTEST_WITH_TYPO or len(long) - len(short) > 1:
        return False
    at = next((n for n, letter in enumerate(short) if letter != long[n]), len(short))
    if len(short) < len(long):
        return at > 0 and not long[at].isdigit() and short[at:] == long[at + 1 :]
    is_swap = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    is_change = 0 < at < len(short) - 1 and short[at + 1 :] == long[at + 1 :]
    return (is_swap or is_change) and not long[at].isdigit()


def similarity(name: str, other: str) -> float:
    if is_typo_of(name, other):
        return 1
    short, long = sorted((normalized(name), normalized(other)), key=len)
    return max(difflib.SequenceMatcher(None, short, long).ratio(), _SIMILAR * (len(short) > 3 and short in long))


def is_quotable(posted_name: str) -> bool:
    """Whether a report may quote this name. Visitors choose names too, so a name could hold a link or an address."""
    return bool(_PLAIN_NAME.fullmatch(posted_name))


def nearest_name(wanted: str, posted: Iterable[str]) -> str | None:
    """The posted name that is most like the wanted name, if any is like it."""
    scored = [(similarity(wanted, name), name) for name in posted if is_quotable(name)]
    return max((pair for pair in scored if pair[0] >= _SIMILAR), default=(0, None))[1]
