"""The console's sign-ins."""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress

from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.reports import access
from forebay.model.errors import LedgerUnavailable
from forebay.operations.auth import Authenticator
from forebay.operations.context import Actor, Role

LIFETIME_S = 12 * 3600

_SIGN_OUT_WAIT_S = 1
_MOST_SIGNED_OUT = 10_000


class Sessions:
    """Opens, finds and ends sessions. The process has one such object, which outlives configuration reloads.

    A session ends when its user signs out, or when its token is removed from the configuration. This object refuses the
    session at once, and closes it in the database as soon as the database accepts writes.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._users: Mapping[bytes, Actor] = {}  # by token
        self._closing = asyncio.Lock()
        # The cookies of the sessions that were signed out, but are not closed in the database yet.
        self._signed_out: set[str] = set()
        # The users whose tokens were in every configuration loaded since the database was last updated. The sessions of
        # all other users still have to be closed there. None means that the database is up to date.
        self._survivors: dict[bytes, Actor] | None = None

    def adopt(self, config: Config) -> None:
        self._users = {token: each for token, each in Authenticator(config).holders.items() if each.may(Role.VIEWER)}
        earlier = self._users if self._survivors is None else self._survivors
        self._survivors = {token: each for token, each in self._users.items() if token in earlier}

    async def open(self, actor: Actor, token: bytes, origin: str) -> str:
        """Open and audit a session for a token that has been checked, and return the session's cookie."""
        await self.close_ended()
        cookie = secrets.token_urlsafe(32)
        async with self._ledger.transaction() as ledger:
            await access.open_session(
                ledger, self._hash(token, cookie), actor.name, LIFETIME_S, self._credential(token)
            )
            await access.write_audit_entry(ledger, actor.name, "signed in", f"from {origin}")
        return cookie

    async def user_of(self, cookie: str) -> Actor | None:
        """The user whose open session has this cookie. The name and role come from the current configuration."""
        if not cookie or cookie in self._signed_out:
            return None
        users = self._users if self._survivors is None else self._survivors
        candidates = {self._hash(token, cookie): actor for token, actor in users.items()}
        session = await access.find_session(self._ledger, candidates)
        return candidates[session] if session else None

    async def close(self, cookie: str) -> None:
        if len(self._signed_out) >= _MOST_SIGNED_OUT:  # anyone can offer cookies, so their number is limited
            await self.close_ended()
        self._signed_out.add(cookie)
        with suppress(LedgerUnavailable, TimeoutError):
            await asyncio.wait_for(self.close_ended(), _SIGN_OUT_WAIT_S)

    async def close_ended(self) -> None:
        """Delete the sessions that have ended, so that they stay ended on every instance and after a restart."""
        async with self._closing:
            if cookies := set(self._signed_out):
                hashes = [self._hash(token, cookie) for token in self._users for cookie in cookies]
                await access.close_sessions(self._ledger, hashes)
                self._signed_out -= cookies
            if (survivors := self._survivors) is not None:
                names = [actor.name for actor in survivors.values()]
                await access.close_other_sessions(self._ledger, list(map(self._credential, survivors)), names)
                if self._survivors is survivors:  # otherwise there was another reload meanwhile
                    self._survivors = None

    def _hash(self, token: bytes, cookie: str) -> bytes:
        return self._ledger.keys.hash("session", token + b"\0" + cookie.encode(errors="replace"))

    def _credential(self, token: bytes) -> bytes:
        return self._ledger.keys.hash("credential", token)
