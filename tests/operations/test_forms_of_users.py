"""A user with `forms` sees and acts on those forms only, by every route."""

import json

import pytest

from forebay.config.load import load
from forebay.model.errors import ConfigError
from forebay.operations.context import Actor, Context, NotAllowed, Role, requires
from forebay.rehearsal.simulator import json_reply
from tests.harness.console_client import Console
from tests.harness.front import form
from tests.harness.site import one_hook

TOKEN = "the-token-of-a-limited-admin"
USER = f'[users.lim]\nrole = "admin"\ntoken = "{TOKEN}"\nforms = ["contact"]\n'


async def test_an_operation_refuses_a_limited_user_unless_it_says_that_it_is_scoped():
    @requires(Role.VIEWER)
    async def new_operation(_context):
        return "done"

    assert await new_operation(Context(None, None, Actor("all", Role.VIEWER))) == "done"
    with pytest.raises(NotAllowed, match="limited to contact"):
        await new_operation(Context(None, None, Actor("lim", Role.ADMIN, forms=("contact",))))


async def test_a_misspelt_form_and_an_empty_list_are_refused(site, api):
    for forms, problem in (('["contcat"]', 'users.lim.forms: "contcat" is unknown'), ("[]", "users.lim.forms")):
        with pytest.raises(ConfigError, match=problem):
            load(site.prepare(one_hook(api) + USER.replace('["contact"]', forms)).config)


async def test_no_route_shows_or_changes_another_forms_submissions(site, api):
    api.fault = lambda call: json_reply(422 if b"refuse" in call.body else 200, {"echo": call.json()["data"]})
    instance = await site.start(one_hook(api) + form("secret") + USER)
    ours, theirs = {}, {}
    for name, made in (("contact", ours), ("secret", theirs)):
        lead = {"email": "ana@example.com", "note": f"{name} words"}
        made["delivered"] = await site.post(lead, form=name)
        made["dead"] = await site.post(lead | {"do": "refuse"}, form=name)
        made["held"] = await site.post(lead | {"n": 1, "_gotcha": "x"}, form=name)
        made["batch"] = (await site.batch(1, form=name))["batch_id"]
    await site.settled()

    async def states():
        return [await site.get(f"/v1/submissions/{theirs[each]}") for each in ("delivered", "dead", "held")]

    async def ask(request, body=None, status=200):
        method, path = request.split()
        url = (instance.admin_url if "/admin/" in path else instance.url) + path
        async with site.http.request(method, url, json=body, headers={"Authorization": f"Bearer {TOKEN}"}) as reply:
            text = await reply.text()
            assert reply.status == status, (request, text)
        assert status != 200 or not any(each in text for each in ("secret", *theirs.values())), request
        return text

    before = await states()
    for request, body, own in (
        ("GET /v1/admin/submissions?reveal=true", None, "delivered"),
        ("GET /v1/admin/submissions?destination=hook&state=dead", None, "dead"),
        ("GET /v1/admin/submissions?state=quarantined", None, "held"),
        ("POST /v1/admin/submissions/search", {"text": "words"}, "delivered"),
        ("POST /v1/admin/people/search", {"who": "ana@example.com", "reveal": True}, "dead"),
        ("GET /v1/admin/dead", None, "dead"),
        ("GET /v1/admin/batches", None, "batch"),
        ("POST /v1/admin/export", {}, "delivered"),
        ("POST /v1/admin/destinations/hook/preview", {"reveal": True}, "delivered"),
        ("POST /v1/admin/quarantine/spam", {"when": "data.note", "dry_run": True}, "delivered"),
    ):
        assert ours[own] in await ask(request, body)
    assert "contact words" in await ask("POST /v1/admin/report", {"by": ["form", "note"]})
    async with Console(instance, TOKEN) as console:
        for path in (
            "/",
            "/submissions?everything=yes",
            "/quarantine",
            "/dead",
            "/batches",
            "/spam",
            "/destinations/hook/preview",
            f"/submissions/{ours['held']}",
        ):
            page = await console.get(path)
            assert not any(each in page for each in ("secret", *theirs.values())), path
        await console.get(f"/submissions/{theirs['dead']}/edit", 404)
        await console.post("/export", 403, form="secret")

    for request, body, status in (
        (f"GET /v1/submissions/{theirs['dead']}", None, 404),
        (f"GET /v1/batches/{theirs['batch']}", None, 404),
        (f"GET /v1/admin/batches/{theirs['batch']}", None, 404),
        (f"POST /v1/admin/submissions/{theirs['dead']}/reveal", None, 404),
        (f"POST /v1/admin/submissions/{theirs['dead']}/edit", {"set": {"n": 2}}, 404),
        ("POST /v1/admin/deliveries/resolve", {"ids": [theirs["dead"]], "decision": "cancelled"}, 409),
        ("POST /v1/forms/secret/submissions", {"n": 1}, 403),
        ("POST /v1/forms/contact/batches", {"items": [], "on_finished": "secret"}, 400),
        ("GET /v1/admin/submissions?form=secret", None, 403),
        ("POST /v1/admin/export", {"forms": ["secret"]}, 403),
        ("POST /v1/admin/people/erase", {"who": "ana@example.com"}, 403),
        ("POST /v1/admin/integrations/acme/pause", None, 403),
        ("GET /v1/admin/status", None, 403),
        ("GET /v1/admin/audit", None, 403),
        ("POST /v1/admin/destinations/hook/preview", {"forms": ["secret"]}, 403),
        ("POST /v1/admin/report", {"forms": ["secret"]}, 403),
        ("POST /v1/admin/quarantine/spam", {"forms": ["secret"]}, 403),
        ("GET /v1/admin/mismatches", None, 403),
        ("POST /v1/admin/mismatches/repair", {"all": True}, 403),
        ("POST /v1/admin/mismatches/dismiss", {"all": True}, 403),
        ("GET /v1/admin/jobs", None, 403),
        ("POST /v1/admin/quarantine/discard", {}, 422),  # the user's own limit does not count as a filter
    ):
        await ask(request, body, status)

    for request, body, done in (
        ("POST /v1/admin/destinations/hook/replay", {}, {"replayed": 1}),
        ("POST /v1/admin/destinations/hook/resend", {}, {"resent": 2}),
        ("POST /v1/admin/destinations/hook/cancel", {"all": True, "state": "dead"}, {"cancelled": 1}),
        ("POST /v1/admin/quarantine/discard", {"all": True}, {"discarded": 1}),
    ):
        assert json.loads(await ask(request, body)).items() >= done.items()
    assert await states() == before
    await ask("POST /v1/forms/contact/submissions", {"n": 1}, 202)
