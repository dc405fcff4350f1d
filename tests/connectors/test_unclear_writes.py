"""A create whose reply was lost, while the search cannot yet show whether it happened."""

import importlib
import time

import orjson
import pytest

from forebay.config.load import load
from forebay.rehearsal.simulator import ActThenDrop
from tests.connectors.http.people_api import PeopleApi
from tests.connectors.vendors import form, simulate
from tests.harness.receiver import script

ANA = "ana@example.com"


async def start_with_lagging_searches(site, stack, lag_s):
    """Close and a `find` destination, which both lose the reply to their first create."""
    close, people = await simulate(stack, "close"), await stack.enter_async_context(PeopleApi(search_lag=lag_s))
    close.api.quirks.search_lag = lag_s
    close.strike_writes(ActThenDrop())
    people.fault = script(ActThenDrop())
    await site.start(form("close", "person") + close.tables() + people.tables(destination='backoff = "50ms"'))
    submission = await site.post({"email": ANA, "plan": "trial"})
    for api in (close.api, people):
        await api.wait_until(lambda api=api: sum("search" in call.route for call in api.calls) >= 3)
    return close.api, people, submission


@pytest.mark.slow
async def test_edit_is_refused_and_erase_names_the_destinations_that_may_hold_the_person(site, stack):
    *_, submission = await start_with_lagging_searches(site, stack, lag_s=600)

    assert "being checked" in (await site.cli("edit", submission, "email=bo@example.com", code=1)).err
    assert sorted((await site.cli("erase", ANA, "--json")).json()["may_be_held_by"]) == ["close", "person"]


async def test_writes_stored_in_the_released_format_are_not_repeated(site, stack):
    close, people, _ = await start_with_lagging_searches(site, stack, lag_s=600)
    people.fault = None
    await site.outcome(await site.post({"email": "bo@example.com", "plan": "trial"}), "person")
    await site.instances[0].stop()
    ledger = await site.ledger()
    for person, scope, sealed in await ledger.shared.fetch("select person, scope, sealed from contact"):
        owner = f"a memo for {scope} ({person.hex()})"
        released = ledger.keys.seal(orjson.dumps(as_released(orjson.loads(ledger.keys.unseal(sealed, owner)))), owner)
        await ledger.shared.fetch(
            "update contact set sealed = $3 where person = $1 and scope = $2", person, scope, released
        )
    await ledger.shared.fetch("update delivery set doubt_since = null")  # that release cleared it on the first retry
    migration = importlib.import_module("forebay.ledger.db.migrations.019_writes")
    async with ledger.shared.transaction() as connection:
        await connection.execute("create temporary view memo as table contact")  # the table's name in that release
        await migration.migrate(connection, ledger.keys, load(site.instances[0].config))

    searches = len(close.calls), len(people.calls)
    await site.start()
    await site.outcome(await site.post({"email": "bo@example.com", "plan": "paid"}), "person")
    for api, before in zip((close, people), searches, strict=True):
        await api.wait_until(
            lambda api=api, before=before: sum(b"ana" in c.body or "ana" in c.path for c in api.calls[before:]) >= 2
        )

    assert len(close.records_for(ANA)) == 1
    assert [(each["email"], each["plan"]) for each in people.people.values()] == [
        (ANA, "trial"),
        ("bo@example.com", "paid"),
    ]


def as_released(state):
    writes, applied = state.pop("writes"), state.pop("applied_by_search")
    doubts = {name: time.time() + 600 for name, write in writes.items() if not write["finished_at"]}
    records = {}
    for search, positions in applied.items():
        write = writes[f"create {search}"]
        finished = {"id": write["remote_id"], "created_at": write["finished_at"], "applied": positions}
        records[search] = {"creator": write["delivery_key"]} | (finished if write["finished_at"] else {})
    return state | {"doubts": doubts, "records": records}
