"""Finding a person by phone number, which a directory holds as someone typed it and several people may share."""

import re

from forebay.contacts.merging import Record


def national_digits(number: str) -> str:
    """Of a number in E.164, the digits that every way of writing it has."""
    import phonenumbers  # slow to import, and most people have an address

    return phonenumbers.national_significant_number(phonenumbers.parse(number))


def is_same_number(written: object, number: str | None) -> bool:
    """One that is written without a country code is read as being from the country of `number`."""
    import phonenumbers

    if not (number and re.search(r"\d", text := str(written or ""))):
        return False
    matches = (phonenumbers.MatchType.EXACT_MATCH, phonenumbers.MatchType.NSN_MATCH)
    return phonenumbers.is_number_match(phonenumbers.parse(number), re.sub(r"^\s*00", "+", text)) in matches


def one_person(records: list[Record], remembered: str | None) -> list[Record]:
    """Of the records with a number, those that are the person's. Several with addresses are people who share a line."""
    unaddressed = [each for each in records if each.id == remembered or not each.has_address]
    return sorted(unaddressed, key=lambda each: each.id != remembered) or (records if len(records) == 1 else [])
