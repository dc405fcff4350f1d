"""With retention running, the tables and their indexes stop growing.

A daemon's sizes swing with autovacuum's timing, which would hide a slow rise. So here each vacuum is made by hand.
"""

import asyncio

import pytest

from forebay.config.operations import Retention
from forebay.ledger.cluster.leases import Cluster
from forebay.ledger.queue.claims import Claims
from forebay.ledger.queue.publishing import Publications
from forebay.ledger.submissions.retention import Purge
from forebay.ledger.submissions.store import Submissions
from forebay.model.deliveries import Transition
from forebay.model.outcomes import Done
from forebay.model.states import Lane, State
from forebay.model.submissions import Entry
from tests.ledger.test_transitions import open_schema

LEADS = 1000  # in each round
ROUNDS = 200
SIZE = "select sum(pg_total_relation_size(name::regclass))::bigint from unnest($1::text[]) as name"
TABLES = ["submission", "delivery", "attempt"]


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_two_hundred_turnovers_need_no_more_room_than_the_first_hundred(postgres):
    async with open_schema(postgres, "sizes") as ledger:
        submissions, claims, cluster, sizes = Submissions(ledger), Claims(ledger), Cluster(ledger), []
        await cluster.enrol(["acme"])
        [grant] = await cluster.acquire("owner", ["acme"])
        await ledger.shared.fetch("update lease set expires_at = now() + interval '1 hour'")

        async def deliver(ticket):
            claim = await claims.claim(ticket, "hook", grant.lease, 60)
            await claims.record(Transition(claim, Done(status=200), State.DELIVERED, Lane.LIVE, 1, None))

        for turn in range(ROUNDS):
            addresses = (f"lead{turn}.{n}@example.com" for n in range(LEADS))
            entries = [Entry("contact", b"{}", each, ("hook",), Lane.LIVE, key=each) for each in addresses]
            await asyncio.gather(*map(submissions.store, entries))
            postings = await Publications(ledger).take(LEADS, [])
            # The last round's leads have ended, and go while these are waiting.
            deleted = [each async for each in Purge(ledger, Retention(ended="1ms")).steps()]
            assert sum(deleted) == (LEADS if turn else 0)
            await asyncio.gather(*(deliver(each.ticket) for each in postings))
            await ledger.shared.fetch(f"vacuum {', '.join(TABLES)}")
            sizes.append(await ledger.shared.value(SIZE, TABLES))

    print([round(max(sizes[at : at + 20]) / 1000) for at in range(0, ROUNDS, 20)])
    assert max(sizes[ROUNDS // 2 :]) <= 1.02 * max(sizes[: ROUNDS // 2])
