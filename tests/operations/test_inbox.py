"""The inbox finds exactly what its filters match, whichever index it walks."""

import itertools
import random
import time
from datetime import UTC, datetime
from uuid import UUID

import pytest

from forebay.config.load import load
from forebay.ledger import open_ledger
from forebay.ledger.reports import inbox as ledger_inbox
from forebay.model.contacts import OPT_OUT_FORM
from forebay.model.errors import ConfigError
from forebay.model.ids import id_at, new_id, time_of
from forebay.model.reports import STATES, InboxFilter
from forebay.operations.actions.access import audit_log
from forebay.operations.actions.inbox import inbox, open_inbox
from forebay.operations.context import Actor, Context, NotAllowed, Role
from tests.harness.site import one_hook

BATCH, BEGAN = new_id(), int(time.time()) - 10_000

SUBMISSIONS = """
    insert into submission (id, form, batch_id, quarantine, payload)
    select *, '' from unnest($1::uuid[], $2::text[], $3::uuid[], $4::text[])
"""
DELIVERIES = """
    insert into delivery (key, submission_id, destination, state, lane, first_due_at, due_at, finished_at, reason)
    select gen_random_uuid(), id, destination, state::delivery_state, 'live', now(), now(),
        case when state not in ('pending', 'sending') then now() end, 'rejected'
    from unnest($1::uuid[], $2::text[], $3::text[]) as d (id, destination, state)
"""


def made_up(number):
    """One a second, oldest first: its id, form, batch, reason for quarantine, and state at each destination."""
    chance = random.Random(1)
    for n in range(number):
        held = chance.choice([None] * 8 + ["honeypot", "invalid"])
        names = [] if held else chance.choice([["hook"], ["hook", "old"], ["old"]])
        states = {name: chance.choice(STATES[:-1]) for name in names}
        form, batch = chance.choice(["contact", "contact", "ads", "zoo"]), chance.choice([None, None, BATCH])
        yield str(UUID(id_at(BEGAN + n))), form, batch, held, states


def matches(wanted, submission_id, form, batch, held, states):
    found = {state for name, state in states.items() if wanted.destination in (None, name)}
    return (
        wanted.form in (None, form)
        and wanted.batch_id in (None, batch)
        and wanted.reason in (None, held)
        and not (wanted.only_leads and held)
        and (bool(found) or not wanted.destination)
        and wanted.state in (None, *found, held and "quarantined")
        and (not wanted.since or wanted.since.timestamp() <= time_of(submission_id) < wanted.until.timestamp())
    )


async def every_page(context, wanted, limit):
    pages = [await inbox(context, wanted, limit=limit)]
    while pages[-1].next:
        pages.append(await inbox(context, wanted, pages[-1].next, limit))
    return pages


async def test_paging_gives_each_match_once_and_in_order_for_every_mix_of_filters(site, api, stack, monkeypatch):
    config = load(site.prepare(one_hook(api)).config)
    ledger = await stack.enter_async_context(open_ledger(config, migrate=True))
    context, rows = Context(config, ledger, Actor("tester", Role.VIEWER)), list(made_up(9000))
    await ledger.shared.fetch(SUBMISSIONS, *list(zip(*rows, strict=True))[:4])
    await ledger.shared.fetch(
        DELIVERIES, *zip(*((row[0], *each) for row in rows for each in row[4].items()), strict=True)
    )
    span = {"since": datetime.fromtimestamp(BEGAN + 500, UTC), "until": datetime.fromtimestamp(BEGAN + 800, UTC)}

    mixes = itertools.product([None, "contact"], [None, "old"], [None, *STATES], [None, "invalid"], [None, BATCH])
    for wanted in (InboxFilter(*mix, **span) for mix in mixes):
        found = [row["id"] for page in await every_page(context, wanted, 40) for row in page.submissions]
        assert found == [row[0] for row in reversed(rows) if matches(wanted, *row)], wanted

    for wanted in (InboxFilter(only_leads=True), InboxFilter("zoo"), *(InboxFilter(state=each) for each in STATES)):
        oldest_first = [each async for ids, _ in (await open_inbox(context, wanted)).walk(newer=True) for each in ids]
        assert oldest_first == [row[0] for row in rows if matches(wanted, *row)], wanted

    monkeypatch.setattr(ledger_inbox, "_TIME_LIMIT_S", 0)
    wanted = InboxFilter(form="contact", state="delivered", destination="old")
    pages = await every_page(context, wanted, 200)
    assert [row["id"] for page in pages for row in page.submissions] == [
        row[0] for row in reversed(rows) if matches(wanted, *row)
    ]
    monkeypatch.setattr(ledger_inbox, "_MOST_TO_SORT", 0)
    await ledger.shared.fetch(
        "update delivery set state = 'sending' where state = 'pending' and submission_id > $1", rows[99][0]
    )
    first, *rest = await every_page(context, InboxFilter(state="pending"), 200)
    assert (first.submissions, first.searched_to.timestamp()) == ([], time_of(first.next))
    found = [row["id"] for page in rest for row in page.submissions]
    assert found == [row[0] for row in rows[99::-1] if "pending" in row[4].values()]
    assert rest[-1].searched_to is None

    for wrong in (InboxFilter(form="contcat"), InboxFilter(destination="nope"), InboxFilter(state="lost")):
        with pytest.raises(ConfigError):
            await inbox(context, wrong)


async def test_only_readers_see_senders_and_that_is_audited(site, api):
    instance = await site.start(one_hook(api))
    lead, nameless = await site.post({"email": "ana@example.com"}), await site.post({"n": "1"})
    await site.settled()
    config, ledger = load(instance.config), await site.ledger()
    viewer, reader = (Context(config, ledger, Actor("tester", role)) for role in (Role.VIEWER, Role.READER))

    page = await inbox(viewer, InboxFilter())
    assert [row["id"] for row in page.submissions] == [nameless, lead]
    assert [(each["destination"], each["state"]) for each in page.submissions[0]["deliveries"]] == [
        ("hook", "delivered")
    ]
    assert "ana@" not in str(page)
    with pytest.raises(NotAllowed):
        await inbox(viewer, InboxFilter(), reveal=True)
    assert not await audit_log(viewer, 10)

    page = await inbox(reader, InboxFilter(), reveal=True)
    assert [row["sender"] for row in page.submissions] == [None, "ana@example.com"]
    [entry] = await audit_log(viewer, 10)
    assert (entry["action"], entry["subject"]) == ("listed senders", f"2 submissions: {lead} {nameless}")

    await ledger.shared.fetch(SUBMISSIONS, [opt_out := new_id()], [OPT_OUT_FORM], [None], [None])
    assert [row["id"] for row in (await inbox(viewer, InboxFilter())).submissions] == [nameless, lead]
    assert [row["id"] for row in (await inbox(viewer, InboxFilter(form=OPT_OUT_FORM))).submissions] == [opt_out]
