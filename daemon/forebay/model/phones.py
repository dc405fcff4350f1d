"""Phone numbers, which are compared and sent in the international form E.164: `+442079460958`."""

import re
from functools import lru_cache

from forebay.model.answers import visible

_LONGEST = 50
_DASHES = r"\u2010-\u2015\u2212-"
_NUMBER = re.compile(
    rf"(?i)\s*(?:tel:)?(?!\d{{4}}-\d\d-\d\d\s*$|\d\d?[./-]\d\d?[./-]\d{{4}}\s*$|\d+\.\d+$)"  # not a date or a decimal
    rf"(?P<number>\(?[+\uff0b]?(?:[\s()./{_DASHES}]*\d){{7,17}})(?:[\s,;]*(?:ext\.?|x|#)\s*\d{{1,6}})?[\s,;.]*"
)


def written_number(value: object) -> str | None:
    """The digits, and any leading +, of a value that looks like a phone number. It needs no slow parsing."""
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or not 7 <= len(text) <= _LONGEST or not (match := _NUMBER.fullmatch(visible(text))):
        return None
    number = match["number"].lstrip("(")
    if number[0] in "+\uff0b":
        return "+" + _digits(number.replace("(0)", ""))
    return _digits(number)


def phone_in(value: object, country: str | None) -> str | None:
    """Parse the value as a phone number, and return it in E.164. Without `country`, it must have a country code."""
    number = written_number(value)
    return number and _international(number, country)


def is_written_as_phone(value: object, country: str | None) -> bool:
    """Whether a value has a leading +, or has its digits grouped exactly as the country groups a phone number."""
    if not isinstance(value, str) or not (number := written_number(value)):
        return False
    groups = re.findall(r"\d+", value)
    if number[0] == "+" or len(groups) == 1 or not (phone := _international(number, country)):
        return number[0] == "+"
    import phonenumbers

    parsed = phonenumbers.parse(phone)
    national = phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.NATIONAL)
    return phonenumbers.is_valid_number(parsed) and groups == re.findall(r"\d+", national)


def national_spellings(phone: str) -> set[str]:
    """Return the digit strings that a visitor may have typed for this E.164 number on a form with no `country`."""
    import phonenumbers

    parsed = phonenumbers.parse(phone)
    national = phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.NATIONAL)
    return {_digits(national), phonenumbers.national_significant_number(parsed), phone[1:]}


@lru_cache(maxsize=16)  # a post's phone number is parsed twice: to identify the person, and for the index
def _international(number: str, country: str | None) -> str | None:
    if not country and not (number := re.sub("^00", "+", number)).startswith("+"):
        return None
    import phonenumbers  # slow to import, and many forms have no phone number

    try:
        parsed = phonenumbers.parse(number, country)
    except phonenumbers.NumberParseException:
        return None
    # Only the length is checked, because new ranges of numbers come into use before the library knows them.
    if phonenumbers.is_possible_number_with_reason(parsed) != phonenumbers.ValidationResult.IS_POSSIBLE:
        return None
    return phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164)


def known_country(code: str) -> str:
    import phonenumbers

    if code.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError('expected a country\'s two-letter code, such as "US" or "GB"')
    return code.upper()


def _digits(text: str) -> str:
    return "".join(str(int(each)) for each in text if each.isdecimal())
