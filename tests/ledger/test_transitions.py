"""The ledger against a model, with messages, claims and outcomes arriving in any order, any number of times."""

import asyncio
import json
import re
import secrets
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    invariant,
    multiple,
    rule,
    run_state_machine_as_test,
)

import forebay
from forebay.config.load import validate
from forebay.ledger import open_ledger
from forebay.ledger.cluster.leases import Cluster
from forebay.ledger.people.erasure import Erasure
from forebay.ledger.queue import transitions
from forebay.ledger.queue.claims import Claims
from forebay.ledger.queue.controls import Controls
from forebay.ledger.queue.publishing import Publications
from forebay.ledger.reports.queries import Reports
from forebay.ledger.reports.waits import waits_at
from forebay.ledger.submissions.store import Submissions
from forebay.model.deliveries import Ticket, Transition
from forebay.model.outcomes import Done, Failed, Unclear
from forebay.model.states import Lane, State
from forebay.model.submissions import Entry
from tests.harness.site import SECRET_KEY


@dataclass
class Model:
    state: State = State.PENDING
    token: int | None = None
    ticket: Ticket | None = None  # the one message that may claim it, if that has been published


class Transitions(RuleBasedStateMachine):
    tickets, claims = Bundle("tickets"), Bundle("claims")

    def __init__(self, run, ledger):
        super().__init__()
        self.run, self.ledger = run, ledger
        self.name = secrets.token_hex(4)
        self.deliveries = {}
        run(ledger.shared.fetch("delete from delivery"))
        run(Cluster(ledger).enrol([self.name]))
        self.leases = []
        self.hand_over()

    def rows(self):
        sql = "select key::text, state::text, generation, published from delivery"
        return {key: rest for key, *rest in self.run(self.ledger.shared.fetch(sql))}

    def wait(self, submit, *arguments):
        async def submitted():
            return await submit(*arguments)

        return self.run(submitted())

    @initialize(target=tickets)
    def store(self):
        for _ in range(2):
            self.wait(Submissions(self.ledger).store, Entry("contact", b"{}", None, (self.name,), Lane.LIVE))
        self.deliveries = {key: Model() for key in self.rows()}
        return self.publish()

    @rule(target=tickets)
    def publish(self):
        taken = {posting.ticket.key: posting.ticket for posting in self.run(Publications(self.ledger).take(100, []))}
        waiting = [key for key, each in self.deliveries.items() if each.state is State.PENDING and not each.ticket]
        assert taken.keys() == set(waiting)
        for key in waiting:
            self.deliveries[key].ticket = taken[key]
        return multiple(*(taken[key] for key in waiting))

    @rule()
    def hand_over(self):
        self.leases += (grant.lease for grant in self.run(Cluster(self.ledger).acquire(self.name, [self.name])))

    @rule(target=claims, ticket=tickets, deposed=st.sampled_from([False, False, False, True]))
    def claim(self, ticket, deposed):
        lease, model = self.leases[0 if deposed else -1], self.deliveries[ticket.key]
        claim = self.wait(Claims(self.ledger).claim, ticket, self.name, lease, 60)
        assert bool(claim) == (lease == self.leases[-1] and model.state is State.PENDING and ticket == model.ticket)
        if not claim:
            return multiple()
        model.state, model.token = State.SENDING, claim.token
        return claim

    @rule(
        claim=claims,
        state=st.sampled_from([State.PENDING, State.PENDING, State.DEAD, State.SUPPRESSED, State.DELIVERED]),
        keeps_message=st.booleans(),
        presumed=st.booleans(),
    )
    def record(self, claim, state, keeps_message, presumed):
        keeps_message, presumed = keeps_message and state is State.PENDING, presumed and state is not State.DELIVERED
        transition = Transition(claim, Failed(), state, Lane.LIVE, 1, None, "rejected")
        transition.keeps_message, transition.presumed = keeps_message, presumed
        self.wait(Claims(self.ledger).record, transition)

        model = self.deliveries[claim.key]
        late = {State.DELIVERED: False, State.CANCELLED: state is State.DELIVERED}.get(model.state, not presumed)
        if claim.token == model.token and (model.state is State.SENDING or late):
            model.ticket = model.ticket if keeps_message and model.state is State.SENDING else None
            model.state = state

    @rule(ticket=tickets, action=st.sampled_from(["replay", "cancel", "resolve"]))
    def operate(self, ticket, action):
        controls, model = Controls(self.ledger), self.deliveries[ticket.key]
        current = [Ticket(ticket.key, self.rows()[ticket.key][1])]
        change, allowed, state = {
            "replay": (
                lambda: controls.replay(current, unclear_too=False, check_first=True),
                {State.DEAD, State.SUPPRESSED},
                State.PENDING,
            ),
            "cancel": (lambda: controls.cancel(current), {State.PENDING, State.DEAD}, State.CANCELLED),
            "resolve": (lambda: controls.mark_delivered(current), {State.DEAD}, State.DELIVERED),
        }[action]
        assert bool(self.run(change())) == (model.state in allowed)
        if model.state in allowed:
            model.state, model.ticket = state, None

    @rule()
    def lose_every_message(self):
        for lane in Lane:
            self.run(Publications(self.ledger).requeue_lost(self.name, lane, 4e9))
        for model in self.deliveries.values():
            if model.state is State.PENDING:
                model.ticket = None

    @invariant()
    def states_and_totals_match_the_model(self):
        expected = {key: model.state for key, model in self.deliveries.items()}
        assert {key: row[0] for key, row in self.rows().items()} == expected
        totals = self.run(Reports(self.ledger).totals())
        assert +Counter({state: totals.get((self.name, state), 0) for state in State}) == Counter(expected.values())

    @invariant()
    def the_waiting_counters_match_the_rows(self):
        sql = "select lane::text, count(*) from delivery where state = 'pending' and destination = $1 group by 1"
        waits = self.run(waits_at(self.ledger, [self.name]))[self.name]
        assert +Counter(waits.lanes) == dict(self.run(self.ledger.shared.fetch(sql, self.name)))


def open_schema(postgres, name):
    tables = {
        "database": {"url": postgres.url, "schema": name},
        "broker": {"url": "amqp://127.0.0.1"},
        "security": {"secret_key": SECRET_KEY},
    }
    return open_ledger(validate(tables, Path()), migrate=True)


@pytest.mark.slow
def test_every_transition_is_guarded(postgres):
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        ledger = runner.run(stack.enter_async_context(open_schema(postgres, "transitions")))
        try:
            run_state_machine_as_test(
                lambda: Transitions(runner.run, ledger), settings=settings(max_examples=60, stateful_step_count=30)
            )
        finally:
            runner.run(stack.aclose())


def test_no_other_module_writes_deliveries():
    write = re.compile(r"\b(insert\s+into|merge\s+into|update|delete\s+from|truncate)\s+(\w+\.)?delivery\b", re.I)
    writers = [path for path in Path(forebay.__file__).parent.rglob("*.py") if write.search(path.read_text())]
    assert writers == [Path(transitions.__file__)]


@pytest.mark.parametrize("is_erased", [False, True])
@pytest.mark.parametrize("arrived", [False, True])
async def test_an_outcome_that_comes_after_an_erasure_leaves_nothing_of_the_reply(postgres, arrived, is_erased):
    async with open_schema(postgres, f"late_{secrets.token_hex(4)}") as ledger:
        cluster, claims, person = Cluster(ledger), Claims(ledger), ledger.keys.person("ana@example.com")
        await cluster.enrol(["acme"])
        [grant] = await cluster.acquire("owner", ["acme"])
        await Submissions(ledger).store(Entry("contact", b"{}", "ana@example.com", ("hook",), Lane.LIVE))
        [posting] = await Publications(ledger).take(1, [])
        claim = await claims.claim(posting.ticket, "hook", grant.lease, 60)
        await claims.record(Transition(claim, Unclear(), State.DEAD, Lane.LIVE, 1, 0, "unclear", presumed=True))
        if is_erased:
            await Erasure(ledger).begin(person, [person], [])
            await Erasure(ledger).advance(person)

        if arrived:
            late = Transition(
                claim, Done(remote_id="7", url="https://example.com/7"), State.DELIVERED, Lane.LIVE, 1, None
            )
        else:
            late = Transition(claim, Failed("HTTP 500", 500), State.DEAD, Lane.LIVE, 1, None, "attempts")
            late.outcome.exchange = {"request": {"body": "ana@example.com"}}
        await claims.record(late)

        [(state, kept)] = await ledger.shared.fetch(
            "select state::text, num_nonnulls(remote_id, result) + (select count(exchange) from attempt) from delivery"
        )
        assert state == ("delivered" if arrived else "cancelled" if is_erased else "dead")
        assert kept == (0 if is_erased else 2 if arrived else 1)


async def test_the_relay_takes_new_posts_to_quiet_forms_first(postgres):
    async with open_schema(postgres, "priority") as ledger:
        submissions, outbox = Submissions(ledger), Publications(ledger)

        def store(form, lane=Lane.LIVE):
            return submissions.store(Entry(form, b"{}", None, (form,), lane))

        await store("lost")
        await outbox.take(1, [])
        await outbox.requeue_lost("lost", Lane.LIVE, 4e9)
        await store("import", Lane.BULK)
        await asyncio.gather(*(store("busy") for _ in range(48)))
        for _ in range(2):
            await store("quiet")

        for expected in ({"quiet": 1}, {"quiet": 1, "lost": 1, "busy": 1}, {"busy": 47}, {"import": 1}):
            taken = await outbox.take(sum(expected.values()), [])
            assert Counter(each.destination for each in taken) == expected
        assert await outbox.take(100, []) == []


FILL = """
    insert into delivery (key, submission_id, destination, lane, in_spike, first_due_at, due_at, queued_at)
    select id, id, 'hook', (enum_range(null::lane))[n % 3 + 1], n % 5 > 0, at, at, at
    from generate_series(1, $1) as n, lateral (
        select lpad(to_hex(n), 32, '0')::uuid, now() + interval '1 hour' * case
            when n % 2 = 0 or (n % 3 < 2 and n > 100) then 1 else -1 end
    ) as made (id, at)
"""


@pytest.mark.parametrize("rows", [0, 60, 600])
async def test_statements_planned_at_a_quiet_site_look_each_delivery_up_by_its_key(postgres, rows):
    async with open_schema(postgres, f"quiet_{rows}") as ledger, ledger.shared.transaction() as connection:
        await connection.execute(FILL, rows)
        await connection.execute("analyze delivery")
        for name in ("TAKE", "PUT_BACK", "CLAIM", "RENEW", "RECORD"):
            sql = getattr(transitions, name)
            nulls = ", ".join("null" for _ in set(re.findall(r"\$\d+", sql)))
            await connection.execute(f"prepare planned_{name} as {sql}")
            plan = "\n".join(row[0] for row in await connection.fetch(f"explain execute planned_{name} ({nulls})"))
            assert re.search(r"delivery_pkey on delivery d .*\n +Index Cond: \(key = ", plan), plan


@pytest.mark.parametrize("analyzed", ["never", "while empty", "while full"])
@pytest.mark.parametrize("waiting", [30_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
async def test_the_relay_reads_little_more_than_it_takes(postgres, waiting, analyzed):
    """Nearly all live and retry rows are queued for later, and it must get past them to the bulk ones."""
    async with (
        open_schema(postgres, f"take_{secrets.token_hex(4)}") as ledger,
        ledger.shared.transaction(timeout_s=170) as connection,
    ):
        if analyzed == "while empty":
            await connection.execute("analyze delivery")
        await connection.execute(f"prepare take (bigint, int[], float8) as {transitions.TAKE}")
        await connection.execute("execute take (100, '{}', 0)")
        await connection.execute(FILL, waiting)
        if analyzed == "while full":
            await connection.execute("analyze delivery")
        explained = await connection.fetchval("explain (analyze, buffers, format json) execute take (100, '{}', 0)")
        await connection.execute("truncate delivery")

    def nodes(node):
        return [node, *(each for child in node.get("Plans", ()) for each in nodes(child))]

    plan = json.loads(explained)[0]["Plan"]
    scans = [node for node in nodes(plan) if node.get("Relation Name") == "delivery" and "Scan" in node["Node Type"]]
    assert plan["Actual Rows"] == 100
    assert "Sort" not in {node["Node Type"] for node in nodes(plan)}
    assert Counter(scan.get("Index Name") for scan in scans) == {
        "delivery_urgent": 1,
        "delivery_unpublished": 3,
        "delivery_pkey": 1,
    }
    for scan in scans:
        assert (scan["Shared Hit Blocks"] + scan["Shared Read Blocks"]) / scan["Actual Loops"] < 60
