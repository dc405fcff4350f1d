"""No reply, whatever its shape, stops the daemon or passes for a delivery."""

import asyncio
import random
from collections import Counter
from contextlib import aclosing
from datetime import UTC, datetime

import orjson
import pytest

from forebay.config.load import load
from forebay.connectors.attempt import Attempt
from forebay.connectors.base import Delivery, OptOutPage
from forebay.connectors.offline import NoVault
from forebay.connectors.registry import TYPES, Connectors
from forebay.contacts.store import ContactStore
from forebay.dispatch.guards import with_contact
from forebay.ledger import open_ledger
from forebay.model.ids import new_id
from forebay.model.outcomes import Done, NotDone
from forebay.model.submissions import Submission
from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import Reply
from tests.connectors.vendors import KINDS, form, simulate
from tests.harness.receiver import assert_each_once
from tests.harness.site import one_hook, states

# The keys that the connectors look for, so that a reply gets part of the way before it disappoints.
KEYS = "results errors data records contacts members id success done status properties context message category"
LEAVES = [None, 0, -1.5, "", "Bad request", False, [], {}]
REFUSALS = [207, 400, 400, 403, 404, 409, 422, 500]


def junk(chance, depth=3):
    match chance.randrange(4) if depth else 0:
        case 0:
            return chance.choice(LEAVES)
        case 1:
            return [junk(chance, depth - 1) for _ in range(chance.randrange(3))]
    # A reply that names an id would not be of the wrong shape: it would be a lie.
    return {key: junk(chance, depth - 1) if key != "id" else None for key in chance.sample(KEYS.split(), 5)}


def wrong_reply(kind, chance):
    body = chance.choice(
        [b"<html>Sign in to the guest network</html>", b"\xff\x00{", *[orjson.dumps(junk(chance))] * 6]
    )
    if kind == "smtp":
        return Reply(chance.choice([199, 334, 399, 451, 554, 600]), body=b"?")
    # At a plain API the status alone says that it worked, so no 2xx is of the wrong shape.
    return Reply(chance.choice(REFUSALS[1:] if kind == "http" else [200] * 6 + REFUSALS), body=body)


async def simulators(stack):
    """Each type's, and the tables for all of them."""
    vendors = [await simulate(stack, kind) for kind in KINDS]
    plain = await stack.enter_async_context(HttpApi())
    tables = "".join(
        each.tables(integration='poll_opt_outs = "300ms"' if each.fields else "", destination='settle = "0"')
        for each in vendors
    )
    tables += f"""
        [integrations.http]
        type = "http"
        base_url = "{plain.url}"
        probe_path = "/health"

        [destinations.http]
        integration = "http"
        verify_path = "/{{{{ key }}}}"
    """
    return {each.kind: each.api for each in vendors} | {"http": plain}, tables


@pytest.mark.slow
async def test_every_call_of_every_connector_ends_in_an_outcome(site, stack):
    apis, tables = await simulators(stack)
    # These two write nothing. tests/jobs/test_protocol.py and tests/intake/test_facebook.py send them junk.
    assert apis.keys() == set(TYPES) - {"worker", "facebook"}
    config = load(site.prepare(tables).config)
    ledger = await stack.enter_async_context(open_ledger(config, migrate=True))
    contacts, endings = ContactStore(config, ledger), Counter()

    async def try_out(kind, api, chance):
        connector, settings = (
            await stack.enter_async_context(aclosing(Connectors(config, kind, NoVault()).own)),
            config.destinations[kind],
        )
        for n in range(150):
            email, attempt = f"lead{n}@example.com", Attempt()
            submission = Submission(new_id(), "contact", datetime.now(UTC), email, orjson.dumps({"email": email}))
            delivery = Delivery(new_id(), kind, settings, submission, attempt)
            # The first few replies may be right, so that the later steps of a delivery are reached too.
            wrong_from = len(api.calls) + chance.randrange(4)
            api.fault = lambda call, start=wrong_from: wrong_reply(kind, chance) if len(api.calls) > start else None
            match name := chance.choice(["send"] * 4 + ["verify", "inspect", "probe", "sign_in", "poll"]):
                case "poll":
                    call = connector.poll_opt_outs(settings, None, None, attempt)
                case "probe" | "sign_in":
                    call = getattr(connector, name)(attempt)
                case _:
                    call = with_contact(contacts, delivery, getattr(connector, name))
            result = await attempt.run(call)
            endings[kind, isinstance(result, NotDone)] += 1
            if isinstance(result, Done) and name in ("send", "verify"):
                assert api.writes[delivery.key] if kind == "http" else api.records_for(email), (kind, name)
            if isinstance(result, OptOutPage):
                assert not result.found

    await asyncio.gather(*(try_out(kind, api, random.Random(kind)) for kind, api in apis.items()))

    assert all(endings[kind, True] >= 10 and endings[kind, False] >= 10 for kind in apis), endings


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
async def test_the_daemon_lives_and_other_integrations_go_on(site, stack, api, seed):
    apis, tables = await simulators(stack)
    for kind, each in apis.items():
        each.fault = lambda call, kind=kind, chance=random.Random(f"{kind} {seed}"): wrong_reply(kind, chance)  # noqa: B008
    site.expects_errors = True
    instance = await site.start(one_hook(api) + form(*apis, name="all") + tables)

    await site.post_many(40, form="all")
    await site.cli("check", "--live", code=1)
    for each in apis.values():
        await each.wait_until(lambda each=each: len(each.calls) >= 5)
    ids = await site.post_many(20)

    report = await site.until(lambda report: report["destinations"]["hook"]["delivered"] == 20)
    assert states(report)["delivered"] == 20
    assert_each_once(api, ids)
    assert report["instances"][0]["crashes"] == {}
    assert await instance.stop() == 0


async def test_a_probe_that_is_refused_with_a_list_of_plain_messages(site, stack):
    hubspot = await simulate(stack, "hubspot")
    hubspot.api.fault = lambda call: Reply(503)
    site.expects_errors = True
    instance = await site.start(form("hubspot") + hubspot.tables())
    await site.post_many(10)
    await site.until(lambda report: report["integrations"]["hubspot"].get("breaker") == "open")

    hubspot.api.fault = lambda call: Reply(400 if call.method == "GET" else 503, body=b'{"errors":["Bad request"]}')
    await hubspot.api.wait_until(lambda: any(call.status == 400 for call in hubspot.api.calls))
    hubspot.api.fault = None

    assert await site.settled() == {"delivered": 10}
    assert instance.process.running
