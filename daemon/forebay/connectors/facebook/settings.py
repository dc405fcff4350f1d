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
    base_url: WebUrl = "https://graph.facebook.com/v26.0"
    rate: OneOrMore[RateSetting] = (Rate(20, 1),)  # Facebook's own limit grows with the number of leads

    @property
    def endpoint(self) -> str:
        return str(URL(self.base_url).origin())


class FacebookDestination(Destination):
    why_unverifiable = "it only reads"

    form: str
    when_unclear: Literal["hold", "resend"] = "resend"  # safe, since a lead that is fetched twice is stored only once
    max_age: PositiveDuration = 90 * DAY_S  # as long as Facebook keeps a lead

    @property
    def submits_to(self) -> str:
        return self.form
