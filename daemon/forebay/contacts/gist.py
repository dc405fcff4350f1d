"""What a person reading a list wants of a submission: who sent it, and how the message starts."""

import re
from typing import NamedTuple

from forebay.model.answers import answer, as_text
from forebay.model.phones import written_number
from forebay.model.submissions import Submission
from forebay.model.text_search import folded

_LONGEST_NAME, _LONGEST_MESSAGE = 80, 160

# Fields' names are compared in lower case, without accents, punctuation or a leading "your".
_FULL_NAME = re.compile(r"(full|contact|customer)?name|nom(bre|e)?|naam")
_FIRST_NAME = re.compile(r"(first|given|f|vor)name|prenom|voornaam")
_LAST_NAME = re.compile(r"(last|family|sur|l|nach)name|apellidos?|cognome|achternaam")
_MESSAGE = re.compile(r"message|msg|comments?|question|[ei]nquiry|details|nachricht|mensa(je|gem)|messaggio|bericht")


class Gist(NamedTuple):
    name: str | None
    sender: str | None  # an e-mail address, or else a phone number
    message: str | None


def gist_of(submission: Submission) -> Gist:
    """Without a field that is named like a message, the message lists the other fields, with the longest first."""
    texts = {
        field: as_text(given) for field, posted in submission.data.items() if (given := answer(posted)) is not None
    }
    plain = {field: re.sub(r"^your|[\W_]", "", folded(field[:_LONGEST_NAME])) for field in texts}

    def take(pattern: re.Pattern[str]) -> str | None:
        return next((texts.pop(field) for field in texts if pattern.fullmatch(plain[field])), None)

    first, full, last = take(_FIRST_NAME), take(_FULL_NAME), take(_LAST_NAME)
    name = " ".join(filter(None, [first, last or full] if first else [full or last]))
    sender = submission.email or submission.phone or next(filter(_is_number_with_prefix, texts.values()), None)
    others = sorted(((field, text) for field, text in texts.items() if text != sender), key=lambda pair: -len(pair[1]))
    message = take(_MESSAGE) or " · ".join(f"{field}: {text[:_LONGEST_MESSAGE]}" for field, text in others[:10])
    return Gist(_start(name, _LONGEST_NAME), sender, _start(message, _LONGEST_MESSAGE))


def _is_number_with_prefix(text: str) -> bool:
    """On a form with no `country`, a national number identifies nobody, but still tells a reader whom to call."""
    return (written_number(text) or "").startswith(("0", "+"))


def _start(text: str, length: int) -> str | None:
    line = " ".join(text.lstrip()[: 4 * length].split())
    return f"{line[: length - 1]}…" if len(line) > length else line or None
