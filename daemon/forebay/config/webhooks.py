"""The `[forms.NAME.webhook]` section, with which a form takes submissions from another service."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, model_validator

from forebay.config.http import HeaderSecret
from forebay.config.previous_names import GROUPS
from forebay.config.section import OneOrMore, Section

Secret = Annotated[SecretStr, Field(min_length=1)]

_UNSIGNED = ("jotform", "generic")
# These senders post only a lead's id. The connector type with the sender's name fetches the answers.
_FETCHED = ("facebook",)
_ONLY_FOR = {
    "id_field": ("generic",),
    "fields_at": ("generic",),
    "verify_token": _FETCHED,
    "access_token": _FETCHED,
}


class Webhook(Section):
    """The service that posts to this form, and how its requests are authenticated."""

    sender: Literal["typeform", "tally", "reform", "webflow", "jotform", "framer", "google_ads", "facebook", "generic"]
    """The service that posts to the form."""

    secret: OneOrMore[Secret] = ()
    """The signing secret, Google's key, or Facebook's app secret. Use a list while you change it."""

    url_secret: OneOrMore[Annotated[SecretStr, Field(min_length=16)]] = ()
    """Replaces `secret` for a webhook that is not signed: Jotform's, a `generic` one, or one made in Webflow's
    dashboard. It has 16 or more characters. Add `?secret=…` to the webhook's URL, and keep that out of your proxy's
    log.
    """

    only_forms: OneOrMore[str] = ()
    """The names or ids of the sender's forms to accept. By default, all are accepted."""

    id_field: str | None = None
    """For `generic` only: the path of the submission's id in the body, written as `a.b` or `a[b]`. Without an id,
    repeats are not merged.
    """

    fields_at: str | None = None
    """For `generic` only: the path of the fields in the body. By default, the whole body is the fields."""

    verify_token: Secret | None = None
    """Required for `facebook`: any text, which you also give to Facebook with the webhook's URL."""

    access_token: HeaderSecret | None = None
    """Required for `facebook`: the page's access token, with which Forebay fetches each lead."""

    def notifications_of(self, form: str) -> str | None:
        """The private form that stores the lead ids posted to `form`, or None if the sender posts whole leads."""
        return _fetcher(form, self.sender) if self.sender in _FETCHED else None

    @model_validator(mode="after")
    def _can_be_verified(self) -> Self:
        if self.sender in _UNSIGNED and self.secret:
            raise ValueError(f"a {self.sender} webhook is not signed; set url_secret instead of secret")
        if bool(self.secret) == bool(self.url_secret):
            raise ValueError("set either secret, or url_secret for a webhook that is not signed")
        return self

    @model_validator(mode="after")
    def _keys_fit_the_sender(self) -> Self:
        for key, senders in _ONLY_FOR.items():
            if getattr(self, key) and self.sender not in senders:
                raise ValueError(f'{key} is only for sender = "{senders[0]}"')
        if self.sender in _FETCHED and not (self.secret and self.verify_token and self.access_token):
            raise ValueError(f"a {self.sender} webhook needs secret, verify_token and access_token")
        if self.only_forms and self.sender == "framer":
            raise ValueError("only_forms cannot work, since Framer does not say which form was sent")
        return self


def expand_webhooks(tables: dict[str, Any]) -> dict[str, Any]:
    """Add a private form, a destination and an integration for each webhook whose answers must be fetched.

    The form stores the lead ids, and the destination fetches each lead. The user's file may add settings to all three.
    Raises `ValueError`.
    """
    if not all(isinstance(tables.get(group, {}), dict) for group in GROUPS):
        return tables
    groups = {group: dict(tables.get(group, {})) for group in GROUPS}
    for name, form in tables.get("forms", {}).items():
        match form:
            case {"webhook": {"sender": sender, "access_token": token}} if sender in _FETCHED:
                fetcher, earlier = _fetcher(name, sender), form.get("previous_names", [])
                renamed = [_fetcher(each, sender) for each in (earlier if isinstance(earlier, list) else [earlier])]
                implied = {
                    "forms": {"destinations": [fetcher], "public": False},
                    "integrations": {"type": sender, "access_token": token},
                    "destinations": {"integration": fetcher, "form": name},
                }
                for group, table in implied.items():
                    written = groups[group].get(fetcher, {})
                    if not isinstance(written, dict) or written.keys() & table.keys():
                        raise ValueError(f"{group}.{fetcher}: forms.{name}.webhook needs this name; choose another")
                    groups[group][fetcher] = table | {"previous_names": renamed} | written
    return tables | groups


def _fetcher(form: str, sender: str) -> str:
    return f"{form}-{sender}"
