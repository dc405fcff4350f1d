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
    """The language of the pages, for screen readers and translators."""

    labels: dict[str, str] = Field(default_factory=dict)
    """The label that visitors see for each field, by field name. Without a label, `first_name` is shown as "First
    name".
    """

    thanks_title: str = "Thank you"
    """The heading of the page that confirms a submission."""

    thanks: str = "Your form has been received."
    """The text of the page that confirms a submission."""

    back: str = "Go back"
    """The link that leads back to the form."""

    not_sent_title: str = "Your form was not sent"
    """The heading of the page that reports a refused submission."""

    send: str = "Send"
    """The button of the page on which a visitor corrects their answers. In another `language`, the default is "OK"."""

    choose_again: str = "Please choose {file} again."
    """Shown when a file must be chosen again. It may contain `{file}`."""

    missing: str = "{field} is required."
    """Shown when a `required` field is blank. It may contain `{field}`."""

    bad_text: str = "{field} must be text."
    """Shown when a field of the type `text` is invalid. It may contain `{field}`."""

    bad_email: str = "{field} must be an e-mail address."
    """Shown when a field of the type `email` is invalid. It may contain `{field}`."""

    bad_number: str = "{field} must be a number, such as 12.5."
    """Shown when a field of the type `number` is invalid. It may contain `{field}`."""

    bad_integer: str = "{field} must be a whole number."
    """Shown when a field of the type `integer` is invalid. It may contain `{field}`."""

    bad_phone: str = "{field} must be a phone number."
    """Shown when a field of the type `phone` is invalid. It may contain `{field}`."""

    bad_url: str = "{field} must be a web address, such as www.example.com."
    """Shown when a field of the type `url` is invalid. It may contain `{field}`."""

    bad_date: str = "{field} must be a date, such as 2027-01-31."
    """Shown when a field of the type `date` is invalid. It may contain `{field}`."""

    empty: str = "No field is filled in."
    """Shown when no field is filled in."""

    too_long: str = "What you wrote is too long. Please shorten it."
    """Shown when the answers are too large."""

    file_too_large: str = "Your file is too large. You can send up to {limit} in all."
    """Shown when the files exceed `limits.upload_size`. It may contain `{limit}`."""

    too_many_files: str = "You can send up to {limit} files."
    """Shown when there are more files than `limits.files`. It may contain `{limit}`."""

    no_files: str = "This form does not take files."
    """Shown when files are sent to a form that does not accept them."""

    too_slow: str = "The connection was interrupted. Please try again."
    """Shown when the post stalled or was interrupted."""

    too_often: str = "You have sent this form several times. Please try again in {wait}."
    """Shown when a visitor exceeds the form's `rate_limit`. It may contain `{wait}`."""

    already_sent: str = "This form has already been sent. To send other answers, please reload it."
    """Shown when the post's `_id` was used before, with different answers."""

    busy: str = "Something went wrong on our side. Please try again in a moment."
    """Shown with every 503 reply."""

    broken: str = "This form is not working at the moment. Please contact us in another way."
    """Shown for any problem that a visitor cannot fix, such as a site that is not in `allowed_origins`."""

    sorry_title: str = "Sorry"
    """The heading of the page that shows `bad_link`."""

    bad_link: str = "This link does not work. It may be incomplete or out of date."
    """Shown when a link is incomplete or has expired, or when the form's URL is opened as a page."""

    receipt: str = "We have received your message"
    """The subject and the text of mail to a visitor, if the destination sets neither."""

    this_address: str = "this address"
    """Replaces `{email}` while the person's address cannot be read."""

    unsubscribe_title: str = "Unsubscribe"
    """The footer of this form's marketing mail, and the heading and button of the unsubscribe page."""

    unsubscribe: str = "Stop all marketing mail to {email}?"
    """The question on the unsubscribe page. It may contain `{email}`."""

    unsubscribed_title: str = "You are unsubscribed"
    """The heading that is shown after a person unsubscribes."""

    already_done_title: str = "Already done"
    """The heading that is shown when a person who has unsubscribed opens the link again."""

    unsubscribed: str = "No more marketing mail will go to {email}."
    """The text below `unsubscribed_title` and `already_done_title`. It may contain `{email}`."""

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
    """The captcha service."""

    secret: SecretStr = Field(min_length=1)
    """The secret key from the provider."""

    verify_url: WebUrl | None = None
    """The URL at which tokens are verified. The default is the provider's."""

    action: str | None = None
    """The action that the widget must name. By default, any action is accepted."""

    min_score: float = Field(default=0.5, ge=0, le=1)
    """The lowest score that passes. Only reCAPTCHA v3 uses it."""

    timeout: PositiveDuration = 5
    """How long to wait for the provider's answer."""


class Form(Section):
    destinations: OneOrMore[str]
    """The destinations that each submission is delivered to. With `[]`, submissions are only stored, and
    `forebay backfill` can deliver them later.
    """

    public: bool
    """Whether anyone may post to `/f/NAME`. With `false`, submissions come only through `/v1`, a verified webhook, or
    one of your schedules, outboxes or jobs.
    """

    previous_names: OneOrMore[Name] = ()
    """The form's earlier names. Its old URLs keep working, and its history and idempotency keys carry over."""

    lane: Literal["live", "bulk"] = "live"
    """With `"bulk"`, the form's deliveries wait behind live ones."""

    verbatim: bool = False
    """Store a program's data as it was sent. No field, such as `_id`, `tags[]` or the honeypot, has a special meaning,
    the data may be empty, and only its size and nesting are limited. This is the default for a job's form, unless that
    form is public or has a webhook. Leave it off for a form that visitors fill in.
    """

    rename: dict[str, str] = Field(default_factory=dict)
    """Maps posted field names to new names, as in `{ "Your name" = "name" }`. The other settings use the new names. It
    also applies when earlier submissions are sent.
    """

    required: OneOrMore[str] = ()
    """The fields that must not be blank."""

    types: dict[str, FieldType] = Field(default_factory=dict)
    """The type of each listed field. A blank value passes the check."""

    email_field: str | None = None
    """The field that holds the person's e-mail address. By default, Forebay detects it."""

    phone_field: str | None = None
    """The field that holds the person's phone number. By default, Forebay detects it."""

    country: Annotated[str, AfterValidator(known_country)] | None = None
    """The country that visitors are from, such as `"US"` or `"GB"`. It decides how Forebay reads phone numbers without
    a country code, typed fields, and text in legacy character sets.
    """

    redirect: WebUrl | None = None
    """The page that a browser is sent to after a successful post. The default is a built-in page."""

    allowed_origins: Annotated[OneOrMore[Origin], Field(min_length=1)] | None = None
    """The sites whose pages may post to the form, such as `"https://example.com"`. By default, any site may."""

    honeypot: str = "_gotcha"
    """The name of a hidden field that only a bot would fill in."""

    captcha: Captcha | None = None
    """Verifies a captcha with each post."""

    quarantine_when: str | None = None
    """A template expression. If it is true, the submission is held in quarantine as likely spam."""

    rate_limit: RateSetting | None = None
    """How often each visitor may post, such as `"5/min"`. Further posts get a 429 reply with `Retry-After`. Refused
    posts and merged repeats do not count.
    """

    record_visitor: bool = False
    """Store the visitor's IP address and browser, so that templates can use them."""

    uploads: bool = False
    """Whether the form accepts files. It needs `server.public_url`."""

    link_lifetime: PositiveDuration = 7 * 86400
    """How long a file's download link works after the submission's last delivery."""

    texts: Texts = Field(default_factory=Texts)
    """The texts of the form's pages. The defaults come from `[texts]`, or else are in English."""

    webhook: Webhook | None = None
    """Accepts submissions from a form builder or another service."""

    expect_every: PositiveDuration | None = None
    """Fire an alert if the form receives no submission for this long, such as `"24h"`."""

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
