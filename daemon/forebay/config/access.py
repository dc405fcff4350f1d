"""Users, tokens, single sign-on, and the secret key that encrypts stored data."""

from collections.abc import Callable
from ipaddress import ip_network
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, IPvAnyNetwork, SecretStr, model_validator

from forebay.config.section import Name, OneOrMore, Section

_LOOPBACK = ip_network("127.0.0.0/8"), ip_network("::1")


def _at_least(length: int) -> Callable[[SecretStr], SecretStr]:
    def check(secret: SecretStr) -> SecretStr:
        if len(secret) < length:
            raise ValueError(f"must have {length} characters or more; `openssl rand -hex 32` makes a good one")
        return secret

    return check


def _trimmed(token: SecretStr) -> SecretStr:
    """Strip surrounding white space, which an HTTP header would not carry."""
    return SecretStr(token.get_secret_value().strip())


def is_user_name(text: str) -> bool:
    """Whether the text is a valid user name.

    Only ASCII is allowed, so that no two names look alike in the audit log, or become equal in lower case.
    """
    return 0 < len(text) <= 254 and text.isascii() and text.isprintable() and text == text.strip()


def _user_name(text: str) -> str:
    if not is_user_name(text):
        raise ValueError("a user's name has up to 254 printable ASCII characters")
    return text


Token = Annotated[SecretStr, AfterValidator(_trimmed), AfterValidator(_at_least(16))]
UserName = Annotated[str, AfterValidator(_user_name)]
RoleName = Literal["worker", "submitter", "viewer", "reader", "operator", "admin"]


class User(Section):
    role: RoleName
    """What the user may do."""

    token: Token | None = None
    """The user's token, of 16 or more characters. It is required unless single sign-on is set up, and no two users may
    share one. `openssl rand -hex 32` generates a good token.
    """

    forms: Annotated[OneOrMore[Name], Field(min_length=1)] | None = None
    """The only forms that the user can see and act on. The default is every form."""


class SingleSignOn(Section):
    """Sign-in through an authenticating proxy, which names the user in `header`.

    `proxies` is separate from `server.trusted_proxies`, which may list a CDN and has loopback by default.
    """

    header: str = Field(pattern=r"^[A-Za-z0-9-]+$")
    """The request header that holds the user's name. The name is matched with `[users]` regardless of letter case."""

    proxies: OneOrMore[IPvAnyNetwork] = Field(min_length=1)
    """The addresses or networks from which the header is trusted. `server.trusted_proxies` has no effect on this."""

    proxy_secret: Token | None = None
    """A secret of 16 or more characters that the proxy must also send, in `X-Forebay-Proxy-Secret`. It is required on
    loopback or a Unix socket, where any local program could pose as the proxy.
    """

    default_role: RoleName | None = None
    """The role of a person whose name is not in `[users]`. If it is not set, such people are refused."""

    @model_validator(mode="after")
    def _only_the_proxy_can_name_a_user(self) -> Self:
        if not self.proxy_secret and any(each.overlaps(local) for each in self.proxies for local in _LOOPBACK):
            raise ValueError("proxies includes loopback, where any local program could name a user; set proxy_secret")
        return self


class Security(Section):
    secret_key: OneOrMore[Annotated[SecretStr, AfterValidator(_at_least(32))]] = Field(min_length=1)
    """A secret of 32 or more random characters. It encrypts the data keys, which encrypt the stored data. Nothing
    stored can be read without it, and the daemon does not start with a wrong one. Use a list to rotate it.
    """

    api_tokens: OneOrMore[Token] = ()
    """Bearer tokens for applications and workers, each of 16 or more characters."""

    admin_token: Token | None = None
    """The token, of 16 or more characters, of an administrator named `admin`. Add other people in `[users]`."""

    single_sign_on: SingleSignOn | None = None
    """Lets people sign in through an authenticating proxy."""


def check_users(users: dict[str, User], security: Security) -> None:
    holders = dict.fromkeys(security.api_tokens, "security.api_tokens")
    if security.admin_token:
        holders[security.admin_token] = "security.admin_token"
    names: dict[str, str] = {}
    for name, user in users.items():
        if (other := names.setdefault(name.lower(), name)) != name:
            raise ValueError(f"users.{name}: differs from users.{other} only in letter case")
        if user.token is None:
            if not security.single_sign_on:
                raise ValueError(f"users.{name}.token: is required, unless security.single_sign_on is set")
        elif (holder := holders.setdefault(user.token, f"users.{name}")) != f"users.{name}":
            raise ValueError(f"users.{name}.token: is the same as that of {holder}; each user needs their own")
