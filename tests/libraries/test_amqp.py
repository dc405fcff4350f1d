"""The parts of aiormq and aio-pika that broker/channels.py and broker/link.py override or reach into."""

import asyncio
import inspect

import aiormq
import pytest

from forebay.broker.channels import OutgoingMessage, ReceivingChannel, SendingChannel
from forebay.broker.link import Link, bounded, discard
from forebay.broker.topology import declare, depth
from forebay.config.settings import Broker
from forebay.model.errors import BrokerUnavailable
from tests.harness.proxy import Proxy
from tests.harness.waiting import eventually

PRIVATE_METHODS = {
    "_get_frame": [],
    "_read_content": ["frame", "header"],
    "_on_confirm_frame": ["frame"],
    "_on_return_frame": ["frame"],
    "_on_deliver_frame": ["frame"],
}


async def connect(stack, url):
    link = Link(Broker(url=url), "testing")
    running = asyncio.create_task(link.run())
    stack.push_async_callback(asyncio.wait, [running])
    stack.callback(running.cancel)
    await eventually(lambda: link.is_up)
    return link


@pytest.fixture
async def link(site, stack):
    return await connect(stack, site.rabbitmq.url)


@pytest.fixture
async def queue(site, link):
    await depth(link, name := f"{site.name}.queue")
    return name


@pytest.mark.parametrize(("name", "parameters"), PRIVATE_METHODS.items())
def test_the_private_methods_keep_their_shape(name, parameters):
    method = getattr(aiormq.Channel, name)
    assert inspect.iscoroutinefunction(method)
    assert list(inspect.signature(method).parameters) == ["self", *parameters]


async def test_confirms_deliveries_and_acknowledgements_pass_through_our_channels(link, queue):
    sender, receiver = await link.channel(SendingChannel, confirms=True), await link.channel(ReceivingChannel)
    bodies, received = [b"%d" % n for n in range(6)], {}

    for group in (bodies[:4], bodies[4:]):  # the second is confirmed only if the tags carry on from the first
        await bounded(sender.publish([OutgoingMessage(queue, body) for body in group]))
    await receiver.consume(queue, 10, received.__setitem__)
    await eventually(lambda: len(received) == len(bodies))
    await receiver.acknowledge(3, [5])
    await discard(receiver)

    assert received == dict(enumerate(bodies, start=1))
    left = []
    await (await link.channel(ReceivingChannel)).consume(queue, 10, lambda _, body: left.append(body))
    await eventually(lambda: b"3" in left and b"5" in left)
    assert sorted(left) == [b"3", b"5"]


async def test_a_returned_or_refused_message_fails_its_group(site, link):
    full = f"{site.name}.full"
    async with link.scratch_channel() as channel:
        await channel.declare_queue(full, durable=True, arguments={"x-max-length": 0, "x-overflow": "reject-publish"})

    for name, cause in ((f"{site.name}.missing", "found no queue"), (full, "was refused")):
        sender = await link.channel(SendingChannel, confirms=True)
        with pytest.raises(BrokerUnavailable, match=cause):
            await bounded(sender.publish([OutgoingMessage(name, b"1")]))


async def test_a_consumer_hears_that_its_queue_was_deleted(site, link, queue):
    receiver, cancelled = await link.channel(ReceivingChannel), []
    receiver.on_consumer_cancel_callbacks.add(cancelled.append)
    await receiver.consume(queue, 1, print)

    await site.management.delete("queue")

    await eventually(lambda: cancelled)


async def test_a_closed_channels_number_is_used_again(link, queue):
    """Each round keeps the newest channel open, which would make the library count up for ever."""
    held, numbers = await link.channel(ReceivingChannel), set()
    for _ in range(20):
        async with link.scratch_channel() as scratch:
            await declare(scratch, queue)
            previous, held = held, await link.channel(ReceivingChannel)
            numbers |= {scratch.number, held.number}
        await discard(previous)

    assert max(numbers) <= 4


async def test_a_lost_connection_is_noticed_and_its_channels_refuse_work(site, stack, queue):
    proxy = await stack.enter_async_context(Proxy(site.rabbitmq))
    link = await connect(stack, proxy.url)
    sender, receiver = await link.channel(SendingChannel, confirms=True), await link.channel(ReceivingChannel)

    proxy.refusing = True
    proxy.cut()
    await eventually(lambda: not link.is_up)

    await bounded(receiver.acknowledge(1, []))
    with pytest.raises(BrokerUnavailable, match="closed"):
        await bounded(sender.publish([OutgoingMessage(queue, b"1")]))
    proxy.refusing = False
    await eventually(lambda: link.is_up)
    await link.wait_unblocked()


async def test_the_library_connects_through_our_socket_so_that_we_can_cut_it(site, stack, monkeypatch):
    """aio-pika has no option for this, and would silently use its own socket if it stopped passing ours on."""
    monkeypatch.delattr(aiormq.connection, "TCPTransportFactory")

    link = await connect(stack, site.rabbitmq.url)

    assert await depth(link, f"{site.name}.queue") == 0
