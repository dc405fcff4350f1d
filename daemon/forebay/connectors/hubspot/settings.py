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
    """The API's URL."""

    token: HeaderSecret | None = None
    """An access token, which is required unless you use OAuth. It needs the scopes `crm.objects.contacts.read` and
    `crm.objects.contacts.write`, and `communication_preferences.read_write` for opt-outs.
    """

    api_version: str = Field(default=DATED_VERSION, pattern=r"^(v3|\d{4}-\d\d)$")
    """The version of HubSpot's API. The default version enforces the account's rules on required properties, which
    `check --live` cannot see. `"2026-03"` and `"v3"` do not enforce them, but HubSpot retires both in September 2027.
    """

    subscription_types: OneOrMore[int] | None = None
    """The ids of the subscription types whose opt-outs count as an opt-out from marketing. The default is all types
    except One to One and Customer Service Communication. With `[]`, only "unsubscribed from all" counts.
    """

    rate: OneOrMore[RateSetting] = (Rate(100, 10), Rate(250_000, DAY_S))

    @property
    def deliveries_per_call(self) -> int:
        return 100


class HubSpotDestination(CrmDestination):
    field_names = r"[a-z0-9_]+"
