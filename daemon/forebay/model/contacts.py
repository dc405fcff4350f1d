"""Plain data about a person, who is identified by an e-mail address or else by a phone number."""

from dataclasses import dataclass, field
from datetime import datetime

from forebay.model.addresses import address_in, spellings

# An opt-out is sent to other integrations as a submission to this form. Configured names cannot start with "_".
OPT_OUT_FORM = "_opt-out"


def person_of(address: str) -> str:
    """Normalise an address, so that all of its spellings are equal. A phone number in E.164 is returned unchanged."""
    return spellings(address)[0]


def is_address(text: str) -> bool:
    """Whether the text is a bare address, as an opt-out or opt-in requires. `Ana <ana@example.com>` is refused."""
    return "<" not in text and address_in(text) is not None


@dataclass(slots=True)
class Write:
    """A write to a remote record that must not be made twice. Times are Unix times."""

    delivery_key: str | None
    unclear_until: float = 0  # until `finished_at` is set, a search may miss the write up to this time
    finished_at: float | None = None  # when the write was confirmed
    remote_id: str | None = field(default=None, repr=False)


@dataclass(slots=True)
class SyncState:
    """What Forebay remembers about one person at one CRM or API. Times are Unix times."""

    remote_id: str | None = field(default=None, repr=False)
    writes: dict[str, Write] = field(default_factory=dict)  # by name; see connectors/writes.py
    first_seen: str | None = None  # the position of the earliest submission; kept after that is purged
    applied: str | None = None  # the position of the newest submission written
    written_at: float = 0
    # By field, a digest of the value that Forebay last wrote. While the record has that value, nobody has edited it.
    unedited: dict[str, str] = field(default_factory=dict)
    # By field, a digest of the value that the record last showed, and a time since which it has held that value.
    seen: dict[str, tuple[str, float]] = field(default_factory=dict)
    first_conversion: dict[str, str] = field(default_factory=dict)  # a digest of each field's value
    # Like `applied`, for destinations with `find`: by a digest of the search, and then by destination.
    applied_by_search: dict[str, dict[str, str]] = field(default_factory=dict)
    mailed: dict[str, float] = field(default_factory=dict)  # recent mail, by delivery key


@dataclass(slots=True)
class CrmScope:
    """A CRM account or an audience: a place that keeps one record for each person."""

    destinations: list[str]
    # True if the service mails its members itself. It is then sent every opt-out, even for a person whom Forebay never
    # delivered there.
    is_mailing_list: bool
    # True for the user's own application, which is also sent the opt-outs that a CRM reported.
    hears_all: bool = False


@dataclass(frozen=True, slots=True)
class ConsentStatus:
    opted_out: bool = False
    shown_by: tuple[str, ...] = ()  # the CRMs that hold the opt-out, even if it was lifted at Forebay


@dataclass(frozen=True, slots=True)
class OptOut:
    """A report that someone has opted out."""

    email: str = field(repr=False)
    source: str  # the CRM that reported it, or the Forebay feature that received it
    at: datetime | None = None  # None if the source cannot say when
    spreads: bool = True  # if false, it is sent only to CRMs that Forebay has delivered the person to

    def __post_init__(self) -> None:
        object.__setattr__(self, "email", address_in(self.email) or self.email)


@dataclass(frozen=True, slots=True)
class NewAddress(OptOut):
    """Someone has changed their address. It is an opt-out only if their former address had opted out."""

    former: str = field(default="", repr=False)
