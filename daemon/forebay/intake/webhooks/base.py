"""How to verify and read one sender's webhook."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forebay.config.webhooks import Webhook
from forebay.intake.http.bodies import Pairs
from forebay.model.submissions import Source

Json = dict[str, Any]
Headers = Mapping[str, str]

# What a reader raises for a body of another shape.
WRONG_SHAPE = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Event(NamedTuple):
    body: Json
    headers: Headers
    webhook: Webhook


@dataclass
class Response:
    """What one person sent."""

    id: str | None  # the sender's id for it, which stays the same on a resend
    answers: Pairs
    hidden: Pairs = field(default_factory=list)  # values that the person did not type, such as a link's parameters
    email_questions: Collection[str] = ()  # the names of the answers that the sender knows to be addresses
    form_id: object = None
    source: Source = field(default_factory=dict)


@dataclass(frozen=True)
class Sender:
    title: str
    read: Callable[[Event], Iterable[Response]]  # gives none for an event that is not a submission
    signature_header: str = ""
    encode: Callable[[bytes], str] = bytes.hex  # how the header writes the HMAC-SHA256
    signed: Callable[[bytes, Headers], bytes] = lambda body, _: body  # what the signature covers
    secret_field: str | None = None  # for one that signs nothing, and puts the secret itself into the body
    has_unique_ids: bool = True
    # For one that sends only ids: the query with which it checks the address, and how to read what is then fetched.
    handshake: Callable[[Mapping[str, str]], tuple[str, str]] | None = None  # gives its token, and the reply
    read_fetched: Callable[[Json], Response] | None = None


def id_text(value: object) -> str:
    if not isinstance(value, str | int | float) or value == "":
        raise TypeError
    return str(value)
