"""The settings that all CRMs and audiences share."""

import re
from functools import cached_property
from typing import Any, ClassVar, Self

from pydantic import Field, SecretStr, model_validator
from yarl import URL

from forebay.config.destinations import Destination
from forebay.config.http import OAuth
from forebay.config.integrations import Integration
from forebay.config.section import OneOrMore, WebUrl, require_known
from forebay.config.units import Duration
from forebay.model.typed_values import DateOrder
from forebay.templates.render import FieldMap, Variables

Mapped = dict[str, str | bool | int | float]


class CrmIntegration(Integration):
    other_types = ("http",)
    base_path: ClassVar[str] = ""

    base_url: WebUrl
    """The API's URL."""

    poll_opt_outs: Duration = 300
    """How often Forebay asks the vendor for new opt-outs. `"0"` turns polling off."""

    spread_opt_outs: bool = False
    """An opt-out that polling finds always stops Forebay's own marketing, but by default it is passed on only to where
    Forebay has delivered that person. With `true`, it is passed on to every audience, which cannot be undone. To cover
    earlier opt-outs, set this before the first poll.
    """

    @property
    def endpoint(self) -> str:
        return str(URL(self.base_url).origin())

    @property
    def poll_every_s(self) -> float:
        return self.poll_opt_outs

    @property
    def root(self) -> str:
        """The API's root URL. If `base_url` has no path, the vendor's usual path is added."""
        url = URL(self.base_url)
        return str(url.origin()) + (url.raw_path.rstrip("/") or self.base_path)


class OAuthIntegration(CrmIntegration):
    """An integration that signs in either with OAuth or with a fixed secret, in the setting that `secret_setting`
    names.
    """

    secret_setting: ClassVar[str] = "token"
    token_path: ClassVar[str]
    needs_refresh_token: ClassVar[bool] = True

    client_id: str | None = None
    """The OAuth client's id, for signing in with OAuth instead of a fixed key or token."""

    client_secret: SecretStr | None = None
    """The OAuth client's secret."""

    refresh_token: SecretStr | None = None
    """The OAuth refresh token. If the vendor rotates it, Forebay stores the new one, encrypted. Salesforce does not
    need one: without it, Forebay uses the client-credentials flow.
    """

    @property
    def oauth(self) -> OAuth | None:
        if not (self.client_id and self.client_secret):
            return None
        return OAuth(
            token_url=str(URL(self.base_url).origin()) + self.token_path,
            client_id=self.client_id,
            client_secret=self.client_secret,
            refresh_token=self.refresh_token,
        )

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        needed = ["client_id", "client_secret", *(["refresh_token"] if self.needs_refresh_token else [])]
        given = [bool(getattr(self, name)) for name in needed]
        if any(given) if getattr(self, self.secret_setting) else not all(given):
            raise ValueError(f"set either {self.secret_setting}, or all of {', '.join(needed)}")
        return self


class CrmDestination(Destination):
    field_names: ClassVar[str] = r"\w+"
    address_field: ClassVar[str] = "email"

    fields: Mapped = Field(default_factory=dict)
    """Templates for the record's fields, by the vendor's field names."""

    first_conversion: Mapped = Field(default_factory=dict)
    """Like `fields`, but filled from the person's earliest submission to this account, and only where the record has no
    value.
    """

    recovery_fields: OneOrMore[str] = ()
    """The names in `fields` that even an old or replayed submission overwrites."""

    date_order: DateOrder = None
    """How to read a date such as `03/04/2027`: day first or month first."""

    @property
    def can_verify(self) -> bool:
        return True

    @property
    def crm(self) -> str:
        return self.integration

    @cached_property
    def sources(self) -> Mapped:
        """The templates of `fields` and `first_conversion`, as field name in the configuration -> template."""
        # Skip the e-mail field. It identifies the record, and writing it again could replace the primary e-mail
        # address.
        table = self.fields | self.first_conversion
        return {name: source for name, source in table.items() if name.lower() != self.address_field}

    @cached_property
    def mapped(self) -> list[str]:
        return list(dict.fromkeys(map(self.field_of, self.sources)))

    @cached_property
    def first_conversion_names(self) -> set[str]:
        return set(map(self.field_of, self.first_conversion))

    def field_of(self, name: str) -> str:
        """Return the CRM field that a mapped name writes to.

        A name such as `ADDRESS.city` writes one part of a field.
        """
        return name

    def render(self, field_map: FieldMap, variables: Variables) -> dict[str, Any]:
        """Render a mapping, and return field name -> value. The parts of a compound field are gathered in a dict."""
        rendered: dict[str, Any] = {}
        for name, value in field_map.render(variables).items():
            if (whole := self.field_of(name)) == name:
                rendered[name] = value
            else:
                rendered.setdefault(whole, {})[name.removeprefix(f"{whole}.")] = value
        return rendered

    @cached_property
    def field_map(self) -> FieldMap:
        return FieldMap(
            "fields", {name: each for name, each in self.sources.items() if name not in self.first_conversion}
        )

    @cached_property
    def first_conversion_map(self) -> FieldMap:
        return FieldMap(
            "first_conversion", {name: each for name, each in self.sources.items() if name in self.first_conversion}
        )

    @model_validator(mode="after")
    def _mapping_is_sound(self) -> Self:
        for name in (*self.fields, *self.first_conversion):
            if not re.fullmatch(self.field_names, name, re.ASCII):
                raise ValueError(f'"{name}" is not the name of a field; {self._hint(name)}')
            if name in self.fields and self.field_of(name) in self.first_conversion_names:
                raise ValueError(f'"{name}" is in both fields and first_conversion')
            if name != self.field_of(name) and self.field_of(name) in self.sources:
                raise ValueError(f'"{self.field_of(name)}" is mapped both as a whole and in parts')
        require_known("recovery_fields", self.recovery_fields, list(map(self.field_of, self.fields)))
        _ = self.field_map, self.first_conversion_map
        return self

    @model_validator(mode="before")
    @classmethod
    def _join_dotted_names(cls, table: dict[str, object]) -> dict[str, object]:
        """Flatten nested keys back into dotted field names, since TOML reads an unquoted `contact.name` as nested
        tables.
        """
        return table | {key: _flattened(table[key]) for key in ("fields", "first_conversion") if key in table}

    def _hint(self, name: str) -> str:
        return "use its API name, not its label"


def _flattened(table: object) -> object:
    if not isinstance(table, dict):
        return table
    flat: dict[str, object] = {}
    for name, value in table.items():
        inner = _flattened(value)
        flat |= {f"{name}.{key}": each for key, each in inner.items()} if isinstance(inner, dict) else {name: inner}
    return flat
