"""The leads of a run, and the ways in which they come in. Each is repeated under its key until it is accepted."""

import json
import time

from tests.system.evidence import Act, Lead
from tests.system.world import until_it_succeeds

PEOPLE = [f"person{n}@example.com" for n in range(6)]
REQUESTS = 55


def requests(world, chance):
    """Each is a function that submits, and its leads."""
    leads = world.evidence.leads
    ways = [(post, 1)] * 8 + [(batch, 5)] + [(outbox, 4)] * 2 * bool(world.plan.outbox)
    for _ in range(REQUESTS):
        (way, size), first, people = chance.choice(ways), len(leads), chance.sample(PEOPLE, 2)
        for n in range(first, first + size):
            lead = leads[n] = Lead(n, chance.choice(people), chance.choice("aabc"), via=way.__name__, request=first)
            lead.consents, lead.amount = chance.random() < 0.85, "1,500" if chance.random() < 0.1 else "1500"
            lead.delay_s = 2 if way is batch and chance.random() < 0.15 else 0
            world.rejected.update((name, n) for name in world.plan.destinations if chance.random() < 0.06)
        yield way, [leads[n] for n in range(first, first + size)]


async def submit(world, way, leads):
    sent_at = time.monotonic()
    for lead in leads:
        lead.sent_at = sent_at
    ids = await way(world, leads)
    accepted_at = time.monotonic()
    for lead, submission_id in zip(leads, ids, strict=True):
        lead.accepted_at, lead.id = accepted_at, submission_id


async def accepted(world, path, body, headers=None, *, can_be_spooled, leads=()):
    async def attempt():
        began = time.monotonic()
        status, text = await world.request("POST", path, body, headers)
        if status == 503 and can_be_spooled:
            world.evidence.acts.append(Act("refused", began, time.monotonic(), True, leads=leads))
        return status == 202 and json.loads(text)

    return await until_it_succeeds(attempt)


async def post(world, leads):
    (lead,) = leads
    key = {"Idempotency-Key": f"lead-{lead.n}"}
    return [(await accepted(world, "/f/contact", lead.data, key, can_be_spooled=True, leads=(lead.n,)))["id"]]


async def batch(world, leads):
    items = [
        {"id": f"lead-{each.n}", "data": each.data} | ({"delay": f"{each.delay_s}s"} if each.delay_s else {})
        for each in leads
    ]
    reply = await accepted(world, "/v1/forms/contact/batches", {"items": items}, can_be_spooled=False)
    return [each["id"] for each in reply["items"]]


async def outbox(world, leads):
    sql = f"insert into {world.plan.outbox['table']} (form, data) values ('contact', $1)"
    async with world.postgres:
        await (await world.application()).executemany(sql, [(json.dumps(each.data),) for each in leads])
    return [None] * len(leads)
