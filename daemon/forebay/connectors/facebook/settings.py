"""Settings of the `facebook` type.

A webhook with `sender = "facebook"` gets an integration and a destination of this type automatically.
"""

from typing import Literal

from yarl import URL

from forebay.config.destinations import Destination
from forebay.config.http import HeaderSecret
from forebay.config.integrations import Integration
from forebay.config.section import OneOrMore, WebUrl
from forebay.config.units import DAY_S, PositiveDuration, Rate, RateSetting


class FacebookIntegration(Integration):
    access_token: HeaderSecret
    """The token with which leads are fetched. Set it in the form's webhook, not here."""

    base_url: WebUrl = "https://graph.facebook.com/v26.0"
    """The API's URL, including its version."""

    rate: OneOrMore[RateSetting] = (Rate(20, 1),)
    """The quota, or a list of quotas that all apply. Facebook's own limit grows with the number of leads."""

    @property
    def endpoint(self) -> str:
        return str(URL(self.base_url).origin())


class FacebookDestination(Destination):
    why_unverifiable = "it only reads"

    form: str
    """The form that each fetched lead is submitted to. It cannot be changed."""

    when_unclear: Literal["hold", "resend"] = "resend"
    """What to do when a fetch has an unclear outcome. Fetching again is safe, since a lead that is fetched twice is
    stored only once.
    """

    max_age: PositiveDuration = 90 * DAY_S
    """A lead that has not been fetched by this age is dead, with the reason `expired`. The default is as long as
    Facebook keeps a lead.
    """

    @property
    def submits_to(self) -> str:
        return self.form
