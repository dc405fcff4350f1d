"""Settings of the `close` type."""

import re
from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from forebay.config.http import HeaderSecret
from forebay.config.section import OneOrMore, WebUrl, suggest
from forebay.config.units import Duration, Rate, RateSetting
from forebay.connectors.crm.settings import CrmDestination, Mapped, OAuthIntegration
from forebay.templates import escaping
from forebay.templates.render import EVERY_FIELD, Template


class CloseIntegration(OAuthIntegration):
    calls_per_new_person = 3
    base_path = "/api/v1"
    token_path = "/oauth2/token/"
    secret_setting = "api_key"

    base_url: WebUrl = "https://api.close.com/api/v1"
    """The API's URL."""

    api_key: HeaderSecret | None = None
    """Close's API key. It is required unless you use OAuth."""

    rate: OneOrMore[RateSetting] = (Rate(20, 1),)


CLOSE_FIELDS = (
    *("name", "description", "url", "status", "status_id"),
    *("contact.name", "contact.title", "contact.phone", "contact.email"),
)


class CloseDestination(CrmDestination):
    field_names = "|".join([*map(re.escape, CLOSE_FIELDS), r"(contact\.)?custom\.l?cf_\w+"])
    address_field = "contact.email"

    fields: Mapped = Field(default_factory=dict)
    """Templates for the lead's fields, by these names: `name`, `description`, `url`, `status`, `status_id`,
    `custom.cf_…`, `contact.name`, `contact.title`, `contact.phone` and `contact.custom.cf_…`.
    """

    settle: Duration = 600
    """How long Close's search may take to show a new lead, which can be minutes. If it takes longer than this after an
    unclear create, the lead can be duplicated.
    """

    note: str = "Form: {{ form }}\n" + EVERY_FIELD
    """A template for the note that is added to the lead. The default lists the form and every field, and `""` adds no
    note. The note ends with the delivery's key, by which a retry recognises it.
    """

    @cached_property
    def note_template(self) -> Template:
        return Template("note", self.note, escaping.TEXT)

    @model_validator(mode="after")
    def _note_compiles(self) -> Self:
        _ = self.note_template
        return self

    def _hint(self, name: str) -> str:
        return suggest(name, [*CLOSE_FIELDS, "custom.cf_…", "contact.custom.cf_…"])
