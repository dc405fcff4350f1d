"""Settings of the `salesforce` type."""

from pydantic import Field

from forebay.config.http import HeaderSecret
from forebay.config.section import OneOrMore, WebUrl
from forebay.config.units import DAY_S, Rate, RateSetting
from forebay.connectors.crm.settings import CrmDestination, OAuthIntegration


class SalesforceIntegration(OAuthIntegration):
    calls_per_new_person = 3
    token_path = "/services/oauth2/token"
    needs_refresh_token = False

    base_url: WebUrl
    """The URL of your My Domain, such as `"https://acme.my.salesforce.com"`."""

    token: HeaderSecret | None = None
    """A fixed access token, for trials. Otherwise, set `client_id` and `client_secret`."""

    api_version: str = Field(default="v62.0", pattern=r"^v\d+\.0$")
    """The version of Salesforce's API."""

    rate: OneOrMore[RateSetting] = (Rate(100_000, DAY_S),)
    concurrency: int = Field(default=5, ge=1, le=10_000)
    """The most calls in flight at once. The smallest orgs allow five long-running calls at once."""

    @property
    def deliveries_per_call(self) -> int:
        return 200


class SalesforceDestination(CrmDestination):
    """A destination whose mapping uses the field names of a Salesforce lead."""
