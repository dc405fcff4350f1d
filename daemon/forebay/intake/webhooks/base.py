"""The types that describe how to verify and read one sender's webhook."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forebay.config.forms import FieldType
from forebay.config.webhooks import Webhook
from forebay.intake.http.bodies import Pairs
from forebay.model.submissions import Source

Json = dict[str, Any]
Headers = Mapping[str, str]

# The exceptions that a reader raises when the body is not in its sender's format.
WRONG_SHAPE = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Event(NamedTuple):
    body: Json
    headers: Headers
    webhook: Webhook


@dataclass
class Response:
    """One person's answers, as a sender reported them."""

    id: str | None  # the sender's id for this response, which stays the same on a resend
    answers: Pairs
    hidden: Pairs = field(default_factory=list)  # values that the person did not type, such as a link's parameters
    types: Mapping[str, FieldType] = field(default_factory=dict)  # field name -> "email" or "phone", if declared
    form_id: object = None
    source: Source = field(default_factory=dict)


@dataclass(frozen=True)
class Sender:
    title: str
    read: Callable[[Event], Iterable[Response]]  # yields nothing for an event that is not a submission
    signature_header: str = ""
    encode: Callable[[bytes], str] = bytes.hex  # formats the HMAC-SHA256 as it appears in the signature header
    signed: Callable[[bytes, Headers], bytes] = lambda body, _: body  # returns the bytes that are signed
    secret_field: str | None = None  # for a sender that puts the secret in the body instead of signing
    has_unique_ids: bool = True
    # Only for a sender whose webhook contains just ids (Facebook). `handshake` takes the query with which the sender
    # verifies the URL, and returns the offered token and the reply. `read_fetched` reads a lead fetched by its id.
    handshake: Callable[[Mapping[str, str]], tuple[str, str]] | None = None
    read_fetched: Callable[[Json], Response] | None = None


def declared_types(questions: Iterable[tuple[str, object]], meanings: Mapping[str, FieldType]) -> dict[str, FieldType]:
    """Translate (field name, the sender's type) pairs to Forebay's types. Types outside `meanings` are left out."""
    return {name: meanings[kind] for name, kind in questions if isinstance(kind, str) and kind in meanings}


def id_text(value: object) -> str:
    if not isinstance(value, str | int | float) or value == "":
        raise TypeError
    return str(value)
