"""A mail server, for deliveries or for alerts."""

from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from forebay.config.http import OAuth
from forebay.config.section import Section

_PORTS = {"starttls": 587, "tls": 465, "none": 25}


class MailServer(Section):
    host: str
    """The mail server's host name."""

    port: int | None = Field(default=None, ge=1, le=65535)
    """The mail server's port. The default depends on `tls`: 587 for `"starttls"`, 465 for `"tls"` and 25 for
    `"none"`.
    """

    tls: Literal["starttls", "tls", "none"] = "starttls"
    """How the connection is encrypted. Forebay never falls back to plain text."""

    username: str | None = None
    """The user name with which to sign in."""

    password: SecretStr = SecretStr("")
    """The password with which to sign in. It needs `username`."""

    oauth: OAuth | None = None
    """Sign in with OAuth instead of `password`. It needs `username`."""

    @property
    def port_number(self) -> int:
        return self.port or _PORTS[self.tls]

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if self.password and self.oauth:
            raise ValueError("set password or oauth, not both")
        if (self.password or self.oauth) and self.username is None:
            raise ValueError(f"{'oauth' if self.oauth else 'password'} needs username")
        return self
