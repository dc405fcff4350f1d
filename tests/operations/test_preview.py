"""`preview` on the command line, in the API and in the console, and the findings about a form."""

import json

import pytest

from forebay.config.load import load
from forebay.operations.status.findings import current_findings
from tests.harness.browser import open_page
from tests.harness.console_client import Console, text_of
from tests.harness.editing import reload
from tests.harness.receiver import writes
from tests.harness.site import ADMIN_TOKEN
from tests.harness.waiting import eventually
from tests.monitoring.test_alerts import Pager

SECRET, READER = 'canary-"secret"/1', "the-token-of-the-reader"
HOOK = """
[destinations.hook]
integration = "acme"
consent_field = "newsletter"
body = { company = "{{ data.Company }}", role = "{{ data.job_titel }}", key = "${HOOK_KEY}" }
"""
CHANGED = HOOK.replace("data.job_titel", "data.job_title | upper")
ANA = {"email": "ana@example.com", "company": "Quixote Ltd", "Job Title": "Buyer", "newsletter": "on"}
BO = {"email": "bo@example.com", "company": "Zephyr", "Job Title": "Owner"}


@pytest.fixture
async def started(site, api, monkeypatch):
    """A form with two leads, of which one was delivered and one suppressed."""
    monkeypatch.setenv("HOOK_KEY", SECRET)
    site.variables = {"HOOK_KEY": SECRET, "OTHER_SECRET": "canary-of-the-daemon"}
    instance = await site.start(f"""
[forms]
contact = {{ destinations = ["hook"], public = true }}
other = {{ destinations = [], public = true }}
[users]
sales = {{ role = "reader", token = "{READER}", forms = ["other"] }}
[integrations]
acme = {{ type = "http", base_url = "{api.url}", token = "canary-token" }}
{HOOK}""")
    await site.post(ANA)
    await site.post(BO)
    assert await site.settled() == {"delivered": 1, "suppressed": 1}
    return instance


async def findings(site):
    found = await current_findings(load(site.instances[-1].config), await site.ledger())
    return [each for each in found if each.subject in load(site.instances[-1].config).forms]


async def test_a_form_of_two_leads_is_previewed_masked_revealed_and_with_a_change(site, api, started, tmp_path):
    masked = (await site.cli("preview", "hook")).out
    assert 'body: {"company":"‹data.Company›","role":null,"key":"***"}' in masked
    assert "Would be suppressed: its consent_field is not ticked." in masked
    assert '"job_titel" never had a value in 2 submissions' in masked and 'Did you mean "Job Title"?' in masked
    assert "Quixote" not in masked and (await site.cli("audit", "--json")).json() == []
    [finding] = await findings(site)
    assert (finding.alert, 'Did you mean "Job Title"?' in finding.text) == ("field_missing", True)

    _, ana = (await site.cli("preview", "hook", "--reveal", "--json")).json()["submissions"]
    [call] = writes(api)
    assert json.loads(ana["request"]["body"]) | {"key": SECRET} == call.json()
    assert call.json()["company"] == "Quixote Ltd"

    (tmp_path / "change.toml").write_text(CHANGED)
    (tmp_path / "whole.toml").write_text(started.config.read_text().replace(HOOK, CHANGED))
    for name in ("change.toml", "whole.toml"):
        changes = (await site.cli("preview", "hook", "--with", tmp_path / name)).out
        assert '+ body: {"company":"‹data.Company›","role":"‹data.job_title›","key":"***"}' in changes
        assert "changes 1 of the newest 2 submissions" in changes and "never had" not in changes
        assert "It differs in destinations.hook." in changes
    assert [each["action"] for each in (await site.cli("audit", "--json")).json()] == ["previewed"] * 3

    # The dry runs show the same request as the preview.
    [resent] = (await site.cli("resend", "hook", "--dry-run", "--json")).json()["requests"]
    assert f"body: {resent['body']}" in masked
    (tmp_path / "ana.json").write_text(json.dumps([ANA]))
    imported = (await site.cli("import", tmp_path / "ana.json", "--form", "contact", "--dry-run", "--json")).json()
    assert imported["destinations"]["hook"]["example"] == ana["request"]
    assert [each["field"] for each in imported["never_answered"]] == ["job_titel"]
    assert len(writes(api)) == 1


async def test_a_proposal_sent_to_the_daemon_reads_no_file_and_reveals_no_secret(site, started, tmp_path):
    (file := tmp_path / "private").write_text("canary-in-a-file")

    async def ask(status, token=ADMIN_TOKEN, **body):
        url, headers = f"{started.admin_url}/v1/admin/destinations/hook/preview", {"Authorization": f"Bearer {token}"}
        async with site.http.post(url, json=body, headers=headers) as reply:
            text = await reply.text()
            assert (reply.status, "canary" in text.lower()) == (status, False), text
            return text

    async def propose(status, text):
        return await ask(status, reveal=True, **{"with": text})

    whole = json.loads(await propose(200, started.config.read_text().replace(HOOK, CHANGED)))
    assert (whole["changed"], "destinations.hook.body.key" in whole["not_applied"]) == (1, True)
    assert "BUYER" in whole["submissions"][1]["proposed"]["request"]["body"]
    for reference in ("${OTHER_SECRET}", f"${{file:{file}}}", "${file:/no/such/file}", "${HOOK_KEY}"):
        assert "is filled in only by" in await propose(422, f"{HOOK}path = \"/{{{{ '{reference}' | upper }}}}\"")
        assert (
            json.loads(await propose(200, HOOK.replace("${HOOK_KEY}", f"{{{{ '{reference}'[::-1] }}}}")))["changed"]
            == 0
        )
    assert "cannot name a file" in await propose(422, f'[jobs.x]\nca_file = "{file}"')
    assert json.loads(await propose(200, f'[integrations.acme]\nca_file = "{file}"'))["not_applied"] == ["integrations"]
    for bad in (str(file), "[destinations", "destinations = 1", "jobs = 1", "a = " + "[" * 5000, "[forms.contact]"):
        await propose(422, bad)
    await propose(422, "#" * 300_000)

    await ask(403, READER)
    await ask(403, READER, forms=["contact"])
    await ask(403, READER, forms=["other"], **{"with": CHANGED})
    stranger = whole["submissions"][0]["id"]
    assert json.loads(await ask(200, READER, forms=["other"], ids=[stranger]))["submissions"] == []

    async with Console(started) as console:
        assert "Quixote" not in await console.get("/destinations/hook/preview?reveal=yes")
        assert "Quixote Ltd" in text_of(await console.post("/destinations/hook/preview", reveal="yes"))
        assert "is not valid" in await console.post("/destinations/hook/preview", 422, **{"with": "[forms.x]"})


@pytest.mark.system
async def test_a_change_is_tried_in_a_browser(site, started):
    await site.post(ANA | {"company": "<script>document.title = 'run'</script>"})
    async with open_page() as page:
        await page.goto(f"{started.admin_url}/destinations/hook")
        await page.locator("[name=token]").fill(ADMIN_TOKEN)
        await page.keyboard.press("Enter")
        await page.get_by_role("link", name="Preview what is sent").click()
        await page.locator("textarea").fill(CHANGED)
        await page.get_by_role("button", name="Preview with values").click()
        await page.get_by_text("changes 2 of the newest 3 submissions").wait_for()
        added = await page.locator(".preview .good").all_inner_texts()
        assert len(added) == 2 and "<script>" in added[0] and '"role":"BUYER"' in added[1]
        assert await page.title() == "Preview of hook · Forebay"


def gated(api, form=""):
    return f"""
        [forms.contact]
        destinations = ["list"]
        public = true
        {form}
        [integrations.acme]
        type = "http"
        base_url = "{api.url}"
        [destinations.list]
        integration = "acme"
        consent_field = "newsletter"
        body = {{ email = "{{{{ email }}}}", demo = "{{{{ data.demo is ticked }}}}" }}
    """


async def post(site, numbers, fields):
    await site.batch([{"data": {"email": f"lead{n}@example.com", "terms": "on"} | fields(n)} for n in numbers])


@pytest.mark.parametrize("history", [6, pytest.param(20_000, marks=pytest.mark.slow)])
async def test_a_renamed_checkbox_fires_an_alert_and_its_leads_are_replayed(site, api, stack, history):
    pager = await stack.enter_async_context(Pager())
    instance = await site.start(gated(api) + pager.settings().replace('"2s"', '"0"'))
    for start in range(0, history, 5000):
        await post(site, range(start, min(start + 5000, history)), lambda n: {"newsletter": "on"} if n % 3 else {})
    await post(site, [-1], lambda n: {"newsletter": "on", "demo": "on"})

    # Nobody ticks either box for a while. That is no reason for an alert.
    await post(site, range(-30, -1), lambda n: {"demo_date": "soon"})
    await site.settled(150)
    [note] = await findings(site)
    assert (note.alert, note.severity, '"demo"' in note.text, '"newsletter"' in note.text) == (None, "good", True, True)
    assert (await site.cli("status", "--json")).json()["verdict"]["tone"] == "good"

    await post(site, range(-160, -100), lambda n: {"subscribe": "on"} if n % 2 else {})
    await site.settled()
    await pager.wait_for("firing", "field_missing")
    status = (await site.cli("status")).out
    assert "Leads may be suppressed by mistake at list" in status and "keeping up" not in status.split("integration")[0]
    assert '"newsletter" is absent from the last 20 submissions' in status and 'Did you mean "subscribe"?' in status
    assert "`forebay replay list --form contact --reason no_consent`" in status
    previewed = (await site.cli("preview", "list", "--json")).json()
    assert previewed["outcomes"] == {"suppressed": 20}

    before = len(writes(api))
    await reload(instance, {"public = true": 'public = true\nrename = { Subscribe = "newsletter" }'})
    await pager.wait_for("resolved", "field_missing")
    assert (await site.cli("preview", "list", "--json")).json()["outcomes"] == {"suppressed": 10, "sent": 10}
    await site.cli("replay", "list", "--form", "contact", "--reason", "no_consent")
    assert sorted(call.json()["email"] for call in writes(api)[before:]) == sorted(
        f"lead{n}@example.com" for n in range(-159, -100, 2)
    )
    pager.assert_fired_and_cleared_once("field_missing")


async def test_posts_match_names_as_files_do_and_a_silent_form_is_reported(site, api):
    settings = (
        'expect_every = "1s"\nrequired = "first_name"\nrename = { "Your firm" = "company" }\nemail_field = "work"'
    )
    await site.start(gated(api, settings).replace('demo = "{{ data.demo is ticked }}"', 'all = "{{ data }}"'))

    async def is_silent():
        return "form_silent" in [each.alert for each in await findings(site)]

    await eventually(is_silent)  # although it has never had a submission
    fields = {"First Name": "Ana", "your-firm": "Acme", "WORK": "ana@example.com", "Newsletter": "on"}
    await site.outcome(await site.post(fields), "list")
    stored = {"company" if name == "your-firm" else name: value for name, value in fields.items()}
    assert [call.json() for call in writes(api)] == [{"email": "ana@example.com", "all": stored}]

    async def is_silent_despite_bots():
        await site.post(fields | {"_gotcha": "bot"})
        return await is_silent()

    await eventually(is_silent_despite_bots, every=0.2)
    await reload(site.instances[0], {'"1s"': '"1h"'})
    assert not await is_silent()


SCENARIOS = {  # the fields of the earlier submissions and of the last 20, by number; and the finding's severity
    "never_ticked": (lambda n: {}, lambda n: {"terms": "on"}, "good"),
    "seldom_ticked": (lambda n: {"x": "on"} if n == 3 else {}, lambda n: {"gclid": str(n)}, "good"),
    "renamed": (lambda n: {"x": f"v{n}"}, lambda n: {"firm": f"w{n}"}, "bad"),
    "removed": (lambda n: {"x": f"v{n}"}, lambda n: {}, "bad"),
    "always_ticked": (lambda n: {"x": "on"}, lambda n: {}, "bad"),
    "similar": (lambda n: {}, lambda n: {"newsletter_optin": "on"}, "warn"),
    "posted_together": (
        lambda n: {"x": "on"} if n % 2 else {"newsletters": "on"},
        lambda n: {"newsletters": "on"},
        "good",
    ),
    "linked": (lambda n: {"x": "on"} if n % 2 else {}, lambda n: {"http://spam.example": "on"}, "good"),
}


async def test_only_evidence_of_a_mistake_fires_the_alert(site, api):
    forms = "".join(f'[forms.{name}]\ndestinations = ["list"]\npublic = true\n' for name in SCENARIOS)
    await site.start(gated(api).replace(', demo = "{{ data.demo is ticked }}"', "") + forms)
    for name, (earlier, latest, _) in SCENARIOS.items():
        posted = [*map(earlier, range(30)), *map(latest, range(20))]
        items = [{"n": 1} | {"newsletter" if key == "x" else key: each[key] for key in each} for each in posted]
        await site.batch([{"data": each} for each in items], form=name)

    found = {each.subject: each for each in await findings(site)}
    assert {name: each.severity for name, each in found.items()} == {name: each[2] for name, each in SCENARIOS.items()}
    assert {name for name, each in found.items() if each.alert} == {"renamed", "removed", "always_ticked"}
    assert 'Did you mean "firm"?' in found["renamed"].text and "spam" not in str(found["linked"])
