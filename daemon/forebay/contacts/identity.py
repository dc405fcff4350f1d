"""Which of a submission's addresses and phone numbers are the person's own, and which it can be found by."""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from forebay.config.forms import Form
from forebay.model.addresses import address_in
from forebay.model.answers import answers
from forebay.model.errors import ConfigError
from forebay.model.phones import national_spellings, phone_in, written_number

Fields = Mapping[str, Any]

_MAY_BE_AN_IDENTITY = re.compile(r"(?i:tel:)|\W*+\d|[^@\uff20]{0,500}+[@\uff20]")  # turns most fields away at once
_MOST_IDENTITIES = 100  # some are slow to read, and one post must not hold up the rest


class _Name(Enum):
    """What a field's name says that it holds."""

    OWN_ADDRESS = auto()
    ADDRESS = auto()
    PHONE = auto()
    SOMEONE_ELSE = auto()
    UNKNOWN = auto()


_NAMES = {
    _Name.OWN_ADDRESS: r"^((your|work|contact)?[-_ ]?e[-_ ]?mail([-_ ]?address)?|_replyto)$",
    _Name.SOMEONE_ELSE: (
        r"friend|refer|colleague|manager|recipient|invite|guest|emergency|owner|assign|agent|fax"
        r"|(^|[^a-z])(b?cc|rep)($|[^a-z])"
        r"|^(?!.*(?<![a-z])(your?|me|my|we)(?![a-z]))(.*[^a-z])?to($|[^a-z])"  # but not "Best e-mail to reach you"
    ),
    _Name.ADDRESS: r"mail|correo|courriel",
    _Name.PHONE: r"phone|mobil|handy|whatsapp|call.?back|tel[eé][fp]|(^|[^a-z])(tel|cell|sms)($|[^a-z])",
}


def named_address(data: Fields, form: Form | None) -> str | None:
    """The address in the field that `email_field` or a usual name marks as the person's."""
    if form and form.email_field:
        return _address(data.get(form.email_field))
    for name in ("email", *data):
        if _kind_of(name) is _Name.OWN_ADDRESS and (address := _address(data.get(name))):
            return address
    return None


def own_address(data: Fields, form: Form) -> str | None:
    """A form that asks for the person's address under a usual name has no other field for it."""
    if (address := named_address(data, form)) or form.email_field:
        return address
    kinds = set(map(_kind_of, data))
    if _Name.OWN_ADDRESS in kinds:
        return None
    values = _values(data, _Name.ADDRESS if _Name.ADDRESS in kinds else _Name.UNKNOWN)
    return next(filter(None, map(address_in, values)), None)


def own_phone(data: Fields, form: Form) -> str | None:
    """Digits under any other name may be an order's number, so they count only with a leading +."""
    if form.phone_field:
        values = answers(data.get(form.phone_field))
    else:
        values = [value for name, kind in form.types.items() if kind == "phone" for value in answers(data.get(name))]
        values += _values(data, _Name.PHONE)
        if not values and _Name.PHONE not in map(_kind_of, data):
            values = [each for each in _values(data, _Name.UNKNOWN) if isinstance(each, str) and each[0] == "+"]
    return next(filter(None, (phone_in(value, form.country) for value in values)), None)


def identities(data: Fields, form: Form) -> tuple[str, ...]:
    """Each field that is an address or a phone number, whatever its name. A number without a country is its digits."""
    found: list[str] = []
    fields = list(data.items())
    for name, value in fields:  # it grows by what is nested
        if isinstance(value, str) and not _MAY_BE_AN_IDENTITY.match(value):
            continue
        if isinstance(value, dict):
            fields += value.items()
        elif isinstance(value, list):
            fields += ((name, each) for each in value)
        elif identity := address_in(value) or _number(name, value, form):
            found.append(identity)
            if len(found) == _MOST_IDENTITIES:
                break
    return tuple(found)


def sought(text: str, forms: Iterable[Form]) -> list[str]:
    """The identities that an operator means by an address or a number, the usual spelling first. None, if neither."""
    if address := address_in(text):
        return [address]
    if not (digits := written_number(text)):
        return []
    phones = {phone for form in forms if (phone := phone_in(text, form.country))}
    if len(phones) > 1:
        raise ConfigError("the forms name several countries, so give the number with + and its country code")
    return [*phones, *{digits}.union(*map(national_spellings, phones)) - phones]


def _number(name: str, value: Any, form: Form) -> str | None:
    if not (digits := written_number(value)):
        return None
    is_named = _kind_of(name) is _Name.PHONE or name == form.phone_field or form.types.get(name) == "phone"
    if not (is_named or isinstance(value, str)):
        return None
    is_like_an_id = value == digits and digits[0] not in "+0"
    return phone_in(value, form.country) or (digits if is_named or not is_like_an_id else None)


def _address(posted: object) -> str | None:
    return address_in(posted) or next(filter(None, map(address_in, answers(posted))), None)


def _values(data: Fields, kind: _Name) -> Iterator[Any]:
    return (value for name, posted in data.items() if _kind_of(name) is kind for value in answers(posted))


def _kind_of(name: str) -> _Name:
    return _classify(name[:200])


@lru_cache(maxsize=4096)
def _classify(name: str) -> _Name:
    return next((kind for kind, pattern in _NAMES.items() if re.search(pattern, name, re.IGNORECASE)), _Name.UNKNOWN)
