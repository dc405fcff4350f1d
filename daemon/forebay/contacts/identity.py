"""Finds the e-mail addresses and phone numbers in a submission, and decides which of them belong to its sender.

An *identity* is an e-mail address, or a phone number in E.164. A phone number whose country is unknown is kept as its
digits.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple

from forebay.config.forms import Form
from forebay.contacts.field_names import meaning_of
from forebay.model import exact_json
from forebay.model.addresses import address_in
from forebay.model.answers import answer, answers
from forebay.model.errors import ConfigError
from forebay.model.phones import is_written_as_phone, national_spellings, phone_in, written_number
from forebay.model.spelling import ByAnySpelling, field_in
from forebay.model.submissions import Submission

Fields = Mapping[str, Any]
# Field name -> "email" or "phone", where the form builder that sent the submission declares its fields' types.
Declared = Mapping[str, str]

NOTHING_DECLARED: Declared = MappingProxyType({})
UNKNOWN_FORM = Form.model_construct(destinations=(), public=False)  # stands in for a form that is not configured

# A quick pre-check that rules out most values that are neither an e-mail address nor a phone number.
_MAY_BE_AN_IDENTITY = re.compile(r"(?i:tel:)|\W*+\d(?s:.){6}|[^@\uff20]{0,500}+[@\uff20]")
_SEPARATOR = re.compile(r":::|[,;\n]")  # Google Contacts joins values with `:::`
_LONGEST_LIST = 2000
_MOST_IDENTITIES = 100  # phone numbers are slow to parse, and one post must not delay other posts

# Scores for the evidence that a field holds the sender's own e-mail address or phone number. A field's score is the
# sum, so each kind of evidence outweighs all the weaker kinds together.
_PLAIN_NAME, _DECLARED_TYPE, _NAMES_THE_KIND = 4, 2, 1


class Person(NamedTuple):
    email: str | None
    phone: str | None
    undecided: tuple[str, ...]  # has "email" or "phone" if several such values are equally likely to be the sender's


class _Choice(NamedTuple):
    value: str | None = None
    score: int = 0
    is_undecided: bool = False


def person_in(data: Fields, form: Form, declared: Declared, found: Sequence[str]) -> Person:
    """Choose the sender's e-mail address and phone number from a submission's fields.

    `found` is the result of `identities` for the same fields. It lets most posts skip the search for a phone number.
    """
    email = _choose("email", data, form, declared)
    phone = _Choice() if found == (email.value,) else _choose("phone", data, form, declared)
    undecided = ("email",) * email.is_undecided + ("phone",) * phone.is_undecided
    return Person(email.value, phone.value, undecided)


def own_phone(data: Fields, form: Form, declared: Declared = NOTHING_DECLARED) -> str | None:
    return _choose("phone", data, form, declared).value


def named_address(data: Fields, form: Form, declared: Declared = NOTHING_DECLARED) -> str | None:
    """Return the sender's e-mail address, but only if its field is clearly marked.

    The field must be the form's `email_field`, have an unambiguous name such as `work_email`, or be declared as an
    e-mail field by the form builder.
    """
    choice = _choose("email", data, form, declared)
    return choice.value if choice.score >= _DECLARED_TYPE else None


def with_current_person(stored: Submission, form: Form, edited_json: bytes | None = None) -> Submission:
    """Identify a stored submission's person again, under the form's present settings and with any edited data."""
    current = replace(stored, data_json=edited_json or stored.data_json)
    data, chosen, undecided = ByAnySpelling(form.renamed(current.data)), {}, []
    before = form.renamed(stored.data)
    for kind, known in (("email", stored.email), ("phone", stored.phone)):
        # The field types that the form builder declared are not stored. So treat the fields that hold the previously
        # chosen value as declared.
        declared = {name: kind for name, posted in before.items() if known and known in _values(kind, posted, form)}
        setting = _setting(kind, form)
        if kind in stored.undecided and setting not in data and not edited_json:
            choice = _Choice(is_undecided=True)  # stays undecided even if an erasure left only one candidate
        elif setting and setting not in data:  # the submission was stored before the form had the configured field
            values = (value for name in declared for value in _values(kind, data.get(name), form))
            choice = _Choice(next(values, None), is_undecided=kind in stored.undecided)
        else:
            choice = _choose(kind, data, form, declared)
        chosen[kind] = choice.value
        undecided += [kind] * choice.is_undecided
    current.email, current.phone, current.undecided = chosen["email"], chosen["phone"], tuple(undecided)
    return current


def with_current_names(stored: Submission, form: Form | None) -> Submission:
    """The submission under its form's present `rename`, which may have been added to fix a mistake."""
    if form and form.rename and (data := form.renamed(stored.data)) is not stored.data:
        return replace(stored, data_json=exact_json.dumps(data))
    return stored


def identities(data: Fields, form: Form, declared: Declared = NOTHING_DECLARED) -> tuple[str, ...]:
    """Return every e-mail address and phone number that is a field's value, whatever the field's name."""
    return tuple([identity for _, identity in _identities_by_field(data, form, declared)])


def is_from(stored: Submission, form: Form, is_sought: Callable[[str], bool]) -> bool:
    """Whether a submission is from the sought person, and does not merely name that person in a field."""
    if any(is_sought(own) for own in (stored.email, stored.phone) if own):
        return True
    fields = [
        (meaning, identity)
        for name, identity in _identities_by_field(stored.data, form, NOTHING_DECLARED)
        if not (meaning := meaning_of(name)).is_someone_elses
    ]
    for meaning, identity in fields:
        if not is_sought(identity):
            continue
        kind = _kind_of(identity)
        if meaning.is_plain and not _setting(kind, form):
            return True
        # A nested value, or a phone number with no known country, is never chosen to identify the sender. Such a value
        # still counts as the sender's own if nobody else in the submission could be the sender.
        is_the_only_one = all(is_sought(other) for _, other in fields if _kind_of(other) == kind)
        is_unclaimed = not stored.email and not stored.phone and not stored.undecided
        is_their_number = kind == "phone" and kind in meaning.kinds and not stored.phone
        if is_the_only_one and kind not in stored.undecided and (is_unclaimed or is_their_number):
            return True
    return False


def without_identities(data: Fields, form: Form, is_sought: Callable[[str], bool]) -> tuple[Any, dict[str, list[str]]]:
    """Blank the e-mail addresses and phone numbers for which `is_sought` is true.

    Returns (the cleaned data, field name -> the removed values).
    """
    removed: dict[str, list[str]] = {}

    def blank(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: blank(f"{name}.{key}", each) for key, each in value.items()}
        if isinstance(value, list):
            return [blank(name, each) for each in value]
        parts = _parts(value)
        sought = [part for part in parts if (found := _identity(name, part, form)) and is_sought(found)]
        if not sought:
            return value
        removed.setdefault(name, []).extend(map(str, sought))
        return ", ".join(part for part in parts if part not in sought)

    return {name: blank(name, value) for name, value in data.items()}, removed


def sought(text: str, forms: Iterable[Form]) -> list[str]:
    """Return the identities to search for when an operator types an e-mail address or a phone number.

    The usual spelling comes first.
    """
    if address := address_in(text):
        return [address]
    if not (digits := written_number(text)):
        return []
    phones = {phone for form in forms if (phone := phone_in(text, form.country))}
    if len(phones) > 1:
        raise ConfigError("the forms name several countries, so give the number with + and its country code")
    return [*phones, *{digits}.union(*map(national_spellings, phones)) - phones]


def _choose(kind: str, data: Fields, form: Form, declared: Declared) -> _Choice:
    """Choose the sender's e-mail address or phone number, according to `kind`.

    Of the fields that hold a value of that kind, the field with the highest score wins.
    """
    if setting := _setting(kind, form):
        return _Choice(next(_values(kind, field_in(data, setting), form), None), _PLAIN_NAME)
    if kind == "email" and (address := address_in(data.get("email"))):
        return _Choice(address, _PLAIN_NAME)
    best, candidates = 0, list[str]()
    for name, posted in data.items():
        if isinstance(posted, str) and not _MAY_BE_AN_IDENTITY.match(posted):
            continue
        meaning = meaning_of(name)
        is_declared = kind in (declared.get(name), form.types.get(name))
        score = _DECLARED_TYPE * is_declared + (kind in meaning.kinds) * (
            _NAMES_THE_KIND + _PLAIN_NAME * meaning.is_plain
        )
        if meaning.is_someone_elses or score < best:
            continue
        if values := list(islice(_values(kind, posted, form, is_expected=score > 0), _MOST_IDENTITIES)):
            best, candidates = score, candidates + values if score == best else values
            if len(candidates) >= _MOST_IDENTITIES:
                break
    if not candidates or _was_left_out(kind, data, best):
        return _Choice()
    # Several fields whose names mark them as the sender's own, such as a work and a home e-mail, do not conflict.
    if best >= _PLAIN_NAME or len({each.lower() for each in candidates}) == 1:
        return _Choice(candidates[0], best)
    return _Choice(is_undecided=True)


def _was_left_out(kind: str, data: Fields, best_score: int) -> bool:
    """Whether the visitor skipped the form's field for their own e-mail address or phone number.

    If so, values of that kind in other fields belong to someone else.
    """
    if best_score >= (_DECLARED_TYPE if kind == "email" else _NAMES_THE_KIND):
        return False
    own_fields = (name for name in data if (meaning := meaning_of(name)).is_plain and kind in meaning.kinds)
    return any(name.lower() == kind or answer(data[name]) is None for name in own_fields)


def _values(kind: str, posted: object, form: Form, *, is_expected: bool = True) -> Iterator[str]:
    """Yield the e-mail addresses or phone numbers in a field's value, according to `kind`.

    Unless `is_expected`, bare digits do not count as a phone number, because they may be an order's id.
    """
    for part in (part for value in answers(posted) for part in _parts(value)):
        if kind == "email":
            found = address_in(part)
        else:
            found = phone_in(part, form.country) if is_expected or is_written_as_phone(part, form.country) else None
        if found:
            yield found


def _parts(value: Any) -> list[Any]:
    """Split a string that lists several e-mail addresses or phone numbers. Any other value gives a one-item list."""
    if isinstance(value, str) and len(value) <= _LONGEST_LIST and _SEPARATOR.search(value):
        parts = [text for part in _SEPARATOR.split(value) if (text := part.strip())]
        if not address_in(value) and all(address_in(part) or written_number(part) for part in parts):
            return parts
    return [value]


def _identities_by_field(data: Fields, form: Form, declared: Declared) -> list[tuple[str, str]]:
    """Return (field name, e-mail address or phone number) pairs. A nested field has a name like `referrer.email`."""
    fields, found = list(data.items()), []
    for name, value in fields:  # nested values are appended to the list during the loop
        if isinstance(value, str) and not _MAY_BE_AN_IDENTITY.match(value):
            continue
        if isinstance(value, dict):
            fields += ((f"{name}.{key}", each) for key, each in value.items())
        elif isinstance(value, list):
            fields += ((name, each) for each in value)
        else:
            for part in _parts(value):
                if identity := _identity(name, part, form, declared):
                    found.append((name, identity))
            if len(found) >= _MOST_IDENTITIES:
                break
    return found


def _identity(name: str, value: Any, form: Form, declared: Declared = NOTHING_DECLARED) -> str | None:
    if address := address_in(value):
        return address
    if not (digits := written_number(value)):
        return None
    is_expected = name == form.phone_field or "phone" in (
        *meaning_of(name).kinds,
        form.types.get(name),
        declared.get(name),
    )
    if not (is_expected or isinstance(value, str)):
        return None
    is_like_an_id = value == digits and digits[0] not in "+0"
    return phone_in(value, form.country) or (digits if is_expected or not is_like_an_id else None)


def _setting(kind: str, form: Form) -> str | None:
    return form.email_field if kind == "email" else form.phone_field


def _kind_of(identity: str) -> str:
    return "email" if "@" in identity else "phone"
