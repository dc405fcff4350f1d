"""Settings of the `mailchimp` type."""

import re
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, model_validator

from forebay.config.http import HeaderSecret
from forebay.config.section import OneOrMore, WebUrl
from forebay.connectors.crm.fields import ADDRESS_PARTS
from forebay.connectors.crm.settings import CrmDestination, CrmIntegration, Mapped
from forebay.templates.render import FieldMap

GROUP = "groups."  # a group is mapped as this prefix followed by its title or id


class MailchimpIntegration(CrmIntegration):
    calls_per_new_person = 2
    base_path = "/3.0"

    base_url: WebUrl
    """The API's URL."""

    api_key: HeaderSecret
    """Mailchimp's API key. Its ending, such as `-us6`, determines the API's URL."""

    webhook_secret: Annotated[SecretStr, Field(min_length=16)] | None = None
    """A secret of 16 or more characters that turns on the webhook for opt-outs. Register
    `PUBLIC_URL/hooks/mailchimp/INTEGRATION/SECRET` with Mailchimp.
    """

    webhook_signing_secret: OneOrMore[SecretStr] = ()
    """The secret that Mailchimp shows when you create the webhook, or a list with one for each audience. If it is set,
    each call must have a signature from the last five minutes.
    """

    concurrency: int = Field(default=8, ge=1, le=10_000)
    """The most calls in flight at once. Mailchimp allows 10 simultaneous connections for each user."""

    @model_validator(mode="before")
    @classmethod
    def _key_names_its_data_centre(cls, table: dict[str, object]) -> dict[str, object]:
        if "base_url" in table:
            return table
        if not (suffix := re.search(r"-([a-z]+\d+)\s*$", str(table.get("api_key")))):
            raise ValueError('api_key: expected a key that ends in its data centre, such as "-us6"')
        return table | {"base_url": f"https://{suffix[1]}.api.mailchimp.com/3.0"}

    @model_validator(mode="after")
    def _signed_webhook_has_a_url(self) -> Self:
        if self.webhook_signing_secret and not self.webhook_secret:
            raise ValueError("webhook_signing_secret needs webhook_secret, which is part of the webhook's URL")
        return self


class MailchimpDestination(CrmDestination):
    field_names = rf"[A-Z0-9_]+(\.({'|'.join(ADDRESS_PARTS)}))?"
    is_mailing_list = True

    audience: str = Field(pattern=r"^\w+$")
    """The id of the audience (list)."""

    fields: Mapped = Field(default_factory=dict)
    """Templates for the member's fields, by merge tag, such as `FNAME`. An address is mapped in parts: `ADDRESS.addr1`,
    `.city`, `.state` and `.zip`, and optionally `.addr2` and `.country`.
    """

    tags: OneOrMore[str] = ()
    """Templates for tags. Each answer becomes a tag of its own. Tags are added, and never removed."""

    groups: dict[str, str] = Field(default_factory=dict)
    """Templates by a group category's title or id, as in `groups.Interests = "{{ data.topics }}"`. Answers are matched
    with a group's name or id. Groups are only added, except in a category that allows only one group.
    """

    double_opt_in: bool = False
    """With `true`, new members are `pending`, and Mailchimp asks them to confirm."""

    purpose: Literal["marketing"] = "marketing"
    """A Mailchimp destination is always marketing."""

    consent_waived: bool = False
    """Set this to `true` if submitting the form is itself the consent. Otherwise `consent_field` is required."""

    @property
    def crm(self) -> str:
        return f"{self.integration}/{self.audience}"

    @cached_property
    def sources(self) -> Mapped:
        return super().sources | {GROUP + title: source for title, source in self.groups.items()}

    def field_of(self, name: str) -> str:
        return name if name.startswith(GROUP) else name.partition(".")[0]

    @cached_property
    def tag_map(self) -> FieldMap:
        return FieldMap("tags", {str(number): tag for number, tag in enumerate(self.tags, 1)})

    @model_validator(mode="after")
    def _consent_is_considered(self) -> Self:
        if self.consent_field is None and not self.consent_waived:
            raise ValueError("set consent_field, or consent_waived = true if submitting is itself the consent")
        _ = self.tag_map
        return self

    def _hint(self, name: str) -> str:
        return "use its merge tag, such as FNAME or ADDRESS.city"
