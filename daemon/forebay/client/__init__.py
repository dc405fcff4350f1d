"""Clients for Forebay's HTTP API. Retries are safe, because each retry sends the same idempotency key.

The clients' logic is in `calls`, which does no I/O. `blocking` and `asynchronous` perform the requests.
"""

from typing import TYPE_CHECKING

from forebay.client.blocking import Client
from forebay.client.model import Item, Progress, Refused, Result, Unreachable

if TYPE_CHECKING:
    from forebay.client.asynchronous import AsyncClient

__all__ = ["AsyncClient", "Client", "Item", "Progress", "Refused", "Result", "Unreachable"]


def __getattr__(name: str) -> object:
    """Import `AsyncClient` on first use, because asyncio is slow to import."""
    if name != "AsyncClient":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from forebay.client.asynchronous import AsyncClient

    return AsyncClient
