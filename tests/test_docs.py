"""The manual says what the program does."""

import importlib
import pkgutil
import re
import tomllib
from functools import cache
from pathlib import Path

import click
import pytest
import tomli_w

import forebay.config
from forebay.cli import main
from forebay.config.load import load, load_offline
from forebay.config.section import Section
from forebay.config.starter import write_starter
from forebay.connectors.registry import TYPES, type_named
from forebay.rehearsal.simulator import json_reply
from forebay.rehearsal.vendors.close import CloseApi
from forebay.rehearsal.vendors.mailchimp import MailchimpApi
from forebay.rehearsal.vendors.smtp import SmtpServer
from tests.harness.site import SECRET_KEY

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
MANUAL = "\n".join(page.read_text() for page in PAGES)


# Where each class of settings has its table: the page, the heading, and for a nested table the key that holds it.
TABLES = [
    ("Server", "reference/configuration.md", "`[server]`"),
    ("Database", "reference/configuration.md", "`[database]`"),
    ("Broker", "reference/configuration.md", "`[broker]`"),
    ("Security", "reference/configuration.md", "`[security]`"),
    ("Retries", "reference/configuration.md", "`[retries]`"),
    ("Integration", "reference/configuration.md", "`[integrations.NAME]`"),
    ("Destination", "reference/configuration.md", "`[destinations.NAME]`"),
    ("User", "guides/access.md", "Users, roles and single sign-on"),
    ("SingleSignOn", "guides/access.md", "Single sign-on"),
    ("Form", "guides/forms.md", "`[forms.NAME]`"),
    ("Texts", "guides/forms.md", "Pages"),
    ("Captcha", "guides/forms.md", "Captchas"),
    ("Webhook", "guides/form-builders.md", "`[forms.NAME.webhook]`"),
    ("FacebookIntegration FacebookDestination", "guides/form-builders.md", "Facebook and Instagram"),
    ("Limits", "reference/limits.md", "Limits"),
    ("Outbox", "guides/outbox.md", "Outboxes"),
    ("Schedule Timetable", "guides/schedules.md", "`[schedules.NAME]`"),
    ("Item", "guides/schedules.md", "`[schedules.NAME]`", "items"),
    ("Source", "guides/schedules.md", "`[schedules.NAME.source]`"),
    ("Digest", "guides/reports.md", "A digest by mail", "report"),
    ("Retention", "guides/retention.md", "Retention"),
    ("Alerts", "guides/monitoring.md", "Built-in alerts"),
    ("AlertMail MailServer", "guides/monitoring.md", "Built-in alerts", "mail"),
    ("Owners", "guides/monitoring.md", "Built-in alerts", "owners"),
    ("HttpIntegration", "guides/http.md", "Integration keys"),
    ("OAuth", "guides/http.md", "Integration keys", "oauth"),
    ("ServiceAccount", "guides/http.md", "Integration keys", "service_account"),
    ("HttpDestination", "guides/http.md", "Destination keys"),
    ("Find", "guides/http.md", "Find, then update or create", "find"),
    ("Update", "guides/http.md", "Find, then update or create", "update"),
    ("Batch", "guides/http.md", "Batches", "batch"),
    ("CrmIntegration OAuthIntegration CrmDestination", "guides/connectors.md", "People"),
    ("CloseIntegration CloseDestination", "guides/connectors.md", "Close"),
    ("HubSpotIntegration HubSpotDestination", "guides/connectors.md", "HubSpot"),
    ("SalesforceIntegration SalesforceDestination", "guides/connectors.md", "Salesforce"),
    ("MailchimpIntegration MailchimpDestination", "guides/connectors.md", "Mailchimp"),
    ("SlackIntegration SlackDestination", "guides/connectors.md", "Slack"),
    ("SmtpIntegration MailServer", "guides/mail.md", "E-mail"),
    ("SmtpDestination", "guides/mail.md", "Messages"),
    ("WorkerIntegration WorkerDestination", "guides/jobs.md", "Settings"),
]
# A table may go on in others.
CONTINUED = {
    "Destination": [
        ("guides/connectors.md", "Routing"),
        ("guides/scheduling.md", "Settings"),
        ("guides/consent.md", "Consent and opt-outs"),
    ]
}


@cache
def sections():
    """Every class of settings, by name."""
    for module in pkgutil.iter_modules(forebay.config.__path__, "forebay.config."):
        importlib.import_module(module.name)
    for name in TYPES:
        type_named(name)

    def below(parent):
        return [each for child in parent.__subclasses__() for each in (child, *below(child))]

    return {each.__name__: each for each in below(Section) if each.__module__.startswith("forebay.")}


def keys(*classes):
    return {field.alias or name for each in classes for name, field in each.model_fields.items()}


def own_keys(section):
    return keys(section) - keys(*(base for base in section.__bases__ if issubclass(base, Section)))


def rows(page, heading):
    """What the key tables under a heading say of each key."""
    text = re.sub(r"(?ms)^```.*?^```", "", (ROOT / "docs" / page).read_text())
    [section] = re.findall(rf"(?ms)^#+ {re.escape(heading)}\n(.*?)(?=^#|\Z)", text)
    tables = re.findall(r"(?m)^\| (?:\w+ )?[Kk]ey\b.*\n((?:\|.*\n)+)", section)
    cells = [row[1:].partition("|") for table in tables for row in table.splitlines()]
    return {key: rest for first, _, rest in cells for key in re.findall(r"`([a-z_.]+)", first)}


def described(page, heading, holder=None):
    found = rows(page, heading)
    if holder is None:
        return {key.partition(".")[0] for key in found}
    # A nested table has a row for each key, as in `find.path`, or lists its keys in its holder's row.
    dotted = {key.removeprefix(f"{holder}.") for key in found if key.startswith(f"{holder}.")}
    return dotted or set(re.findall(r"`([a-z_]+)`", found[holder]))


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table[0])
def test_a_table_has_all_of_its_settings_and_no_others(table):
    names, *place = table
    classes = [sections()[name] for name in names.split()]
    listed = described(*place).union(*(described(*more) for more in CONTINUED.get(names, ())))

    assert set().union(*map(own_keys, classes)) - listed == set()
    if len(place) == 2:  # A holder's row also quotes values.
        assert listed - keys(*classes) == set()


def test_every_class_of_settings_has_a_table():
    assert {name for names, *_ in TABLES for name in names.split()} == sections().keys() - {"Config"}
    named = re.findall(r"`\[(\w+)", (ROOT / "docs/reference/configuration.md").read_text())
    assert keys(sections()["Config"]) - set(named) == set()


def test_every_described_setting_exists():
    tables = re.findall(r"^\| (?:\w+ )?[Kk]ey \|.*\n((?:\|.*\n)+)", MANUAL, re.MULTILINE)
    first_cells = (row.split("|")[1] for table in tables for row in table.splitlines())
    listed = {key.split(".")[-1] for cell in first_cells for key in re.findall(r"`([a-z_.]+)`", cell)}
    assert len(listed) > 80
    assert listed - keys(*sections().values()) == set()


def test_the_tutorials_settings_fit_the_starter(tmp_path):
    write_starter(path := tmp_path / "config.toml")
    (tmp_path / "hubspot_token").write_text("pat-of-a-reader")
    tables = tomllib.loads(path.read_text())
    for page in ("tutorials/first-form.md", "tutorials/first-task.md"):
        [block] = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs" / page).read_text())
        tables |= tomllib.loads(block)
    path.write_text(tomli_w.dumps(tables))
    assert set(load_offline(path).destinations) == {"crm", "bill"}


def test_every_command_is_listed():
    listed = set(re.findall(r"`([a-z-]+)", (ROOT / "docs/reference/commands.md").read_text()))
    assert set(main.list_commands(click.Context(main))) <= listed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def example(name, site, monkeypatch, **variables):
    """Checked as it stands; returned without the tables that the test's own deployment supplies."""
    path = ROOT / "docs/examples" / name
    servers = {"FOREBAY_DATABASE_URL": site.postgres.url, "FOREBAY_BROKER_URL": site.rabbitmq.url}
    keys = dict.fromkeys(["FOREBAY_SECRET_KEY", "FOREBAY_API_TOKEN", "FOREBAY_ADMIN_TOKEN"], SECRET_KEY)
    for variable, value in (servers | keys | variables).items():
        monkeypatch.setenv(variable, value)
    load(path)
    tables = tomllib.loads(path.read_text())
    return {name: table for name, table in tables.items() if name not in ("server", "database", "broker", "security")}


async def test_the_contact_form_example(site, stack, monkeypatch):
    close, mailchimp, mail = [await stack.enter_async_context(each()) for each in (CloseApi, MailchimpApi, SmtpServer)]
    close.add_field("custom.cf_source")
    keys = {"CLOSE_API_KEY": close.api_key, "MAILCHIMP_API_KEY": mailchimp.api_key, "SMTP_PASSWORD": "unused"}
    tables = example("contact-form.toml", site, monkeypatch, MAILCHIMP_AUDIENCE=mailchimp.audience.id, **keys)
    tables["integrations"]["close"]["base_url"] = close.base_url
    tables["integrations"]["mailchimp"]["base_url"] = mailchimp.base_url
    tables["integrations"]["mail"] = {"type": "smtp", "host": "127.0.0.1", "port": mail.port, "tls": "none"}
    await site.start(tomli_w.dumps(tables))

    await site.post({"name": "Ana", "email": "ana@example.com", "newsletter": "on", "utm_source": "webinar"})
    await site.post({"name": "Bo", "email": "bo@example.com"})

    assert await site.settled() == {"delivered": 5, "suppressed": 1}
    for email, members in (("ana@example.com", 1), ("bo@example.com", 0)):
        assert (len(close.records_for(email)), len(mailchimp.records_for(email))) == (1, members)
    assert sorted(call.message["Subject"] for call in mail.messages) == ["New lead: Ana", "New lead: Bo"]


async def test_the_nightly_clean_up_example(site, api, monkeypatch):
    tables = example("nightly-clean-up.toml", site, monkeypatch, ACME_TOKEN="t0ken")
    tables["integrations"]["acme"]["base_url"] = api.url
    tables["schedules"]["clean-up"] |= {"cron": "* * * * * *"}
    api.authorization, api.records = "Bearer t0ken", {f"/records/{n}" for n in range(60)}

    def listing(call):
        stale = [{"id": path.rpartition("/")[2]} for path in api.records]
        return json_reply(200, {"data": stale}) if call.route == "/records" else None

    api.fault = listing
    await site.start(tomli_w.dumps(tables))

    await api.wait_until(lambda: not api.records)
    assert await site.settled() == {"delivered": 60}
    assert sum(call.method == "DELETE" for call in api.calls) == 60
