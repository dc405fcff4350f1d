"""The manual says what the program does."""

import importlib
import inspect
import pkgutil
import re
import tomllib
from functools import cache
from pathlib import Path

import pytest
import tomli_w
from pydantic import TypeAdapter

import forebay.config
from forebay.config.descriptions import descriptions
from forebay.config.limits import Limits
from forebay.config.load import load, load_offline
from forebay.config.section import Section
from forebay.config.starter import write_starter
from forebay.connectors.registry import TYPES, type_named
from forebay.operations.config_schema import configuration_schema
from forebay.rehearsal.simulator import json_reply
from forebay.rehearsal.vendors.close import CloseApi
from forebay.rehearsal.vendors.mailchimp import MailchimpApi
from forebay.rehearsal.vendors.smtp import SmtpServer
from scripts import reference
from scripts.reference.settings import LAYOUT, settings_page
from scripts.reference.values import default_of
from tests.harness.site import SECRET_KEY

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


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


@pytest.mark.parametrize("page", reference.PAGES, ids=lambda page: page.name)
def test_a_generated_page_is_up_to_date(page):
    assert page.read_text() == reference.PAGES[page](), "run `make docs`"


def test_every_setting_has_a_description():
    missing = {f"{name}.{key}" for name, each in sections().items() for key in keys(each) - descriptions(each).keys()}
    assert missing == set()


def test_every_class_of_settings_is_in_the_reference():
    listed = {each.__name__ for parts in LAYOUT.values() for part in parts if isinstance(part, tuple) for each in part}
    declare_settings = {
        name for name, each in sections().items() if each.model_fields.keys() & inspect.get_annotations(each).keys()
    }
    assert listed == declare_settings - {"Config"}
    named = re.findall(r"`\[(\w+)", settings_page())
    assert keys(sections()["Config"]) - set(named) == set()


def test_each_default_in_the_reference_can_be_written_in_the_file():
    fields = [field for each in sections().values() for field in each.model_fields.values() if not field.is_required()]
    shown = [(field, written) for field in fields if (written := default_of(field))]
    assert len(shown) > 100
    for field, written in shown:
        value = tomllib.loads(f"value = {written}")["value"]
        assert TypeAdapter(field.rebuild_annotation()).validate_python(value) == field.default


def test_the_schema_describes_every_setting():
    schema = configuration_schema()
    tables = [schema, *(each for name, each in schema["$defs"].items() if name in sections())]
    assert len(tables) > 30
    assert [key for table in tables for key, each in table["properties"].items() if not each.get("description")] == []


def test_the_schema_suggests_no_default_that_would_be_refused():
    limits = configuration_schema()["$defs"]["Limits"]["properties"]
    suggested = {key: each["default"] for key, each in limits.items() if "default" in each}
    assert "fields" in suggested
    assert Limits.model_validate(suggested) == Limits()


def test_the_schema_needs_no_source_code(monkeypatch):
    """The single executable contains none."""

    class Sourceless(Section):
        setting: int = 1
        """A description."""

    def unavailable(_):
        raise OSError("could not get source code")

    monkeypatch.setattr(inspect, "getsource", unavailable)
    assert descriptions(Sourceless) == {}


def test_the_tutorials_settings_fit_the_starter(tmp_path):
    write_starter(path := tmp_path / "config.toml")
    (tmp_path / "hubspot_token").write_text("pat-of-a-reader")
    tables = tomllib.loads(path.read_text())
    for page in ("tutorials/first-form.md", "tutorials/first-task.md"):
        [block] = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs" / page).read_text())
        tables |= tomllib.loads(block)
    path.write_text(tomli_w.dumps(tables))
    assert set(load_offline(path).destinations) == {"crm", "bill"}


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
