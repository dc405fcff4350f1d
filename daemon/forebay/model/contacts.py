"""Plain data about a person, who is identified by an e-mail address or else by a phone number."""

from dataclasses import dataclass, field
from datetime import datetime

from forebay.model.addresses import address_in, spellings

# An opt-out is sent to other integrations as a submission to this form. Configured names cannot start with "_".
OPT_OUT_FORM = "_opt-out"


def person_of(address: str) -> str:
    """Normalise an e-mail address, so that its spellings are equal. A phone number in E.164 is returned unchanged."""
    return spellings(address)[0]


def is_address(text: str) -> bool:
    """Whether the text is a bare e-mail address, as an opt-out or opt-in requires.

    `Ana <ana@example.com>` is refused.
    """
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
    writes: dict[str, Write] = field(default_factory=dict)  # keyed by the write's name; see connectors/writes.py
    # The position (a string that sorts by time of receipt) of the person's earliest submission. It is kept after that
    # submission is deleted.
    first_seen: str | None = None
    applied: str | None = None  # the position of the newest submission that has been written to the record
    written_at: float = 0
    # Field name -> a digest of the value that Forebay last wrote. While the record has that value, nobody has edited
    # the field.
    unedited: dict[str, str] = field(default_factory=dict)
    # Field name -> (a digest of the value that the record last showed, a time since which it has held that value).
    seen: dict[str, tuple[str, float]] = field(default_factory=dict)
    first_conversion: dict[str, str] = field(default_factory=dict)  # field name -> a digest of its first value
    # Like `applied`, for `http` destinations with `find`: digest of the search -> destination -> position.
    applied_by_search: dict[str, dict[str, str]] = field(default_factory=dict)
    mailed: dict[str, float] = field(default_factory=dict)  # delivery key -> send time, for recent mail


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
    source: str  # the CRM that reported the opt-out, or the Forebay feature that received it
    at: datetime | None = None  # None if the source cannot say when
    spreads: bool = True  # if False, send the opt-out only to CRMs that Forebay has delivered the person to
    # For a change of address: the report is an opt-out only if this former address has opted out.
    former: str | None = field(default=None, repr=False)
    spooled_at: datetime | None = None  # when Forebay accepted the report, if the report then waited in the spool

    def __post_init__(self) -> None:
        object.__setattr__(self, "email", address_in(self.email) or self.email)


@dataclass(frozen=True, slots=True)
class SpooledOptOut:
    report: OptOut
    actor: str | None = None  # for an opt-out that must be audited: who reported it
    # An unsubscribe link's token, which holds the address. It is set if the instance lacked the keys to read the token.
    token: str | None = field(default=None, repr=False)
