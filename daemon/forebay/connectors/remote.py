"""What a connector offers if its calls are made by other processes, which connect to Forebay and outlive an owner."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable, Collection
from typing import Any, Protocol

from forebay.connectors.base import Attempt, Connector, Settings
from forebay.jobs.roster import Roster
from forebay.jobs.tunnels import End
from forebay.model.deliveries import Claim, RunId
from forebay.model.outcomes import Done

TICK_S = 0.2


class Owner(Protocol):
    """The engine, as such a connector sees it."""

    roster: Roster
    wake: Callable[[], None]  # to call when `capacity` has risen

    @property
    def has_lease(self) -> bool: ...

    async def resume(self, destination: str, runs: Collection[RunId] | None = None) -> None:
        """Pass to the connector's `resume` each of these runs whose outcome is still wanted, or else all under way."""

    def spawn(self, work: Any) -> None:
        """Run a coroutine until it ends, or the integration is handed over."""


class RemoteConnector(Connector[Settings]):
    """Its destinations have `runs_remotely`. Each method but `send` and `resume` is called only by an owner."""

    @abstractmethod
    async def start(self, owner: Owner) -> None:
        """Take over from the last owner. Nothing is sent or accepted until this has returned."""

    @abstractmethod
    def accept(self, destination: str, theirs: End) -> End | None:
        """Take a connection, which may have reached any instance."""

    @abstractmethod
    def capacity(self, destination: str) -> int:
        """How many deliveries may be claimed at once. The others wait in their queue, at no cost."""

    @abstractmethod
    def resume(self, claim: Claim, attempt: Attempt) -> asyncio.Future[Done]:
        """Like `send`, for a call that was begun earlier."""

    @abstractmethod
    def ended(self, claim: Claim, *, recorded: bool) -> None:
        """The engine is done with a claim."""

    @abstractmethod
    def tick(self) -> None:
        """Called every `TICK_S`, while the owner is fit to hear from the other processes."""

    @abstractmethod
    def detach(self) -> None:
        """End every `send` and `resume` now. One whose call is under way raises `Detached`."""

    @abstractmethod
    def disconnect(self) -> None:
        """Close every connection, once the last outcomes have been recorded."""

    @abstractmethod
    def report(self, destination: str) -> dict[str, Any]:
        """What `status` shows."""
