"""A newer post does not overtake older posts that are still in the spool, wherever order matters."""

import asyncio

import aio_pika
import pytest

from forebay.ledger.queue.spool_hold import HELD_AFTER
from forebay.rehearsal.vendors.hubspot import HubSpotApi
from tests.harness.database_faults import locked, stopped
from tests.harness.receiver import writes
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

ANA = "ana@example.com"


def tables(api, hubspot):
    return (
        one_hook(api).replace('["hook"]', '["hook", "ordered", "crm"]')
        + f"""
        [destinations.ordered]
        integration = "acme"
        path = "/ordered"
        order_by = "{{{{ email }}}}"
        [integrations.hubspot]
        type = "hubspot"
        base_url = "{hubspot.url}"
        token = "{hubspot.token}"
        [destinations.crm]
        integration = "hubspot"
        fields = {{ lastname = "{{{{ data.n }}}}" }}
        first_conversion = {{ firstname = "{{{{ data.n }}}}" }}
    """
    )


def numbers(api, *, ordered):
    return [call.json()["data"]["n"] for call in writes(api) if (call.route == "/ordered") == ordered]


async def post(site, instance, n, form="contact"):
    async with site.http.post(f"{instance.url}/f/{form}", json={"email": ANA, "n": n}) as reply:
        assert reply.status == 202


async def stores_directly(site, instance):
    async def is_ready():
        async with site.http.get(f"{instance.url}/readyz") as reply:
            return reply.status == 200 and "spooled" not in await reply.text()

    await eventually(is_ready)


@pytest.mark.slow
@pytest.mark.parametrize("newer_goes_to", ["the same instance", "another instance", "a new instance, after a rename"])
async def test_spooled_posts_arrive_before_a_newer_one(site, api, stack, newer_goes_to):
    hubspot = await stack.enter_async_context(HubSpotApi())
    first = second = await site.start(text := tables(api, hubspot))
    form = "contact"
    if newer_goes_to == "another instance":
        second = await site.start()
    await site.owner()

    # The drain needs this lock, so the spool stays full for as long as the test holds it.
    async with locked(site, "past_erasure", "share"):
        async with locked(site):
            for n in range(5):
                await post(site, first, n)
            if "rename" in newer_goes_to:
                first.process.kill()
        if "rename" in newer_goes_to:
            form, text = "enquiry", text.replace("[forms.contact]", '[forms.enquiry]\nprevious_names = ["contact"]')
            text = text.replace("[destinations.ordered]", '[destinations.in_turn]\nprevious_names = ["ordered"]')
            second = await site.start(text.replace('"hook", "ordered"', '"hook", "in_turn"'))
        for each in {first, second}:
            if each.process.running:
                await stores_directly(site, each)
        await post(site, second, 5, form)
        await eventually(lambda: 5 in numbers(api, ordered=False))  # this destination has no order, so it does not wait
        await asyncio.sleep(1)  # time for the other destinations to go wrong

    await eventually(lambda: len(writes(api)) == 12)
    assert await site.settled() == {"delivered": 18}
    assert numbers(api, ordered=True) == [0, 1, 2, 3, 4, 5]
    [ana] = hubspot.records_for(ANA)
    assert (ana["firstname"], ana["lastname"]) == ("0", "5")


@pytest.mark.slow
async def test_a_new_instance_waits_for_the_posts_that_a_dead_instances_consumer_still_holds(site, api):
    first = await site.start(one_hook(api, destination='path = "/ordered"\norder_by = "{{ email }}"'))
    async with stopped(site):
        await post(site, first, 0)
        await first.stop()

    # The broker keeps the consumer of a machine that has lost power until that consumer misses its heartbeats.
    async with await aio_pika.connect(site.rabbitmq.url) as connection:
        spool, held = await (await connection.channel()).get_queue(f"{site.name}.spool"), asyncio.Queue()
        await spool.consume(held.put)
        await held.get()
        second = await site.start()
        await post(site, second, 1)
        database = (await site.ledger()).shared
        await eventually(lambda: database.value("select bool_or(claim is not null) from delivery"))
        await asyncio.sleep(3)  # time for the drain to take the spool for empty, which would end the hold
        assert not writes(api)

    await eventually(lambda: len(writes(api)) == 2)
    assert numbers(api, ordered=True) == [0, 1]


@pytest.mark.slow
async def test_a_batch_that_is_stored_as_the_database_returns_waits_for_the_spool(site, api):
    instance = await site.start(one_hook(api, destination='path = "/ordered"\norder_by = "{{ email }}"'))
    await site.owner()
    database = (await site.ledger()).shared
    await eventually(lambda: database.value(f"select {HELD_AFTER} is null"))

    async with locked(site, "past_erasure", "share"):
        async with locked(site):
            await post(site, instance, 0)
            batch = asyncio.create_task(site.batch([{"data": {"email": ANA, "n": 1}}]))
            await eventually(lambda: database.value("select count(*) from batch"))
            assert await database.value(f"select {HELD_AFTER} is not null")
        await batch

    await eventually(lambda: len(writes(api)) == 2)
    assert numbers(api, ordered=True) == [0, 1]


async def test_a_post_right_after_a_restart_of_postgresql_waits_for_a_long_spool(site, api):
    first = await site.start(one_hook(api, destination='path = "/ordered"\norder_by = "{{ email }}"'))
    second = await site.start()
    async with stopped(site):
        await site.post_many(400)
        await post(site, first, 0)
    await stores_directly(site, second)
    await post(site, second, 1)

    await eventually(lambda: len(writes(api)) == 402, 60)
    assert [call.json()["data"]["n"] for call in writes(api) if "n" in call.json()["data"]] == [0, 1]
