"""Settings of the `slack` type: an incoming webhook."""

from functools import cached_property
from typing import Self

from pydantic import SecretStr, model_validator
from yarl import URL

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.config.section import OneOrMore, WebUrl, parse_url
from forebay.config.units import Rate, RateSetting
from forebay.templates import escaping
from forebay.templates.render import EVERY_FIELD, Template


class SlackIntegration(Integration):
    webhook_url: SecretStr
    """The URL of a Slack incoming webhook."""

    base_url: WebUrl | None = None
    """Replaces the scheme and host of `webhook_url`."""

    rate: OneOrMore[RateSetting] = (Rate(1, 1),)

    @property
    def endpoint(self) -> str:
        return str(self.url.origin())

    @property
    def url(self) -> URL:
        hook = parse_url(self.webhook_url.get_secret_value().strip(), "https", "http")
        return URL(self.base_url.rstrip("/") + hook.raw_path_qs, encoded=True) if self.base_url else hook

    @model_validator(mode="after")
    def _url_is_valid(self) -> Self:
        _ = self.url
        return self


class SlackDestination(Destination):
    text: str = "New submission to {{ form }}\n" + EVERY_FIELD
    """A template for the message. The default lists the form and every field. Values cannot mention anyone or disguise
    a link.
    """

    formatting: bool = False
    """Turns on Slack's formatting, such as `*bold*`. This also applies to a visitor's text."""

    @cached_property
    def template(self) -> Template:
        return Template("text", self.text, escaping.SLACK)

    @model_validator(mode="after")
    def _text_compiles(self) -> Self:
        _ = self.template
        return self
