"""Authenticates requests to the console and the API, and slows down token guessing."""

import hashlib
import hmac
import time
from asyncio import sleep
from collections import OrderedDict
from dataclasses import dataclass, field, replace
from ipaddress import ip_address

from aiohttp import web
from pydantic import SecretStr

from forebay.config.access import is_user_name
from forebay.config.settings import Config
from forebay.intake.forms.visitors import IpAddress, network_of, visitor_address
from forebay.model.errors import ForebayError, Unavailable
from forebay.operations.context import Actor, NotAllowed, NotFound, Role

ADMIN = Actor("admin", Role.ADMIN)
APPLICATION = Actor("the API", Role.SUBMITTER, is_application=True)

_PROXY_SECRET = "X-Forebay-Proxy-Secret"

_FREE_GUESSES = 3
_PAUSE_PER_GUESS_S = 0.25
LONGEST_PAUSE_S = 2
_MOST_WAITING = 100
_FORGOTTEN_AFTER_S = 600
_MOST_ADDRESSES = 50_000


class TooManyGuesses(ForebayError):
    """Too many requests from one IP address are being delayed, so this token was not checked."""


def status_of(error: ForebayError) -> int:
    """The HTTP status with which the console and the API report an operation's error."""
    statuses = {NotAllowed: 403, NotFound: 404, TooManyGuesses: 429, Unavailable: 503}
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), 409)


@dataclass(slots=True)
class _Record:
    """The tokens that one IP address has sent."""

    accepted: set[bytes] = field(default_factory=set)  # the digests of valid tokens
    guesses: int = 0
    last_guess_at: float = 0
    waiting: int = 0


class Throttle:
    """Delays the requests of an IP address that sends wrong tokens.

    A valid token is delayed as long as a wrong token, because a quick reply would tell a guesser that it was right. A
    token that was once accepted from an IP address is not delayed again, so a guesser behind the same proxy cannot slow
    down a working application.
    """

    def __init__(self) -> None:
        self._records: OrderedDict[bytes, _Record] = OrderedDict()  # least recently seen first

    async def admit(self, address: bytes, digest: bytes, *, is_right: bool) -> None:
        record = self._record_of(address)
        if is_right and digest in record.accepted:
            return
        if time.monotonic() - record.last_guess_at > _FORGOTTEN_AFTER_S:
            record.guesses = 0
        if record.waiting >= _MOST_WAITING:
            raise TooManyGuesses("Too many wrong tokens have come from this address. Try again shortly.")
        pause_s = min((record.guesses + 1 - _FREE_GUESSES) * _PAUSE_PER_GUESS_S, LONGEST_PAUSE_S)
        if not is_right:
            record.guesses, record.last_guess_at = record.guesses + 1, time.monotonic()
        if pause_s > 0:
            record.waiting += 1
            try:
                await sleep(pause_s)
            finally:
                record.waiting -= 1
        if is_right:
            record.accepted.add(digest)

    def _record_of(self, address: bytes) -> _Record:
        if (record := self._records.get(address)) is None:
            record = self._records[address] = _Record()
            if len(self._records) > _MOST_ADDRESSES:
                self._records.popitem(last=False)
        self._records.move_to_end(address)
        return record


_throttle = Throttle()  # one for the whole process, so that it covers both listeners and survives a reload


class Authenticator:
    def __init__(self, config: Config) -> None:
        security = config.security
        self._proxies = config.server.trusted_proxies
        self._sign_on = security.single_sign_on
        self._users = {
            name.lower(): Actor(name, Role[user.role.upper()], forms=user.forms) for name, user in config.users.items()
        }
        self.holders = {_bytes_of(token): APPLICATION for token in security.api_tokens}  # token -> actor
        if security.admin_token:
            self.holders[_bytes_of(security.admin_token)] = ADMIN
        for name, user in config.users.items():
            if user.token:
                self.holders[_bytes_of(user.token)] = self._users[name.lower()]
        # Tokens are looked up by digest, so that the lookup's duration reveals nothing about them.
        self._by_digest = {_digest(token): actor for token, actor in self.holders.items()}

    async def by_token(self, request: web.Request, token: str) -> Actor | None:
        if not (offered := as_offered(token)):
            return None
        digest, network = _digest(offered), network_of(self.address_of(request))
        await _throttle.admit(network, digest, is_right=digest in self._by_digest)
        return self._by_digest.get(digest)

    def address_of(self, request: web.Request) -> IpAddress | None:
        return visitor_address(request, self._proxies)

    def by_proxy(self, request: web.Request) -> Actor | None:
        """The user that the single sign-on proxy names. The header is ignored unless that proxy sent it."""
        if not (sign_on := self._sign_on) or not (names := request.headers.getall(sign_on.header, [])):
            return None
        if request.remote:
            peer = ip_address(request.remote)
            if not any((getattr(peer, "ipv4_mapped", None) or peer) in network for network in sign_on.proxies):
                return None
        elif not sign_on.proxy_secret:  # any local process may reach a Unix socket, so a secret is required
            return None
        offered = as_offered(request.headers.get(_PROXY_SECRET, ""))
        if sign_on.proxy_secret and not hmac.compare_digest(offered, _bytes_of(sign_on.proxy_secret)):
            return None
        # If a proxy appends to the visitor's header instead of replacing it, there are two values, or a comma.
        if len(names) > 1 or "," in (name := names[0]) or not is_user_name(name):
            raise NotAllowed(f"the proxy's {sign_on.header} header does not hold one user's name")
        if user := self._users.get(name.lower()):
            return replace(user, by_proxy=True)
        if not sign_on.default_role:
            raise NotAllowed(f"{name} has no role here; an admin can give one under [users]")
        return Actor(name, Role[sign_on.default_role.upper()], by_proxy=True)


def as_offered(token: str) -> bytes:
    return token.strip().encode(errors="replace")


def _bytes_of(token: SecretStr) -> bytes:
    return as_offered(token.get_secret_value())


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()
