"""Settings of the `hubspot` type."""

from pydantic import Field

from forebay.config.http import HeaderSecret
from forebay.config.section import OneOrMore, WebUrl
from forebay.config.units import DAY_S, Rate, RateSetting
from forebay.connectors.crm.settings import CrmDestination, OAuthIntegration

DATED_VERSION = "2026-09"


class HubSpotIntegration(OAuthIntegration):
    calls_per_new_person = 2
    token_path = f"/oauth/{DATED_VERSION}/token"

    base_url: WebUrl = "https://api.hubapi.com"
    token: HeaderSecret | None = None
    api_version: str = Field(default=DATED_VERSION, pattern=r"^(v3|\d{4}-\d\d)$")
    subscription_types: OneOrMore[int] | None = None
    rate: OneOrMore[RateSetting] = (Rate(100, 10), Rate(250_000, DAY_S))

    @property
    def deliveries_per_call(self) -> int:
        return 100


class HubSpotDestination(CrmDestination):
    field_names = r"[a-z0-9_]+"
