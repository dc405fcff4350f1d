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
    integration: str | None = None
    privacy: str | None = None
    integrations: dict[str, str] = Field(default_factory=dict)

    def of(self, role: OwnerRole, integration: str = "") -> str:
        named = self.integrations.get(integration) if role == "integration" else None
        return named or getattr(self, role) or self.on_call


class AlertMail(MailServer):
    sender: AlertAddress = Field(alias="from")
    to: OneOrMore[AlertAddress] = Field(min_length=1)


class Alerts(Section):
    webhook: SecretUrl | None = None
    slack: SecretUrl | None = None
    mail: AlertMail | None = None
    ca_file: CaFile | None = None
    console_url: WebUrl | None = None
    hold: Duration = 60
    window: PositiveDuration = 3600
    quarantine_growth: PositiveInt = 20
    owners: Owners = Owners()

    @property
    def channels(self) -> list[str]:
        return [name for name in ("webhook", "slack", "mail") if getattr(self, name)]


class Retention(Section):
    ended: PositiveDuration = 30 * DAY_S
    dead: PositiveDuration = 90 * DAY_S
    warning: Duration = 7 * DAY_S
    audit: PositiveDuration = 365 * DAY_S

    @property
    def waits_for_alert(self) -> bool:
        """Whether undelivered submissions are deleted only after an alert has been sent: true unless `dead` is set."""
        return "dead" not in self.model_fields_set

    @model_validator(mode="after")
    def _dead_are_kept_longest(self) -> Self:
        if self.dead < self.ended:
            raise ValueError("dead is shorter than ended; what was never delivered must be kept at least as long")
        return self
