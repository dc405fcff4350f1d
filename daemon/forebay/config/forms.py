"""A form accepts submissions and names their destinations."""

import re
from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, ValidationInfo, field_validator, model_validator

from forebay.config.section import Name, OneOrMore, Section, WebUrl, parse_url, require_known
from forebay.config.units import PositiveDuration, RateSetting
from forebay.config.webhooks import Webhook
from forebay.model.exact_json import gather
from forebay.model.phones import known_country
from forebay.model.spelling import Names
from forebay.templates.render import Condition

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# On a translated page, these read better than English defaults would.
_IN_ANY_LANGUAGE = {"send": "OK", "choose_again": "{file}"}


def _base_language(tag: str) -> str:
    return tag.partition("-")[0].lower()


class Texts(Section):
    language: str = Field(default="en", pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*$")
    labels: dict[str, str] = Field(default_factory=dict)  # field name -> the label shown to visitors

    thanks_title: str = "Thank you"
    thanks: str = "Your form has been received."
    back: str = "Go back"

    not_sent_title: str = "Your form was not sent"
    send: str = "Send"
    choose_again: str = "Please choose {file} again."
    missing: str = "{field} is required."
    bad_text: str = "{field} must be text."
    bad_email: str = "{field} must be an e-mail address."
    bad_number: str = "{field} must be a number, such as 12.5."
    bad_integer: str = "{field} must be a whole number."
    bad_phone: str = "{field} must be a phone number."
    bad_url: str = "{field} must be a web address, such as www.example.com."
    bad_date: str = "{field} must be a date, such as 2027-01-31."
    empty: str = "No field is filled in."
    too_long: str = "What you wrote is too long. Please shorten it."
    file_too_large: str = "Your file is too large. You can send up to {limit} in all."
    too_many_files: str = "You can send up to {limit} files."
    no_files: str = "This form does not take files."
    too_slow: str = "The connection was interrupted. Please try again."
    too_often: str = "You have sent this form several times. Please try again in {wait}."
    already_sent: str = "This form has already been sent. To send other answers, please reload it."
    busy: str = "Something went wrong on our side. Please try again in a moment."
    broken: str = "This form is not working at the moment. Please contact us in another way."

    sorry_title: str = "Sorry"
    bad_link: str = "This link does not work. It may be incomplete or out of date."

    receipt: str = "We have received your message"
    this_address: str = "this address"
    unsubscribe_title: str = "Unsubscribe"
    unsubscribe: str = "Stop all marketing mail to {email}?"
    unsubscribed_title: str = "You are unsubscribed"
    already_done_title: str = "Already done"
    unsubscribed: str = "No more marketing mail will go to {email}."

    @field_validator("*")
    @classmethod
    def _placeholders_are_known(cls, text: object, info: ValidationInfo) -> object:
        if isinstance(text, str) and info.field_name:
            known = _PLACEHOLDER.findall(cls.model_fields[info.field_name].default)
            require_known("a placeholder", _PLACEHOLDER.findall(text), known)
        return text

    def with_defaults(self, site: "Texts") -> "Texts":
        """These texts, with the site's texts for those that are not set. Texts in another language are not mixed in."""
        own = self.model_dump(exclude_unset=True)
        if "language" in own and _base_language(self.language) != _base_language(site.language):
            return self
        return site.model_copy(update=own | {"labels": site.labels | self.labels})

    def fill(self, name: str, **values: str) -> str:
        is_untranslated = name not in self.model_fields_set and _base_language(self.language) != "en"
        text = _IN_ANY_LANGUAGE[name] if is_untranslated and name in _IN_ANY_LANGUAGE else getattr(self, name)
        return _PLACEHOLDER.sub(lambda match: values[match[1]], text)

    def label(self, field: str) -> str:
        """The field's entry in `labels`. By default, `first_name` and `firstName` both become "First name"."""
        if field in self.labels:
            return self.labels[field]
        if " " not in field:
            field = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda match: " " + match[0].lower(), field)
            field = re.sub(r"(?i)[_.\[\]]+|(?<!\be)-", " ", "email" if field == "_replyto" else field).strip()
        return field[:1].upper() + field[1:]


FieldType = Literal["text", "email", "number", "integer", "phone", "url", "date"]


def _origin(text: str) -> str:
    """Normalise a URL to the form that a browser sends in the Origin header."""
    url = parse_url(text.strip(), "https", "http")
    if url.path != "/" or url.query_string or "*" in text:
        raise ValueError('expected a scheme and a host alone, such as "https://example.com"')
    return str(url.origin())


Origin = Annotated[str, AfterValidator(_origin)]


class Captcha(Section):
    provider: Literal["turnstile", "hcaptcha", "recaptcha"]
    secret: SecretStr = Field(min_length=1)
    verify_url: WebUrl | None = None  # by default, the provider's URL
    action: str | None = None
    min_score: float = Field(default=0.5, ge=0, le=1)  # used only by reCAPTCHA v3
    timeout: PositiveDuration = 5


class Form(Section):
    destinations: OneOrMore[str]  # if empty, submissions are only stored
    public: bool
    previous_names: OneOrMore[Name] = ()
    lane: Literal["live", "bulk"] = "live"
    verbatim: bool = False  # the data is a program's values, in which no field has a special meaning
    rename: dict[str, str] = Field(default_factory=dict)
    required: OneOrMore[str] = ()
    types: dict[str, FieldType] = Field(default_factory=dict)
    email_field: str | None = None
    phone_field: str | None = None
    # The country to assume for phone numbers that are written without a country code.
    country: Annotated[str, AfterValidator(known_country)] | None = None
    redirect: WebUrl | None = None
    allowed_origins: Annotated[OneOrMore[Origin], Field(min_length=1)] | None = None
    honeypot: str = "_gotcha"
    captcha: Captcha | None = None
    quarantine_when: str | None = None
    rate_limit: RateSetting | None = None
    record_visitor: bool = False  # store the visitor's IP address and browser
    uploads: bool = False
    link_lifetime: PositiveDuration = 7 * 86400
    texts: Texts = Field(default_factory=Texts)
    webhook: Webhook | None = None
    expect_every: PositiveDuration | None = None

    @cached_property
    def field_names(self) -> Names:
        """The field names that the configuration has for this form. The loader adds those that destinations read."""
        return Names([*self.rename, *self.required, *self.types])

    def new_names(self, names: Collection[str]) -> dict[str, str]:
        """Apply `rename` to the names of one submission's fields. Returns old name -> new name."""
        meant = zip(names, self.field_names.matched(names), strict=True)
        return {name: self.rename[old] for name, old in meant if old in self.rename}

    def renamed(self, stored: dict[str, Any]) -> dict[str, Any]:
        """Apply `rename` to the fields of a submission that was stored before the form had that setting."""
        if not self.rename:
            return stored
        results = set(self.rename.values())  # these names may have been renamed once already
        due = {old: new for old, new in self.new_names(stored).items() if old not in results and new not in stored}
        return gather((due.get(name, name), value) for name, value in stored.items()) if due else stored

    @property
    def is_trusted(self) -> bool:
        """Whether only holders of a token can submit to the form."""
        return not (self.public or self.webhook)

    @cached_property
    def quarantine_rule(self) -> Condition | None:
        return None if self.quarantine_when is None else Condition("quarantine_when", self.quarantine_when)

    @model_validator(mode="after")
    def _rule_compiles(self) -> Self:
        _ = self.quarantine_rule
        return self

    @field_validator("destinations")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(names)) < len(names):
            raise ValueError("a destination is listed twice")
        return names
