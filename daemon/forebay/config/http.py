"""Settings for headers and OAuth credentials, shared by every configuration section that calls an HTTP API."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, model_validator

from forebay.config.section import Section, WebUrl
from forebay.templates import escaping


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+", name):
        raise ValueError("not a valid header name")
    if name.lower() in ("content-length", "transfer-encoding", "connection"):
        raise ValueError("Forebay sets this header itself")
    return name.lower()


def _header_secret(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not text or escaping.one_line(text) != text:
        raise ValueError("must be one line of text, and not empty")
    return SecretStr(text)


HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderSecret = Annotated[SecretStr, AfterValidator(_header_secret)]


class OAuth(Section):
    """OAuth 2 settings. The refresh-token grant is used if `refresh_token` is set, and otherwise client credentials."""

    token_url: WebUrl
    """The URL at which Forebay requests access tokens."""

    client_id: str
    """The OAuth client's id."""

    client_secret: SecretStr
    """The OAuth client's secret."""

    refresh_token: SecretStr | None = None
    """If it is set, Forebay uses the refresh-token grant. Otherwise it uses the client-credentials grant."""

    scope: str | None = None
    """The scopes to request, separated by spaces."""

    client_auth: Literal["body", "basic"] = "body"
    """Whether the client's id and secret are sent in the request's body or with Basic authentication."""

    parameters: dict[str, SecretStr] = Field(default_factory=dict)
    """More fields for the token request, such as `{ audience = "https://api.example.com" }` or a different
    `grant_type`.
    """

    @model_validator(mode="after")
    def _parameters_are_extra(self) -> Self:
        for name in sorted(self.parameters.keys() & {"client_id", "client_secret", "refresh_token", "scope"}):
            raise ValueError(f"parameters: set {name} beside parameters, not inside it")
        return self


class ServiceAccountKey(BaseModel):
    """The fields of Google's JSON key file that are needed to request a token."""

    model_config = ConfigDict(hide_input_in_errors=True, defer_build=True)

    client_email: str
    private_key: SecretStr
    token_uri: WebUrl


def _service_account_key(key: SecretStr) -> SecretStr:
    from cryptography.hazmat.primitives.serialization import load_pem_private_key  # slow to import

    try:
        pem = ServiceAccountKey.model_validate_json(key.get_secret_value()).private_key.get_secret_value()
        load_pem_private_key(pem.encode(), None)
    except (ValueError, TypeError):
        raise ValueError('expected the content of a JSON key file, as in "${file:service-account.json}"') from None
    return key


class ServiceAccount(Section):
    """A Google service account, which requests tokens with a signed JWT."""

    key: Annotated[SecretStr, AfterValidator(_service_account_key)]
    """The content of the service account's JSON key file, as in `"${file:key.json}"`."""

    scope: str
    """The scopes to request, separated by spaces."""

    subject: str | None = None
    """The user to act as, under domain-wide delegation."""
