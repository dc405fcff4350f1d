"""Who gets into the console, and what its buttons do."""

import asyncio

from forebay.rehearsal.simulator import Reply, json_reply
from tests.harness.console_client import Console, fields_of, text_of
from tests.harness.receiver import assert_each_once
from tests.harness.site import ADMIN_TOKEN, API_TOKEN, one_hook
from tests.harness.waiting import eventually


async def test_nothing_but_health_and_metrics_answers_without_a_sign_in(site, api):
    api.fault = lambda call: Reply(400)
    instance = await site.start(one_hook(api))
    lead = await site.post({"name": "Ana"})
    key = (await site.outcome(lead))["key"]
    pages = ["/", "/dead", "/destinations/hook", f"/submissions/{lead}", "/quarantine", "/batches", "/audit", "/nope"]
    pages += ["/submissions", "/schedules", f"/search?id={lead}"]
    actions = ["/integrations/acme/pause", f"/deliveries/{key}/cancelled", f"/submissions/{lead}/edit", "/search"]

    async def ask(method, path, **options):
        async with site.http.request(method, instance.admin_url + path, allow_redirects=False, **options) as reply:
            assert "hook" not in await reply.text() or path == "/metrics" or "hook" in path
            return reply

    for path in ("/healthz", "/readyz", "/metrics"):
        assert (await ask("GET", path)).status == 200
    for method, path in [*(("GET", path) for path in pages), *(("POST", path) for path in actions)]:
        assert (await ask(method, path)).status == 401
        assert (await ask(method, path, cookies={"forebay_session": "made-up"})).status == 401
    for token in (API_TOKEN, ""):
        assert (await ask("POST", "/sign-in", data={"token": token})).status == 401
    for back in ("//example.com", "/\\example.com", "https://example.com", "/\t/example.com"):
        assert (await ask("POST", "/sign-in", data={"token": ADMIN_TOKEN, "back": back})).headers["Location"] == "/"
    async with site.http.get(f"{instance.url}/metrics") as reply:
        assert reply.status == 404

    async with Console(instance) as console, Console(instance) as other:
        for path in actions:
            await console.post(path, 403, csrf="")
            await console.post(path, 403, csrf=other.csrf)
        for path in ("/nope", "/submissions/nope", f"/batches/{lead}", "/destinations/nope"):
            await console.get(path, 404)
        [cookie] = (each for each in console.http.cookie_jar if each.key == "forebay_session")
        await console.post("/sign-out", 401)
        assert (await ask("GET", "/", cookies={cookie.key: cookie.value})).status == 401
    assert (await site.delivery(lead))["state"] == "dead"
    assert not (await site.status())["integrations"]["acme"]["paused"]


async def test_dead_letters_say_what_to_fix_and_replay_by_cause(site, api, stack):
    def refuse(call):
        data = call.json()["data"]
        if "phone" in data:
            return json_reply(422, {"errors": [{"field": "phone", "message": f"{data['phone']} is invalid"}]})
        return Reply(404)

    api.fault = refuse
    broker = f'url = "{site.rabbitmq.url}"\nmanagement_url = "{site.rabbitmq.management_url}"'
    console = await stack.enter_async_context(Console(await site.start(one_hook(api), broker=broker)))
    bad_phones = await asyncio.gather(*(site.post({"phone": f"call-me-maybe{n}"}) for n in range(25)))
    other = await site.post({"name": "Ana"})
    assert await site.settled() == {"dead": 26}

    page = await console.get("/dead")
    assert page.index("25 at") < page.index("HTTP 422") < page.index("HTTP 404")
    assert f"{site.rabbitmq.management_url}/#/queues/%2F/{site.name}.hook.dead" in page
    assert "call-me" not in site.dump().decode() + site.instances[0].log()

    await console.post("/dead/replay", **fields_of(page, "/dead/replay"))

    async def trial_failed():
        return "Replayed 10 of 25 deliveries. Stopped" in text_of(await console.get("/audit"))

    await eventually(trial_failed)
    assert len(api.calls) == 36

    api.fault = None
    await console.post("/dead/replay", **fields_of(await console.get("/dead"), "/dead/replay"))
    await site.until(lambda status: status["destinations"]["hook"]["delivered"] == 25)
    assert_each_once(api, bad_phones)

    await console.post("/dead/cancel", **fields_of(await console.get("/dead"), "/dead/cancel"))
    assert (await site.delivery(other))["state"] == "cancelled"


async def test_pausing_releasing_and_revealing_are_audited(site, api, stack):
    console = await stack.enter_async_context(Console(await site.start(one_hook(api))))
    await site.owner()
    assert "Paused acme." in await console.post("/integrations/acme/pause")
    lead = await site.post({"email": "Ana@example.com", "note": "a private matter"})
    held = await site.post({"name": "Bo", "_gotcha": "filled in"})
    batch = await site.batch(3)

    assert "acme is paused." in await console.get("/destinations/hook")
    assert lead in await console.post("/search", wanted=" ana@EXAMPLE.com")
    assert "Batch to contact" in await console.post("/search", wanted=batch["batch_id"])
    assert batch["batch_id"] in await console.get("/batches")
    assert "private matter" in await console.post("/search", wanted=(await site.delivery(lead))["key"])
    assert held in await console.get("/quarantine")
    await console.post(f"/quarantine/{held}/release")
    assert not api.calls

    await console.post("/integrations/acme/resume")
    assert await site.settled() == {"delivered": 5}
    audit = await console.get("/audit")
    for action, subject in (("paused", "acme"), ("revealed", lead), ("released", held), ("resumed", "acme")):
        assert f"admin {action} {subject}" in text_of(audit)


async def test_odd_addresses_get_a_clear_answer_and_a_search_opens_for_one_sign_in(site, api, stack):
    instance = await site.start(one_hook(api))
    console, other = [await stack.enter_async_context(Console(instance)) for _ in range(2)]
    lead = await site.post({"note": "a private matter"})
    for path, status in {
        "/submissions?since=lately": 400,
        "/submissions?since=0001-01-01T00:00%2B01:00": 400,
        "/submissions?since=0001-01-01&until=9999-12-31": 200,
        "/submissions?before=ffffffff-ffff-ffff-ffff-ffffffffffff": 200,
        "/submissions?before=nope": 404,
        "/submissions?state=lost": 409,
        "/submissions?form=%00": 409,
        "/quarantine?reason=%3Ci%3E": 200,
        "/search?q=zz": 200,
        "/audit?before=soon": 400,
        "/batches?before=nope": 404,
        "/destinations/nope/resend": 409,
    }.items():
        assert "<i>" not in await console.get(path, status)
    await console.post("/destinations/hook/resend", 400, all="yes")
    await console.post(f"/submissions/{lead}/edit", 400, **{"field.1": "{"})
    assert "No submission was ticked" in await console.post("/quarantine/discard")

    async with console.http.post("/search", data={"csrf": console.csrf, "wanted": "private"}) as reply:
        results = reply.url.path_qs
    assert "with “private”" in await console.get(results)
    assert "That search had expired" in await other.get(results)
