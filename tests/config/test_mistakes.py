"""The mistakes that `check` can see in the file, the files that it must accept, and the schema for editors."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.config.fields_read import likely_mistakes
from forebay.config.load import load_offline
from forebay.config.settings import Config
from forebay.model.errors import ConfigError
from forebay.model.spelling import ByAnySpelling, Names, is_typo_of
from forebay.operations.config_schema import configuration_schema
from tests.harness.site import SECRET_KEY, forebay

ROOT = Path(__file__).parents[2]


@pytest.fixture
def written(tmp_path):
    def write(crm="", hook="", form=""):
        (path := tmp_path / "config.toml").write_text(f"""
            security.secret_key = "{SECRET_KEY}"
            integrations.hubspot = {{ type = "hubspot", token = "t" }}
            integrations.acme = {{ type = "http", base_url = "https://api.example.com" }}
            [forms.contact]
            destinations = ["crm", "hook"]
            public = true
            {form}
            [destinations.crm]
            integration = "hubspot"
            {crm}
            [destinations.hook]
            integration = "acme"
            {hook}
        """)
        return path

    return write


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"crm": 'fields.company = "{{ data.company.titel() }}"'}, 'no method named "titel"; did you mean "title"?'),
        ({"crm": 'fields.company = "{ data.company }"'}, "fields.company: { data.company } would be sent as it is"),
        ({"crm": 'fields.company = "At {data.company | upper}, {{ form }}"'}, "write {{ data.company | upper }}"),
        ({"crm": 'fields.company = "{ data.company }}"'}, "write {{ data.company }}"),
        ({"hook": "body.name = \"Dear { data['Your name'].title() }\""}, "body.name: { data['Your name'].title() }"),
        ({"hook": 'body.to = "{email}"'}, "write {{ email }}"),
        (
            {"hook": "when = \"data.kind | lowr == 'a'\""},
            'when: there is no filter named "lowr"; did you mean "lower"?',
        ),
        ({"hook": 'when = "data.demo is tickd"'}, 'no test named "tickd"'),
        ({"hook": "path = \"/{{ data.a | map('uper') | first }}\""}, 'no filter named "uper"'),
        ({"hook": 'path = "/{{ source.pgae }}"'}, 'did you mean "page"?'),
        ({"hook": 'after = "crm"\npath = "/{{ results.crm.Id }}"'}, 'no part of a result named "Id"'),
    ],
)
def test_a_certain_mistake_is_an_error(written, settings, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_offline(written(**settings))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"crm": 'fields.company = "{{ data.compnay }}"'}, 'names the field "compnay"; did you mean "company"?'),
        ({"crm": 'consent_field = "consnet"'}, 'did you mean "consent"?'),
        ({"hook": 'when = "data.budjet"', "form": 'required = "budget"'}, 'hook.when names the field "budjet"'),
        ({"hook": 'path = "/{{ data.Firm }}"', "form": 'rename.Firm = "company"'}, 'rename stores as "company"'),
        ({"crm": 'fields.company = "data.company"'}, "write {{ data.company }}"),
        ({"hook": 'path = "/people/{id}"'}, "write {{ id }}"),
        ({"hook": 'body.text = "Hello {data.name}"'}, "write {{ data.name }}"),
    ],
)
def test_a_likely_mistake_is_a_warning(written, settings, message):
    config = load_offline(written(**settings))
    [warning] = likely_mistakes(config.forms, config.destinations)
    assert message in warning


@pytest.mark.parametrize(
    "settings",
    [
        {"hook": 'body.query = "mutation { add(name: \\"x\\") { id } }"'},
        {"hook": 'body.text = "{% raw %}{ data.name }{% endraw %}"'},
        {"hook": 'body.script = "if (a) { data.push(1) }"'},
        {"hook": 'body = \'{ "id": {{ id }}, "data": { "a": {{ data.a }} } }\''},
        {"hook": 'body.a = "{% for source in data.sources %}{{ source.name }}{{ loop.cycle(1) }}{% endfor %}"'},
        {"hook": 'body = { a = "{{ data.fname }}{{ data.lname }}", b = "{{ data.address1 }}{{ data.address2 }}" }'},
        {"hook": 'body.state = "{{ data.stage }}"', "form": 'types.stage = "text"'},
        {"crm": 'fields.company = "{{ data.Company.strip().title() }} {{ data.job.title }}"'},
    ],
)
def test_a_correct_file_passes_without_a_warning(written, settings):
    config = load_offline(written(**settings))
    assert likely_mistakes(config.forms, config.destinations) == []


async def test_check_prints_warnings_and_schema_needs_no_file(written, tmp_path):
    checked = await forebay("check", "--config", written(crm='consent_field = "consnet"'))
    assert (checked.code, "Warning: destinations.crm.consent_field" in checked.out) == (0, True)
    assert (await forebay("schema", cwd=tmp_path.parent)).json() == configuration_schema()


def test_the_schema_accepts_every_released_file_and_every_example_in_the_manual():
    validator = jsonschema_rs.validator_for(configuration_schema())
    files = [*ROOT.glob("tests/upgrade/released/*/configurations/*.toml"), *ROOT.glob("docs/examples/*.toml")]
    whole = [each.read_text() for each in (*files, ROOT / "config.toml")]
    texts = whole + [
        block for page in ROOT.glob("docs/**/*.md") for block in re.findall(r"(?s)```toml\n(.*?)```", page.read_text())
    ]
    checked = 0
    for text in texts:
        with suppress(tomllib.TOMLDecodeError):
            tables = tomllib.loads(text)
            if tables.keys() <= Config.model_fields.keys():  # other blocks show part of a table
                errors = [error.message for error in validator.iter_errors(tables)]
                assert [each for each in errors if "is a required property" not in each or text in whole] == [], text
                checked += 1
    assert checked > 40


@pytest.mark.parametrize(
    "text",
    [
        "forms.a.publik = true",
        'forms.a.public = "maybe"',
        "forms.a.expect_every = 24",
        'integrations.a.type = "hubspto"',
        'integrations.a = { type = "slack", host = "example.com" }',
        'destinations.a = { integration = "b", purpose = "sales" }',
        "jobs.a.concurrency = 0",
        "servr = {}",
    ],
)
def test_the_schema_marks_a_mistake(text):
    assert not jsonschema_rs.is_valid(configuration_schema(), tomllib.loads(text))


names = st.text("abAB _-", min_size=1, max_size=4)


@given(st.lists(names, unique=True), names)
def test_a_lookup_in_a_post_finds_what_renaming_a_files_columns_finds(columns, wanted):
    in_file = [column for column, name in zip(columns, Names([wanted]).matched(columns), strict=True) if name == wanted]
    in_post = ByAnySpelling({each: each for each in columns}).get(wanted, [])
    assert in_file == (in_post if isinstance(in_post, list) else [in_post])


@given(st.text("abc1", max_size=7), st.text("abc1", max_size=7))
def test_a_name_is_never_a_typo_of_itself_or_of_a_far_name(one, other):
    assert not is_typo_of(one, one.upper())
    assert not is_typo_of(one, other) or sum(abs(one.count(each) - other.count(each)) for each in "abc1") <= 2
