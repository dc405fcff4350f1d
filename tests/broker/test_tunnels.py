"""Tunnels between two processes' worth of connections, on a real broker and with only the documented permissions."""

import asyncio
import os
import random
from contextlib import asynccontextmanager

import pytest

from forebay.broker.link import Link
from forebay.broker.topology import Topology
from forebay.broker.tunnels import CHUNK_BYTES, WINDOW_CHUNKS, NoAnswer, Tunnels
from forebay.config import settings
from forebay.ledger.db.encryption import Keys
from forebay.model.errors import BrokerUnavailable
from forebay.tasks import Supervisor, repeat
from tests.broker.test_rights import tenant  # noqa: F401
from tests.harness.proxy import Proxy
from tests.harness.waiting import eventually


class DamagingKeys(Keys):
    """Damages the next message that it encrypts when asked to, so that the recipient drops that message."""

    damages_next = False

    def seal(self, plain, context):
        sealed, damages, self.damages_next = super().seal(plain, context), self.damages_next, False
        return sealed[:-1] if damages else sealed


class Tap(Proxy):
    """Keeps all the bytes that pass."""

    def __init__(self, server):
        super().__init__(server)
        self.seen = bytearray()

    async def _pipe(self, reader, writer, *, is_reply):
        read = reader.read

        async def read_and_keep(size):
            self.seen += (data := await read(size))
            return data

        reader.read = read_and_keep
        await super()._pipe(reader, writer, is_reply=is_reply)


class Ends:
    """A client, and a server that offers the services "echo" and "held"."""

    def __init__(self, client, server, client_keys, tap):
        self.client, self.server, self.client_keys, self.tap = client, server, client_keys, tap
        self._held = asyncio.Queue()

    async def echo(self, stream):
        while (text := await stream.receive()) is not None:
            await stream.send(text)

    async def hold(self, stream):
        self._held.put_nowait((stream, done := asyncio.Event()))
        await done.wait()

    async def until_connected(self):
        async def answers():
            try:
                return await self.client.request("echo", "ready")
            except (BrokerUnavailable, NoAnswer):
                return False

        await eventually(answers)

    @asynccontextmanager
    async def tunnel(self):
        """Yields the client's end and the server's end of one tunnel."""
        async with self.client.connect("held") as relay:
            theirs, done = await self._held.get()
            try:
                yield relay.args[0], theirs
            finally:
                done.set()


@pytest.fixture
async def ends(site, stack, tenant):  # noqa: F811
    tap, material = await stack.enter_async_context(Tap(site.rabbitmq)), os.urandom(64)
    config = settings.Broker(url=f"amqp://{site.name}:secret@127.0.0.1:{tap.port}/{site.name}", prefix=site.name)
    keys, tunnels, tasks = [DamagingKeys(material), Keys(material)], [], []
    for each in keys:
        link = Link(config, "test")
        tunnels.append(Tunnels(link, link, Topology(site.name), each, Supervisor()))
        tasks += [asyncio.create_task(repeat(tunnels[-1].run, 0.1)), asyncio.create_task(link.run())]
    ends = Ends(*tunnels, keys[0], tap)
    with ends.server.serving("echo", ends.echo), ends.server.serving("held", ends.hold):
        await ends.until_connected()
        yield ends
    for task in tasks:
        task.cancel()
        await asyncio.wait([task])


async def test_texts_of_any_size_arrive_in_order_and_encrypted(ends):
    chance = random.Random(1)
    edges = [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, WINDOW_CHUNKS * CHUNK_BYTES + 1]
    texts = ["x" * size for size in edges] + [f"canary {n} " + "é€" * chance.randrange(30_000) for n in range(50)]

    async with ends.tunnel() as (ours, theirs):
        sending = asyncio.gather(*map(ours.send, texts))
        assert [await theirs.receive() for _ in texts] == texts
        await sending
        await ours.send("last")
        await ours.close()
        assert [await theirs.receive(), await theirs.receive()] == ["last", None]

    assert len(ends.tap.seen) > sum(map(len, texts)) and b"canary" not in ends.tap.seen
    with pytest.raises(NoAnswer):
        await ends.client.request("unknown", "")


async def test_a_slow_reader_stops_its_sender_and_no_other_tunnel(ends):
    sent = []

    async def send_all(stream):
        for n in range(10 * WINDOW_CHUNKS):
            await stream.send(str(n))
            sent.append(str(n))

    async with ends.tunnel() as (ours, theirs):
        sending = asyncio.create_task(send_all(ours))
        for _ in range(20):
            assert await ends.client.request("echo", "hello") == "hello"
        assert len(sent) == WINDOW_CHUNKS

        received = [await theirs.receive() for _ in range(10 * WINDOW_CHUNKS)]
        await sending
        assert received == sent


async def test_a_lost_message_breaks_the_tunnel_at_both_ends(ends):
    async with ends.tunnel() as (ours, theirs):
        await ours.send("first")
        ends.client_keys.damages_next = True
        await ours.send("lost")
        await ours.send("third")

        assert [await theirs.receive(), await theirs.receive()] == ["first", None]
        assert await ours.receive() is None


async def test_without_the_broker_tunnels_break_and_only_local_services_answer(ends):
    async with ends.tunnel() as (ours, theirs):
        blocked = asyncio.create_task(ours.send("x" * 2 * WINDOW_CHUNKS * CHUNK_BYTES))
        ends.tap.refusing = True
        ends.tap.cut()
        await blocked
        assert [await ours.receive(), await theirs.receive()] == [None, None]

    with pytest.raises(BrokerUnavailable, match="RabbitMQ is unavailable"):
        await ends.client.request("echo", "hello")
    assert await ends.server.request("echo", "hello") == "hello"

    ends.tap.refusing = False
    await ends.until_connected()
