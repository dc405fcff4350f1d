import tomllib
from datetime import UTC, datetime
from pathlib import Path

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.config.load import validate
from forebay.contacts.overwriting import changes, digest
from forebay.model.errors import ConfigError
from forebay.model.submissions import Submission
from forebay.templates.render import FieldMap, Variables

SHARED = """
    database.url = "postgresql://localhost/forebay"
    broker.url = "amqp://localhost"
    security.secret_key = "a secret key that only the tests ever use"
    integrations.close = { type = "close", api_key = "key" }
    integrations.chimp = { type = "mailchimp", api_key = "key-us6" }
    integrations.mail = { type = "smtp", host = "mail.example.com" }
"""
MAIL = 'integration = "mail", from = "a@example.com"'


def config_with(text):
    return validate(tomllib.loads(SHARED + text), Path("config.toml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('destinations.a = { integration = "chimp", audience = "1" }', "set consent_field"),
        ('destinations.a = { integration = "chimp", audience = "1", purpose = "transactional" }', "marketing"),
        (f'destinations.a = {{ {MAIL}, to = "{{{{ email }}}}" }}', "must state its purpose"),
        (f'destinations.a = {{ {MAIL}, to = "b@example.com", purpose = "marketing" }}', "needs server.public_url"),
        (f'destinations.a = {{ {MAIL}, to = "sales" }}', "to: expected"),
        ('destinations.a = { integration = "close", fields.contact.nmae = "x" }', 'did you mean "contact.name"'),
        ('destinations.a = { integration = "close", fields.url = "x", first_conversion.url = "x" }', "in both"),
        ('destinations.a = { integration = "close", recovery_fields = "url" }', '"url" is unknown'),
        ('destinations.a = { integration = "close", when = "plan == 1" }', "a field is written data.plan"),
        ('destinations.a = { integration = "close", after = "a" }', "a waits for a"),
        ('destinations.a = { integration = "close", after = "b" }', '"b" is unknown'),
        ('integrations.hub = { type = "hubspot" }', "set either token, or all of client_id"),
        ('integrations.other = { type = "mailchimp", api_key = "key" }', "data centre"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(ConfigError, match=message):
        config_with(text)


def test_defaults_are_the_vendors_own():
    config = config_with('integrations.hub = { type = "hubspot", token = "t" }\ndestinations.a.integration = "close"')
    close, chimp, mail, hub = config.integrations.values()

    assert (close.root, config.destinations["a"].settle) == ("https://api.close.com/api/v1", 600)
    assert (chimp.root, chimp.concurrency) == ("https://us6.api.mailchimp.com/3.0", 8)
    assert (mail.tls, mail.port_number) == ("starttls", 587)
    assert (hub.root, hub.rate) == ("https://api.hubapi.com", ((100, 10), (250_000, 86_400)))


def test_a_field_that_no_answer_went_into_is_left_out():
    table = {"a": "{{ data.no }}", "b": "via {{ data.blank }}", "c": "{{ data.x }} {{ data.no }}", "d": "web", "e": 0}
    submission = Submission("id", "form", datetime.now(UTC), None, orjson.dumps({"x": "Ana", "blank": " "}))

    assert FieldMap("fields", table).render(Variables(submission, "key")) == {"c": "Ana", "d": "web", "e": 0}


def values(names):
    return st.dictionaries(st.sampled_from(names), st.sampled_from("xyz"))


@given(values("abcd"), values("ab"), values("cd"), st.sets(st.sampled_from("ab")))
def test_merging_fills_every_gap_and_overwrites_only_what_it_may(held, fields, first_conversion, overwritable):
    after = held | changes(held, fields, first_conversion, overwritable)

    assert after == fields | first_conversion | held | {name: fields[name] for name in overwritable & fields.keys()}
    assert not changes(after, fields, first_conversion, overwritable)


@pytest.mark.parametrize(
    ("sent", "held"),
    [
        ("5", "5.0"),
        ("on", "true"),
        ("2027-01-02T09:00:00.123456+01:00", "2027-01-02T08:00:00.000+0000"),
        ("é" * 200, "é" * 127),
    ],
)
def test_a_value_that_a_vendor_has_tidied_is_the_same_value(sent, held):
    assert digest(sent) == digest(held) != digest("another")
