"""A large and lopsided history, written straight into the ledger."""

import asyncio

import orjson

from forebay.config.load import load
from forebay.ledger import open_ledger
from forebay.ledger.queue.results import seal_exchange
from forebay.ledger.submissions.payloads import seal_entry
from forebay.model.states import Lane
from forebay.model.submissions import Entry
from scripts.bench.lab import Rig
from scripts.bench.load import lead
from scripts.bench.site import Site, Tables, hooks

DAYS = 6
BATCH_ITEMS = 10_000

FORMS = {"contact": ["crm", "news"], "imported": ["crm"], "rare": ["archive"], "unused": ["idle"]}
DESTINATIONS = ("crm", "news", "archive", "idle")

# An id as Forebay makes them, from a time and a number.
_ID = """
    create function made_id(at timestamptz, n bigint) returns uuid language sql immutable
    return (lpad(to_hex((date_part('epoch', at - 'epoch') * 1000)::bigint), 12, '0') || lpad(to_hex(n), 20, '0'))::uuid
"""

# Three in every ten runs of submissions are a batch. The payloads are of a usual size, but only some are made readable.
_SUBMISSIONS = f"""
    insert into forebay.submission (id, form, received_at, batch_id, person, payload, quarantine)
    select made_id(at, n), form, at, case when form = 'imported' then made_id(began + run * {BATCH_ITEMS} * gap, 0) end,
        substr(sha256(int4send(n)), 1, 20), repeat('x', 300)::bytea,
        case when form <> 'contact' then null when n = 30 then 'invalid' when n % 35 = 0 then 'honeypot' end
    from (select now() - interval '{DAYS} days', interval '{DAYS} days' / {{size}}) as span (began, gap),
        generate_series(1, {{size}}) as n,
        lateral (select began + n * gap, n / {BATCH_ITEMS}) as place (at, run),
        lateral (select case when n <= 20 then 'rare' when run % 10 in (3, 6, 9) then 'imported' else 'contact' end)
            as kind (form)
"""

_BATCHES = """
    insert into forebay.batch (id, form, received_at, is_stored, deadline)
    select batch_id, 'imported', min(received_at), true, now() + interval '1 day'
    from forebay.submission where batch_id is not null group by batch_id
"""

# The newest third of the batches wait, in rows that the relay is not due to look at.
_DELIVERIES = f"""
    insert into forebay.delivery
        (key, submission_id, destination, state, lane, first_due_at, due_at, queued_at, finished_at, reason)
    select made_id(received_at, n * 4 + place + (1::bigint << 40)), id, destination, state::forebay.delivery_state,
        'bulk', received_at, received_at, now() + interval '1 day', case when state <> 'pending' then received_at end,
        case state when 'dead' then 'rejected' when 'suppressed' then 'no consent' end
    from (
        select *, ('x' || right(id::text, 8))::bit(32)::int as n from forebay.submission where quarantine is null
        order by id
    ) as s,
        unnest(case form when 'contact' then '{{crm,news}}' when 'rare' then '{{archive}}' else '{{crm}}' end::text[])
            with ordinality as d (destination, place),
        lateral (select case
            when form = 'imported' and received_at > now() - interval '{DAYS} days' / 3 then 'pending'
            when destination = 'news' and n % 2 = 0 then 'suppressed'
            when destination = 'crm' and n % 60 = 0 then 'dead'
            when n between 40 and 50 then 'cancelled'
            else 'delivered' end
        ) as fate (state)
"""

_ATTEMPTS = """
    insert into forebay.attempt (key, claim, outcome, at, status, cause)
    select key, 1, 'rejected', finished_at, 422, 'HTTP 422' from forebay.delivery where state = 'dead'
"""

_AUDIT = f"""
    insert into forebay.audit (at, actor, action, subject)
    select at, case when n = 1 then 'former' else 'admin' end, 'revealed', made_id(at, n)
    from generate_series(1, {{size}} / 10) as n,
        lateral (select now() - interval '{DAYS} days' * (1 - n * 10.0 / {{size}})) as place (at)
"""

# So that the counters take all this for history, and not for what has just happened.
_BACKDATE = "update forebay.tally_change set at = now() - interval '1 minute'"


# Every period of the last 30 days has events, so that the charts have all that they can have to add up.
_PERIODS = f"""
    insert into forebay.tally_period
    select 900, forebay.quarter_of(now() - n * interval '15 minutes'), name, measure, 100
    from generate_series(1, 30 * 96) as n, unnest('{{{",".join(DESTINATIONS)}}}'::text[]) as name,
        unnest('{{queued,sent,failed}}'::text[]) as measure
"""

# What the pages decrypt: the newest dead deliveries, and the submissions that one step of a search can reach.
_NEWEST_DEAD = """
    select key::text, submission_id::text from forebay.delivery where state = 'dead'
    order by finished_at desc limit 2000
"""
_NEWEST = "select id::text from forebay.submission s where form = 'contact' order by s.id desc limit 20000"
_SET_PAYLOADS = """
    update submission s set payload = q.payload from unnest($1::uuid[], $2::bytea[]) as q (id, payload)
    where s.id = any (array[q.id])
"""
_SET_EXCHANGES = """
    update attempt a set exchange = q.exchange from unnest($1::uuid[], $2::bytea[]) as q (key, exchange)
    where a.key = any (array[q.key])
"""


def tables(rig: Rig) -> Tables:
    forms = {name: {"destinations": destinations, "public": True} for name, destinations in FORMS.items()}
    schedule = {"form": "imported", "cron": "0 0 29 2 *", "items": [{"data": {"n": 1}}]}
    return hooks(rig, {name: {} for name in DESTINATIONS}) | {"forms": forms, "schedules": {"rarely": schedule}}


def fill(rig: Rig, size: int) -> None:
    """The tables must exist. They end up vacuumed and analysed, as tables that have grown over days would be."""
    submissions, audit = _SUBMISSIONS.format(size=size), _AUDIT.format(size=size)
    for statement in (_ID, submissions, _BATCHES, _DELIVERIES, _ATTEMPTS, audit, _PERIODS, _BACKDATE, "vacuum analyze"):
        rig.query(statement)


def make_readable(rig: Rig, site: Site) -> None:
    """Give the newest submissions real values, and the newest dead deliveries replies with three objections."""
    dead = rig.query(_NEWEST_DEAD)
    ids = list({row[-1] for row in (*dead, *rig.query(_NEWEST))})

    def entry(n: int) -> Entry:
        return Entry("contact", orjson.dumps(lead(n)), lead(n)["email"], (), Lane.LIVE)

    def exchange(n: int) -> Tables:
        field = ("email", "name", "company")[n % 3]
        errors = {"requestId": ids[n], "errors": [{"field": field, "message": f"{lead(n)[field]} is not valid"}]}
        request = {"method": "POST", "path": "/", "headers": [], "body": orjson.dumps(lead(n)).decode()}
        return {"request": request, "reply": {"status": 422, "headers": {}, "body": orjson.dumps(errors).decode()}}

    async def write() -> None:
        async with open_ledger(load(site.config)) as ledger:
            payloads = [seal_entry(ledger.keys, each, entry(n)) for n, each in enumerate(ids)]
            await ledger.shared.fetch(_SET_PAYLOADS, ids, payloads)
            exchanges = [seal_exchange(ledger.keys, key, exchange(n)) for n, (key, _) in enumerate(dead)]
            await ledger.shared.fetch(_SET_EXCHANGES, [key for key, _ in dead], exchanges)

    asyncio.run(write())
