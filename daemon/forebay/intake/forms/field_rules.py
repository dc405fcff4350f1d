"""Checks a submission against its form's `required` and `types` settings. No value is changed."""

import math
import re
from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple

from forebay.config.forms import FieldType, Form
from forebay.intake.http.refusal import Problem
from forebay.model.addresses import address_in, is_valid_address
from forebay.model.answers import answers, as_text


class _Type(NamedTuple):
    code: str
    description: str
    accepts: Callable[[str], object]
    most_answers: float = math.inf  # caps a slow check, so that one post cannot block the event loop

    def fits(self, given: list[object]) -> bool:
        return len(given) <= self.most_answers and all(
            not isinstance(each, dict) and self.accepts(as_text(each).strip()) for each in given
        )


def _is_address(text: str) -> bool:
    return is_valid_address(address_in(text) or text)


def _is_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _is_phone(text: str) -> bool:
    """Whether the text could be a phone number.

    This is lenient on purpose: people write phone numbers in many ways, and a refusal may cost a lead.
    """
    return bool(re.fullmatch(r"(?i)[\d\s()+./#,ext\u2010-\u2015-]{5,40}", text)) and sum(map(str.isdigit, text)) >= 5


_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_TYPES: dict[FieldType, _Type] = {
    "text": _Type("TYPE_TEXT", "text", bool),
    "email": _Type("TYPE_EMAIL", "an e-mail address", _is_address, most_answers=50),
    "number": _Type("TYPE_NUMERIC", "a number, such as 12.5", _NUMBER.fullmatch),
    "integer": _Type("TYPE_NUMERIC", "a whole number", re.compile(r"[-+]?[0-9]+").fullmatch),
    "phone": _Type("TYPE_PHONE", "a phone number", _is_phone),
    "url": _Type("TYPE_URL", "a web address, starting with https://", re.compile(r"(?i)https?://[^\s/]\S*").fullmatch),
    "date": _Type("TYPE_DATE", "a date, written as 2027-01-31", _is_date),
}


def broken_rules(data: dict[str, Any], form: Form) -> list[Problem]:
    problems = [
        Problem("REQUIRED_FIELD_MISSING", f"{field} is required.", field, "missing")
        for field in form.required
        if not answers(data.get(field))
    ]
    for field, name in form.types.items():
        if not (expected := _TYPES[name]).fits(answers(data.get(field))):
            problems.append(Problem(expected.code, f"{field} must be {expected.description}.", field, f"bad_{name}"))
    return problems
