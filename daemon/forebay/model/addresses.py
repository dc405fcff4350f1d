"""E-mail addresses: cleaning what a visitor typed or pasted, and comparing different spellings."""

import re
import unicodedata
from functools import lru_cache

LONGEST_ADDRESS = 254

_LONGEST_PASTE = 500
_PLAIN = re.compile(r"\w[\w.+'-]*@[\w.-]*\w", re.ASCII)
# This pattern is lenient, because a person with an unusual address must also be able to opt out and be erased.
_ADDRESS = re.compile(r"[^@\s<>,;:()\[\]\"\\]+@[^@\s<>,;:()\[\]\"\\/?#]+")
_NAMED = re.compile(r"(?P<name>[^<>]*)<(?P<address>[^<>]*)>")
_AROUND = ' \t\r\n,;:."()[]\u201c\u201d\u2018\u2019\u00ab\u00bb\u3001\u3002'


def address_in(value: object) -> str | None:
    """Extract the bare e-mail address from a value such as `Ana <mailto:ana@example.com>,`.

    Returns None for a sentence that mentions an address, and for a list of addresses.
    """
    if not isinstance(value, str) or len(value) > _LONGEST_PASTE:
        return None
    if _PLAIN.fullmatch(value):
        return value
    text = value if value.isascii() else _as_typed(value)
    if "@" not in text:
        return None
    text = text.strip(_AROUND)
    if named := _NAMED.fullmatch(text):
        if named["name"].count("@") > (named["address"].removeprefix("mailto:") in named["name"]):
            return None
        text = named["address"].strip(_AROUND)
    if text[:1] == text[-1:] == "'":
        text = text[1:-1]
    if text[:7].lower() == "mailto:":
        text = text[7:].partition("?")[0].strip()
    return text if _ADDRESS.fullmatch(text) and text.isprintable() else None


def with_ascii_domain(address: str) -> str:
    """Convert an e-mail address to the form that mail servers and APIs accept, with its domain in ASCII.

    For example, `ann@straße.example.com` becomes `ann@xn--strae-oqa.example.com`.
    """
    user, at, domain = address.rpartition("@")
    return address if domain.isascii() else user + at + _spellings_of(domain)[0]


def spellings(address: str) -> list[str]:
    """The address in lower case, with its domain in ASCII, in Unicode and as given. Usually these are all the same."""
    given = address.strip().lower()
    if given.isascii() and "xn--" not in given:
        return [given]
    user, at, domain = given.rpartition("@")
    composed = unicodedata.normalize("NFC", user)
    known = list(dict.fromkeys(composed + at + each for each in _spellings_of(domain)))
    return known if given in known else [known[0], known[-1], given]


def is_valid_address(address: str) -> bool:
    """Whether an e-mail address passes the strict check for form fields of the type `email`."""
    import email_validator  # slow to import, and few forms need it

    try:
        return len(address) <= LONGEST_ADDRESS and bool(
            email_validator.validate_email(address, check_deliverability=False, test_environment=True)
        )
    except email_validator.EmailNotValidError:
        return False


def _as_typed(text: str) -> str:
    """Remove invisible marks, and convert full-width letters and spaces to ordinary ones."""
    narrow = (
        unicodedata.normalize("NFKC", each) if each.isspace() or "\uff01" <= each <= "\uff5e" else each
        for each in text
        if unicodedata.category(each) != "Cf"
    )
    return "".join(narrow) if "@" in text or "\uff20" in text else ""


@lru_cache(maxsize=1024)
def _spellings_of(domain: str) -> tuple[str, str]:
    """The domain in ASCII and in Unicode. An invalid domain is returned unchanged."""
    import email_validator

    try:
        # The library refuses reserved names such as `.example`, so validate the name with the suffix `.com` added.
        valid = email_validator.validate_email(f"a@{domain}.com", check_deliverability=False)
    except email_validator.EmailNotValidError:
        return domain, domain
    return valid.ascii_domain.removesuffix(".com"), valid.domain.removesuffix(".com")
