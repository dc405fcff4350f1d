"""Checks a submission against its form's `required` and `types` settings.

A number, date or web address has a standard notation, which is stored as sent. Other notations are rewritten to it.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

from forebay.config.forms import FieldType, Form
from forebay.intake.http.refusal import Problem
from forebay.model.addresses import address_in, is_valid_address
from forebay.model.answers import answers, as_text, visible
from forebay.model.countries import DATE_ORDERS, DECIMAL_MARKS
from forebay.model.spelling import field_in
from forebay.model.typed_values import AmbiguousDate, AmbiguousNumber, Unfit, date_in, parse_number

_LONGEST_REWRITTEN = 2000  # characters
_MOST_SLOW_ANSWERS = 50


class _Type(NamedTuple):
    code: str
    description: str
    is_standard: Callable[[str], object]
    # Takes a text in another notation, and the form's country. Returns the standard notation, or the same text if it
    # has two readings. Raises `Unfit` if the text is not of this type.
    rewrite: Callable[[str, str], str] | None = None
    most_answers: float = math.inf  # caps a slow check, so that one post cannot block the event loop

    def fits(self, given: list[object], country: str) -> bool:
        if len(given) > self.most_answers or any(isinstance(each, dict) for each in given):
            return False
        others = [text for each in given if not self.is_standard(text := as_text(each).strip())]
        return len(others) <= _MOST_SLOW_ANSWERS and all(self.rewritten(text, country) for text in others)

    def rewritten(self, text: str, country: str) -> str | None:
        if self.rewrite and len(text) <= _LONGEST_REWRITTEN:
            with suppress(Unfit):
                return self.rewrite(unicodedata.normalize("NFKC", visible(text)).strip(), country)
        return None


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
    text = unicodedata.normalize("NFKC", text[:41])
    return bool(_PHONE.fullmatch(text)) and sum(map(str.isdigit, text)) >= 5


def _rewrite_number(text: str, country: str) -> str:
    try:
        value = parse_number(text, DECIMAL_MARKS.get(country))
    except AmbiguousNumber:
        return text
    # Keep the digits as typed, so that 12,50 stays 12.50. In a fraction, the last mark is the decimal mark.
    plain = re.sub(r"[^\d.,+-]", "", text.replace("\u2212", "-"))
    if isinstance(value, int) or not (parts := re.fullmatch(r"(.*)[.,](\d+)", plain)) or "e" in text.lower():
        return str(value)
    standard = f"{re.sub('[.,]', '', parts[1])}.{parts[2]}"
    # A destination could take 1.234 for thousands, but not 1.2340.
    return standard + "0" * bool(re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", standard))


def _rewrite_integer(text: str, _country: str) -> str:
    """A whole number has no fraction, so any mark in it separates thousands."""
    if not re.fullmatch(r"[-+]?([0-9]+|[1-9][0-9]{0,2}([., '\u2019])[0-9]{3}(\2[0-9]{3})*)", text):
        raise Unfit("not a whole number")
    return re.sub(r"[^0-9+-]", "", text)


def _rewrite_date(text: str, country: str) -> str:
    if ":" in text or text.isdecimal():
        raise Unfit("a time, which would be lost")
    try:
        return date_in(text, None).isoformat()
    except AmbiguousDate:
        return date_in(text, DATE_ORDERS[country]).isoformat() if country in DATE_ORDERS else text


def _rewrite_url(text: str, _country: str) -> str:
    if not re.fullmatch(r"([\w-]+\.)+[^\W\d_][\w-]+(:\d+)?([/?#]\S*)?", text):
        raise Unfit("not a web address")
    return f"https://{text}"


_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_PHONE = re.compile(r"(?i)[\d\s()+./#,ext\u2010-\u2015\u2212\u30fc-]{5,40}")
_URL = re.compile(r"(?i)https?://[^\s/]\S*")
_TYPES: dict[FieldType, _Type] = {
    "text": _Type("TYPE_TEXT", "text", bool),
    "email": _Type("TYPE_EMAIL", "an e-mail address", _is_address, most_answers=_MOST_SLOW_ANSWERS),
    "number": _Type("TYPE_NUMERIC", "a number, such as 12.5", _NUMBER.fullmatch, _rewrite_number),
    "integer": _Type("TYPE_NUMERIC", "a whole number", re.compile(r"[-+]?[0-9]+").fullmatch, _rewrite_integer),
    "phone": _Type("TYPE_PHONE", "a phone number", _is_phone),
    "url": _Type("TYPE_URL", "a web address, such as www.example.com", _URL.fullmatch, _rewrite_url),
    "date": _Type("TYPE_DATE", "a date, such as 2027-01-31", _is_date, _rewrite_date),
}


def standardise(data: dict[str, Any], form: Form) -> None:
    """Rewrite the typed fields of `data` in their standard notations, in place."""

    def standard(value: object, kind: _Type) -> object:
        if not isinstance(value, str) or kind.is_standard(value.strip()):
            return value
        return kind.rewritten(value, form.country or "") or value

    for field, meant in zip(data, form.field_names.matched(data), strict=True):
        if meant in form.types and (kind := _TYPES[form.types[meant]]).rewrite and (posted := data[field]):
            if not isinstance(posted, list):
                data[field] = standard(posted, kind)
            elif kind.fits(answers(posted), form.country or ""):
                data[field] = [standard(each, kind) for each in posted]


def broken_rules(data: dict[str, Any], form: Form) -> list[Problem]:
    problems = [
        Problem("REQUIRED_FIELD_MISSING", f"{field} is required.", field, "missing")
        for field in form.required
        if not answers(field_in(data, field))
    ]
    for field, name in form.types.items():
        if not (expected := _TYPES[name]).fits(answers(field_in(data, field)), form.country or ""):
            problems.append(Problem(expected.code, f"{field} must be {expected.description}.", field, f"bad_{name}"))
    return problems
