"""Which deployment a prefix belongs to. Two that shared one would each drop the other's messages as unknown.

The exchange `PREFIX.owner` carries the owner's id in an argument. The broker refuses to declare it again with
another, so of two claims exactly one succeeds.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from aio_pika import ExchangeType
from aio_pika.abc import AbstractChannel, AbstractConnection
from aiormq import ChannelNotFoundEntity, ChannelPreconditionFailed

from forebay.broker.link import BrokerRefused, bounded, discard
from forebay.broker.topology import LADDER_S, Topology

TAKE_OVER = "FOREBAY_TAKE_OVER_PREFIX"

# After the broker has lost its data, the deployment that had the prefix gets this long to claim it again.
_HEAD_START_S = 3


class Owner(NamedTuple):
    id: str
    is_new: bool  # it has never had this prefix, so queues that are already there are not its own
    takes_over: bool = False


class Prefix:
    def __init__(self, name: str, key_ids: Sequence[str]) -> None:
        """`key_ids` name the spool's keys. They are all that an instance knows until it has reached its database."""
        self._name = name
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

    async def admit(self, connection: AbstractConnection, was_away: bool) -> None:
        """Every connection passes this before it is used."""
        if was_away and self.owner and self.owner.is_new:
            await asyncio.sleep(_HEAD_START_S)
        async with self._claiming:
            if self.owner:
                await self._claim(connection, self.owner)
            else:
                # Such an instance only spools. It may, unless the prefix has an owner who lacks its keys.
                known = [await _exists(connection, name) for name in self._key_markers]
                self._require(any(known) or not await _exists(connection, self._marker))
                self.is_foreign = False

    async def check(self, connection: AbstractConnection, owner: Owner) -> None:
        """Whether a claim would succeed. Changes nothing."""
        if await _exists(connection, self._marker):
            self._require(await self._mark(connection, owner.id))
        else:
            self._require(not (owner.is_new and await self._is_used_unmarked(connection)))

    async def release(self, channel: AbstractChannel) -> None:
        for name in (self._marker, *self._key_markers):
            await bounded(channel.exchange_delete(name))

    async def _claim(self, connection: AbstractConnection, owner: Owner) -> None:
        if owner.takes_over:
            async with _channel(connection) as channel:
                await self.release(channel)
        elif owner.is_new:
            await self.check(connection, owner)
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

    async def _is_used_unmarked(self, connection: AbstractConnection) -> bool:
        """As by a release that set no marker. The marker is made first, so it is looked for last."""
        is_used = await _exists(connection, Topology(self._name).delay(LADDER_S[0]))
        return is_used and not await _exists(connection, self._marker)

    async def _mark(self, connection: AbstractConnection, owner: str) -> bool:
        async def declare(channel: AbstractChannel) -> bool:
            # The broker compares this argument and no other. Nothing is ever routed through it.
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
