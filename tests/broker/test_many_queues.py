"""A daemon may consume more queues than one connection has channels for."""

import asyncio
import secrets
from contextlib import suppress

from yarl import URL

from forebay.broker import open_broker
from forebay.broker.channels import OutgoingMessage, ReceivingChannel
from forebay.broker.link import Link, discard
from forebay.broker.messages import work
from forebay.broker.publisher import Publisher
from forebay.config.settings import Broker
from forebay.model.deliveries import Posting, Ticket
from forebay.model.ids import new_id
from forebay.model.states import Lane
from forebay.rehearsal.drill.proxy import Proxy
from tests.harness.waiting import eventually


class SlowReplies(Proxy):
    DELAY_S = 0.2

    async def _pipe(self, reader, writer, *, is_reply):
        with suppress(OSError):
            while data := await reader.read(65536):
                await asyncio.sleep(self.DELAY_S if is_reply else 0)
                writer.write(data)
        writer.close()


async def test_consumers_spread_over_connections_within_the_brokers_limit(rabbitmq, monkeypatch):
    await asyncio.to_thread(rabbitmq.start)
    names, arrived = [f"hook{n}" for n in range(14)], []
    async with open_broker(Broker(url=rabbitmq.url, prefix=f"t{secrets.token_hex(4)}")) as broker:
        await eventually(lambda: broker.consuming.is_up and broker.publishing.is_up)
        assert broker.consuming.most_channels == 2047
        monkeypatch.setattr(Link, "most_channels", 8)
        feeds = [broker.feed(name, Lane.LIVE, arrived.append) for name in names]
        await asyncio.gather(*(feed.open(1) for feed in feeds))

        body = work([Posting(Ticket(new_id(), 1), "any", Lane.LIVE, 0, 1.0)])
        queues = [broker.topology.queue(name, Lane.LIVE) for name in names]
        await Publisher(broker.publishing, broker.topology).publish([OutgoingMessage(each, body) for each in queues])
        await eventually(lambda: len(arrived) == len(names))

        assert sorted(message.feed.destination for message in arrived) == sorted(names)
        assert [len(link._connected()[1].channels) for link in broker._feed_links] == [6, 6, 2]
        for name in names:
            await broker.delete_queues(name)


async def test_a_slow_close_of_a_channel_does_not_cost_the_connection(rabbitmq, monkeypatch):
    await asyncio.to_thread(rabbitmq.start)
    url = URL(rabbitmq.url)
    async with (
        SlowReplies(url.host, url.port) as proxy,
        open_broker(Broker(url=str(url.with_port(proxy.port)))) as broker,
    ):
        await eventually(lambda: broker.consuming.is_up)
        channel, connection = await broker.consuming.channel(ReceivingChannel), broker.consuming.connection
        monkeypatch.setattr("forebay.broker.link._CLOSE_S", SlowReplies.DELAY_S / 2)
        await discard(channel)
        monkeypatch.undo()

        for _ in range(4):  # enough round trips for the broker's objection to arrive
            await broker.consuming.channel(ReceivingChannel)
        assert broker.consuming.connection is connection
