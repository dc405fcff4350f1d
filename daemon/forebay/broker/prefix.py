"""Claiming a queue prefix for one deployment. Two deployments on one prefix would drop each other's messages.

The exchange `PREFIX.owner` has the owner's id in an argument. RabbitMQ refuses to declare the exchange again with a
different argument, so when two deployments claim a prefix, exactly one succeeds.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from aio_pika import ExchangeType
from aio_pika.abc import AbstractChannel, AbstractConnection
from aiormq import ChannelNotFoundEntity, ChannelPreconditionFailed

from forebay.broker.link import BrokerRefused, bounded, discard

TAKE_OVER = "FOREBAY_TAKE_OVER_PREFIX"

# After the broker has lost its data, the deployment that had the prefix gets this long to claim it again.
_HEAD_START_S = 3


class Owner(NamedTuple):
    id: str
    is_new: bool  # this deployment has never had the prefix
    takes_over: bool = False


class Prefix:
    def __init__(self, name: str, key_ids: Sequence[str]) -> None:
        """`key_ids` come from `secret_key`, and identify the deployment until the database has been reached."""
        self._marker = f"{name}.owner"
        self._key_markers = [f"{name}.key.{each}" for each in key_ids]
        self._claiming = asyncio.Lock()
        self.owner: Owner | None = None
        self.identified = asyncio.Event()
        self.claimed = asyncio.Event()
        self.is_foreign = False
        self.refusal = (
            f'broker.prefix "{name}" belongs to another deployment, which has a different database. Give this one '
            f"its own prefix. To take it over on purpose, stop the other and start this once with {TAKE_OVER}={name}"
        )

    def identify(self, owner: Owner) -> None:
        self.owner = owner
        self.identified.set()

    async def admit(self, connection: AbstractConnection, follows_outage: bool) -> None:
        """Check a new connection before it is used. Raises `BrokerRefused` if another deployment has the prefix."""
        if follows_outage and self.owner and self.owner.is_new:
            await asyncio.sleep(_HEAD_START_S)
        async with self._claiming:
            if self.owner:
                await self._claim(connection, self.owner)
            else:
                # Without the database, this instance only spools. That is safe if the prefix has no owner,
                # or if the owner has the same secret_key and so can open the posts.
                known = [await _exists(connection, name) for name in self._key_markers]
                self._require(any(known) or not await _exists(connection, self._marker))
                self.is_foreign = False

    async def check(self, connection: AbstractConnection, owner: Owner) -> None:
        """Raises `BrokerRefused` if a claim would fail. Changes nothing."""
        if await _exists(connection, self._marker):
            self._require(await self._mark(connection, owner.id))

    async def release(self, channel: AbstractChannel) -> None:
        for name in (self._marker, *self._key_markers):
            await bounded(channel.exchange_delete(name))

    async def _claim(self, connection: AbstractConnection, owner: Owner) -> None:
        if owner.takes_over:
            async with _channel(connection) as channel:
                await self.release(channel)
        self._require(await self._mark(connection, owner.id))
        self.owner = Owner(owner.id, is_new=False)
        self.is_foreign = False
        self.claimed.set()
        async with _channel(connection) as channel:
            for name in self._key_markers:
                await bounded(channel.declare_exchange(name, ExchangeType.FANOUT, durable=True, internal=True))

    def _require(self, is_ours: bool) -> None:
        if not is_ours:
            self.is_foreign = True
            raise BrokerRefused(self.refusal)

    async def _mark(self, connection: AbstractConnection, owner: str) -> bool:
        async def declare(channel: AbstractChannel) -> bool:
            # RabbitMQ compares only this argument when an exchange is declared again. No message is routed here.
            arguments = {"alternate-exchange": f"{self._marker}.{owner}"}
            try:
                await channel.declare_exchange(
                    self._marker, ExchangeType.FANOUT, durable=True, internal=True, arguments={**arguments}
                )
            except ChannelPreconditionFailed:
                return False
            return True

        async with _channel(connection) as channel:
            return await bounded(declare(channel))


async def _exists(connection: AbstractConnection, exchange: str) -> bool:
    async def look(channel: AbstractChannel) -> bool:
        try:
            await channel.get_exchange(exchange)
        except ChannelNotFoundEntity:
            return False
        return True

    async with _channel(connection) as channel:
        return await bounded(look(channel))


@asynccontextmanager
async def _channel(connection: AbstractConnection) -> AsyncIterator[AbstractChannel]:
    channel = await bounded(connection.channel(publisher_confirms=False))
    try:
        yield channel
    finally:
        await discard(channel)
