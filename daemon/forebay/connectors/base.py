"""The interface between the engine and a connector. Connectors use neither SQL nor AMQP."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from pydantic import SecretStr

from forebay.config.destinations import Destination
from forebay.config.forms import Texts
from forebay.config.integrations import Integration
from forebay.connectors.attempt import Attempt, Vault
from forebay.contacts.store import NO_ADDRESS, Contact
from forebay.model.contacts import OptOut
from forebay.model.deliveries import Claim
from forebay.model.outcomes import Absent, Done, Rejected
from forebay.model.submissions import Submission, Upload
from forebay.templates.masking import Mask
from forebay.templates.render import Variables

if TYPE_CHECKING:
    from forebay.connectors.net.auth import Client
    from forebay.connectors.net.pages import Page, PageRequest


Settings = TypeVar("Settings", bound=Destination)


@dataclass(slots=True)
class Delivery(Generic[Settings]):
    """One submission at one destination, with everything that the connector needs for one attempt."""

    key: str
    destination: str
    settings: Settings
    submission: Submission
    attempt: Attempt = field(default_factory=Attempt)
    claim: Claim | None = None  # None for a preview or a reconciliation
    # The engine sets the following fields only if the destination's settings need them.
    locked_contact: Contact | None = None
    unsubscribe_url: str = ""
    texts: Texts | None = None  # the form's wording, for mail to a visitor
    uploads: Sequence[Upload] = ()
    is_trusted: bool = False  # the submission came from a holder of a token, and not from the public
    mask: Mask | None = None  # for a masked preview; `submission` is then the mask's stand-in
    visible_forms: Sequence[str] | None = None  # for a preview whose user is limited to these forms

    @property
    def contact(self) -> Contact:
        """The locked person whom this delivery is about. Raises `Rejected` if the submission identifies nobody."""
        if self.locked_contact is None:
            raise Rejected(NO_ADDRESS)
        return self.locked_contact

    @property
    def results(self) -> Mapping[str, Mapping[str, Any]]:
        """The results of the destinations in the `after` setting: destination name -> its `id`, `url` and `json`."""
        return self.submission.results

    def variables(self, **extras: Any) -> Variables:
        mask = self.mask
        values = Variables(
            mask.submission if mask else self.submission, self.key, unsubscribe_url=self.unsubscribe_url, **extras
        )
        return values.masked_by(mask) if mask else values


class OptOutPage(NamedTuple):
    found: list[tuple[str, datetime | None]]  # (e-mail address, the earliest possible time of its opt-out)
    next: str | None


class Callback(NamedTuple):
    """A webhook request that a vendor has sent to `/hooks/TYPE/INTEGRATION/SECRET`."""

    integration: str
    config: Any  # the integration's settings
    headers: Mapping[str, str]
    body: bytes
    fields: Mapping[str, Any]


class Mismatch(StrEnum):
    MISSING = "missing"
    DUPLICATED = "duplicated"
    FIRST_CONVERSION = "first_conversion"
    CONSENT = "consent"


class Discrepancy(NamedTuple):
    kind: Mismatch
    detail: str  # must not quote the value of a lead's field


class Check(NamedTuple):
    name: str
    ok: bool | None  # None if the check could not be run
    detail: str = ""


class Connector(ABC, Generic[Settings]):
    """One integration's API. Each method returns its result, or raises a `NotDone` outcome that says why it failed."""

    # True while calls that another instance started, when it owned this integration, may still be running in other
    # processes. While this is true, the engine does not treat an expired claim as an unclear outcome.
    has_unadopted_calls = False

    @abstractmethod
    def __init__(self, config: Integration, destinations: Mapping[str, Settings], vault: Vault) -> None: ...

    @abstractmethod
    async def send(self, delivery: Delivery[Settings]) -> Done: ...

    @abstractmethod
    async def preview(self, delivery: Delivery[Settings]) -> dict[str, Any]:
        """Return the request that `send` would make, without credentials and without calling the API.

        Build it with the code that `send` uses. For a masked preview, this runs again on a masked delivery.
        """

    @abstractmethod
    async def handshake(self) -> str | None:
        """Open a test connection, and return its TLS version, or None without TLS. Raises `OSError` on failure."""

    @abstractmethod
    async def aclose(self) -> None: ...

    def capacity(self, destination: str) -> float:
        """How many of a destination's deliveries may be in progress at once. The others wait in their queue."""
        return math.inf

    def attempt_ended(self, claim: Claim, *, recorded: bool) -> None:
        """Called when the engine has finished with a claim. `recorded` says whether the outcome is in the ledger."""

    async def verify(self, delivery: Delivery[Settings]) -> Done | None:
        """Find out what an unclear attempt did. The engine calls this before any further `send` of that delivery.

        Returns `Done` if the delivery is complete, and None if `send` may safely run now. Raises `Absent` if there is
        no trace of the attempt; the engine then sends again once `settle` has passed.
        """
        raise Rejected("it cannot be checked")

    async def inspect(self, delivery: Delivery[Settings]) -> list[Discrepancy]:
        """Compare the destination's data with what a finished delivery should have written, for `forebay reconcile`."""
        try:
            await self.verify(delivery)
        except Absent as absent:
            return [Discrepancy(Mismatch.MISSING, absent.cause)]
        return []

    async def probe(self, attempt: Attempt) -> Done | None:
        """Make a harmless call to see whether the API is available. None if the API has no such call."""
        return None

    async def sign_in(self, attempt: Attempt) -> Done | None:
        """Test the credentials without writing anything. Returns None if the API offers no such test."""
        return await self.probe(attempt)

    async def mapping_faults(self, settings: Settings, attempt: Attempt) -> list[str] | None:
        """Check a destination's field mapping, and return one message for each problem.

        Returns None if the API does not describe its fields.
        """
        return None

    async def send_opt_out(self, delivery: Delivery[Settings]) -> Done:
        """Tell the destination that the submission's person has opted out."""
        raise Rejected("this destination does not accept opt-outs")

    async def poll_opt_outs(
        self, settings: Settings, since: datetime | None, page: str | None, attempt: Attempt
    ) -> OptOutPage:
        """Fetch one page of the people who opted out at the destination.

        The page may include opt-outs from before `since`.
        """
        return OptOutPage([], None)

    async def get_page(self, request: "PageRequest", attempt: Attempt) -> "Page":
        """Fetch one page of a listing from this API."""
        raise Rejected("this type of integration cannot fetch a listing")

    def account(self) -> tuple["Client", str]:
        """Return this connector's authenticated HTTP client and the API's root URL.

        A destination of another type can then share the account, as when an `http` destination calls a CRM's API.
        `Integration.other_types` lists the types that may do so.
        """
        raise TypeError("other types cannot use this integration")

    @classmethod
    def on_account(cls, config: Integration, client: "Client", root: str) -> "Connector[Any]":
        """Build a connector that shares another connector's account, using the client and root URL from its
        `account()`.
        """
        raise TypeError("this type needs an integration of its own")

    @classmethod
    def callback_secret(cls, config: Any) -> SecretStr | None:
        """Return the secret part of the URL to which the vendor sends webhooks, or None if there is no such URL."""
        return None

    @classmethod
    def opt_outs_in(cls, callback: Callback) -> list[OptOut]:
        """Read the opt-outs from a vendor's webhook request. Raises `Unauthorized` if its signature is wrong."""
        return []
