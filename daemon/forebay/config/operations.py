"""The `[alerts]` and `[retention]` configuration sections."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, SecretStr, model_validator

from forebay.config.mail import MailServer
from forebay.config.section import CaFile, OneOrMore, Section, WebUrl, parse_url
from forebay.config.units import DAY_S, Duration, PositiveDuration

OwnerRole = Literal["on_call", "integration", "privacy"]


def _secret_url(url: SecretStr) -> SecretStr:
    parse_url(url.get_secret_value(), "https", "http")
    return url


SecretUrl = Annotated[SecretStr, AfterValidator(_secret_url)]
AlertAddress = Annotated[str, Field(pattern=r"^[^\r\n]+@[^\r\n]+$")]


class Owners(Section):
    """The people whom alerts name. A role that is not set defaults to the on-call person."""

    on_call: str = "on-call"
    """The person or team that is on call. This can be any text, and is sent as written."""

    integration: str | None = None
    """The owner of alerts about integrations. The default is `on_call`."""

    privacy: str | None = None
    """The owner of alerts about privacy. The default is `on_call`."""

    integrations: dict[str, str] = Field(default_factory=dict)
    """An owner for each named integration, which takes precedence over `integration`."""

    def of(self, role: OwnerRole, integration: str = "") -> str:
        named = self.integrations.get(integration) if role == "integration" else None
        return named or getattr(self, role) or self.on_call


class AlertMail(MailServer):
    sender: AlertAddress = Field(alias="from")
    """The address that alerts are sent from."""

    to: OneOrMore[AlertAddress] = Field(min_length=1)
    """The addresses that alerts are sent to."""


class Alerts(Section):
    webhook: SecretUrl | None = None
    """A URL that receives each alert as a JSON POST with `id`, `status`, `alert`, `subject`, `summary`, `owner`,
    `since` and `text`. `status` is `firing` or `resolved`, and `since` is when the condition was first seen.
    """

    slack: SecretUrl | None = None
    """The URL of a Slack incoming webhook that receives alerts."""

    mail: AlertMail | None = None
    """Sends alerts by e-mail."""

    ca_file: CaFile | None = None
    """The certificate authorities for `webhook`, `slack` and `mail`. The default is the system's authorities."""

    console_url: WebUrl | None = None
    """The console's URL, which is added to each notification."""

    hold: Duration = 60
    """How long a condition must last before its alert fires, and how long it must be gone before the alert clears."""

    window: PositiveDuration = 3600
    """The period in which an event counts as new for the alerts `dead_letters`, `left_out` and `quarantine`."""

    quarantine_growth: PositiveInt = 20
    """The number of new submissions in quarantine that fires the `quarantine` alert."""

    owners: Owners = Owners()
    """The people whom alerts name as responsible."""

    @property
    def channels(self) -> list[str]:
        return [name for name in ("webhook", "slack", "mail") if getattr(self, name)]


class Retention(Section):
    ended: PositiveDuration = 30 * DAY_S
    """A submission is deleted this long after its last delivery ended."""

    dead: PositiveDuration = 90 * DAY_S
    """Replaces `ended` for a submission that has a dead delivery, and must not be shorter than `ended`. A submission in
    quarantine is deleted this long after it was received.
    """

    warning: Duration = 7 * DAY_S
    """The `expiring` alert fires this long before a submission is deleted under `dead`."""

    audit: PositiveDuration = 365 * DAY_S
    """How long the audit log is kept."""

    @property
    def waits_for_alert(self) -> bool:
        """Whether undelivered submissions are deleted only after an alert has been sent: true unless `dead` is set."""
        return "dead" not in self.model_fields_set

    @model_validator(mode="after")
    def _dead_are_kept_longest(self) -> Self:
        if self.dead < self.ended:
            raise ValueError("dead is shorter than ended; what was never delivered must be kept at least as long")
        return self
