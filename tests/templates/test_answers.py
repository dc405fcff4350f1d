"""Answers keep their meaning: templates write nothing that the visitor did not give, and die of no optional field."""

import json
import re
from pathlib import Path
from urllib.parse import parse_qsl

import jinja2.defaults
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forebay.model import exact_json
from forebay.model.answers import is_ticked
from forebay.model.outcomes import Rejected
from forebay.templates import escaping
from forebay.templates.render import EVERY_FIELD, Condition, FieldMap, JsonTable, Template
from tests.templates.test_templates import render, values

ROOT = Path(__file__).parents[2]


def recipes():
    page, source = (ROOT / "docs/reference/templates.md").read_text(), None
    for row in re.findall(r"^\|.*", page.partition("## Recipes")[2], re.MULTILINE)[2:]:
        _, written, posted, gives = (cell.strip(" `").replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1])
        source = written or source
        yield source, posted, json.loads(gives) if gives.isascii() else None


RECIPES = list(recipes())
PAGES = [*ROOT.glob("docs/**/*.md"), *ROOT.glob("docs/**/*.toml"), ROOT / "README.md", ROOT / "config.toml"]
DOCUMENTED = sorted(
    {
        re.sub(r"data\.\w+", "data.x", expression).replace("\\|", "|").replace('\\"', '"')
        for page in PAGES
        for expression in re.findall(r"\{\{ [^\n`]*? \}\}", page.read_text())
        if re.search(r"data\.\w", expression)
    }
)
ARGUMENTS = {"attr": "'a'", "batch": 2, "groupby": 0, "map": "'upper'", "replace": "'a', 'b'", "slice": 1}
ARGUMENTS |= {"selectattr": 0, "rejectattr": 0}
FILTERS = {*jinja2.defaults.DEFAULT_FILTERS, "date", "nl2br", "ticked"} - {"tojson"}
EXPRESSIONS = [
    *(f"data.x | {name}({ARGUMENTS.get(name, '')})" for name in sorted(FILTERS)),
    *("data.x.split()[0].title()", "data.x.lower().strip()", "data.x[0]", "data.x[:3]", "data.x.y.z", "-data.x"),
    *("data.x | int * 2 + 1", "data.x | float / 2", "data.x | int > 10", "10 > data.x | int", "data.get('x').upper()"),
    *("{'a': 1}[data.x]", "{'a': 1}.get(data.x)", "', '.join(data.x)", "[data.x, data.x] | join('-')"),
    *("'Seats: ' ~ data.x", "data.x + ' ' + data.x", "'%s' | format(data.x)", "data.x.startswith('a')"),
    *("'%.2f' | format(data.x | float)", "'%d' % (data.x | int)", "'{:.2f}'.format(data.x | float)"),
    "range(data.x | int) | list",
]

blanks = st.text(" \t\r\n\u00a0\u200b\u200d\u200e\ufeff", max_size=3)
unanswered = st.just({}) | st.fixed_dictionaries({"x": st.none() | blanks | st.lists(blanks, max_size=3)})
words = st.sampled_from(["news", "Ana de la Cruz", "40", "4.5", "on", "0", "31/01/2027", "Large", "nan", "1e999"])
texts = words | st.text(st.characters(codec="utf-8"), max_size=12)
anything = texts | st.lists(texts | blanks, max_size=4) | st.booleans() | st.integers(-(10**9), 10**9)
seeded = settings(derandomize=True, deadline=None, max_examples=200)


def field(source, **data):
    return FieldMap("fields", {"f": source}).render(values(**data)).get("f")


@pytest.mark.parametrize(("source", "posted", "gives"), RECIPES)
def test_the_recipes_in_the_manual(source, posted, gives):
    written = field(source, **exact_json.gather(parse_qsl(posted, keep_blank_values=True)))
    assert (written, type(written)) == (gives, type(gives))


def test_the_manual_is_being_read():
    assert len(RECIPES) > 20 and len(DOCUMENTED) > 12


@settings(seeded, max_examples=30)
@given(unanswered)
def test_no_answer_writes_nothing_and_kills_nothing(data):
    for expression in EXPRESSIONS:
        source = f"{{{{ {expression} }}}}"
        assert field(source, **data) is None, expression
        Condition("when", expression).holds(values(**data))
        json.loads(JsonTable("body", {"a": source}).render(values(**data)))
        assert render(source + " <a@example.com>", escaping.HEADER, **data).endswith(" <a@example.com>")
    for source in DOCUMENTED:
        assert field(source, **data) is None or re.search(r"default\(| is | in | or '", source), source


@seeded
@given(anything)
def test_the_manuals_templates_write_only_what_the_visitor_gave(posted):
    given = json.dumps(posted, ensure_ascii=False) + "".join(map(str, posted if isinstance(posted, list) else [posted]))
    for source in DOCUMENTED:
        written = field(source, x=posted)
        assert written not in ("", [], {}), source
        for each in written if isinstance(written, list) else [written]:
            if isinstance(each, str) and "date" not in source:
                assert set(each) <= {*given, *source, *", &#;0123456789ltgtampquot"}, source
            elif type(each) is int and each == 0:
                assert re.search(r"\d|false", given), source


@seeded
@given(texts, st.lists(blanks, max_size=2), st.lists(blanks, max_size=2))
def test_blank_copies_change_nothing_and_one_value_is_a_list_of_one(text, before, after):
    for source in DOCUMENTED:
        lone, repeated = field(source, x=text), field(source, x=[*before, text, *after])
        assert repeated == lone or (not before + after and repeated == [lone]), source


@pytest.mark.parametrize(
    ("source", "posted", "gives"),
    [
        ("{{ data.x }}", ["", "555"], "555"),
        ("{{ data.x }}", "\u200bAna\u200e ", "Ana"),
        ("{{ data.x }}", "\u0645\u06cc\u200c\u0631\u0648\u0645", "\u0645\u06cc\u200c\u0631\u0648\u0645"),
        ("{{ data.x }}", ["true", "false"], "true"),
        ("{{ data.x }}", False, False),
        ("{{ data.x }}", {"city": "Oslo", "zip": ""}, {"city": "Oslo"}),
        ("{{ {'city': data.x, 'zip': data.y} }}", "Oslo", {"city": "Oslo"}),
        ("{{ data.x | int }}", "0", 0),
        ("{{ data.x | int }}", "lots", "lots"),
        ("{{ data.x | int * 2 }}", "lots", None),
        ("{{ data.x | int(1) }}", "", 1),
        ("{{ data.x | default('web') }}", "", "web"),
        ("{{ data.x | upper | join(';') }}", ["a", "b"], "A;B"),
        ("{{ data.x | first }}-{{ data.x[0] }}-{{ data.x[:1] }}", "news", "news-news-n"),
        ("{% for each in data.x %}({{ each }}){% endfor %}", "news", "(news)"),
        ("{% set first, last = data.x.split(' ', 1) %}{{ first }}{{ last }}", "Ana", "Ana"),
        ("{% set first, last = data.x.split(' ', 1) %}{{ first }}{{ last }}", "", None),
        ("{{ data.x.strip() }}", 12345, "12345"),
        ("{{ data.x == 'pro' }}", ["pro"], True),
        ("{{ 'Mr ' ~ data.x }}", ["a", "b"], "Mr a, b"),
        ("{{ data.x + ' ' + data.y }}", "Ana", "Ana"),
        ("{{ 'yes' if data.x else 'no' }}", "", "no"),
    ],
)
def test_what_a_field_is_given(source, posted, gives):
    written = field(source, x=posted)
    assert (written, type(written)) == (gives, type(gives))


@pytest.mark.parametrize(
    ("when", "holds"),
    [
        *(("data.x | int > 10", False), ("data.x | int < 10", False), ("data.x | int(0) < 10", True)),
        *(("data.x == ''", True), ("data.x != 'spam'", True), ("data.x | length < 500", True)),
        *(("not data.x.endswith('.ru')", True), ("'a' in data.x.lower()", False), ("data.x is even", False)),
        *(("data.x is defined", True), ("data.y is defined", False), ("data.x in 'abc'", False)),
    ],
)
def test_conditions_on_a_blank(when, holds):
    assert Condition("when", when).holds(values(x="")) is holds


def test_an_http_request_keeps_its_promises():
    data = {"blank": "", "twice": ["", "a"], "row": [1, None, ""], "none": []}
    table = {name: f"{{{{ data.{name} }}}}" for name in (*data, "absent")}
    table |= {"all": "{{ data }}", "raw": "{{ posted.twice }}", "n": "{{ data.blank | int }}"}
    expected = data | {"twice": "a", "absent": None, "all": data, "raw": ["", "a"], "n": None}
    assert json.loads(JsonTable("body", table).render(values(**data))) == expected
    for landing, source in (
        (escaping.URL_PATH, "/{{ data.blank | int }}"),
        (escaping.URL_PATH, "/{{ data.absent.split()[0] }}"),
        (escaping.HEADER, "{{ data.blank }}"),
        (escaping.HEADER, "Sales <sales-{{ data.blank }}@example.com>"),
    ):
        with pytest.raises(Rejected, match="missing or empty"):
            render(source, landing, **data)


@pytest.mark.parametrize("name", ["items", "keys", "values", "get", "__class__", "update"])
def test_a_field_may_have_any_name(name):
    source = EVERY_FIELD + f"{{{{ data.{name} }}}} {{{{ data.get('{name}') }}}} {{{{ data.keys() | join }}}}"
    assert render(source, escaping.TEXT, **{name: "3"}) == f"{name}: 3\n3 3 {name}"


@pytest.mark.parametrize(
    "source",
    [
        r"{{ data.x | e | replace('\n', '<br>') | safe }}",
        r"{{ data.x | escape | replace('\n', '<br>' | safe) }}",
        r"{{ data.x | replace('\n', '<br>') | safe }}",
        r"{{ data.x | replace('\n', '<br>') }}",
        r"{{ data.x.replace('\n', '<br>') | safe }}",
        r"{{ data.x.split('\n') | map('e') | join('<br>') | safe }}",
        r"{{ data.x.splitlines() | join('<br>' | safe) }}",
        r"{{ '<br>'.join(data.x.splitlines()) }}",
        r"{{ data.x | nl2br }}",
        r"{% for line in data.x.splitlines() %}{{ line | e }}{% if not loop.last %}<br>{% endif %}{% endfor %}",
        r"{% macro m(text) %}{{ text | nl2br }}{% endmacro %}{% set all %}{{ m(data.x) }}{% endset %}{{ all }}",
        r"{% filter replace('\n', '<br>') %}{{ data.x }}{% endfilter %}",
    ],
)
def test_line_breaks_in_html(source):
    markup = render(source, escaping.MARKUP, x="R&D <b>\nnext\x00")
    assert markup.replace("\n", "") == "R&amp;D &lt;b&gt;<br>next"


@pytest.mark.parametrize(
    "source",
    [
        *("{{ data.x | safe }}", "{{ data.x | e | striptags }}", "{{ 'a' | replace('a', data.x) | safe }}"),
        *("{{ [1, 2] | join(data.x) }}", "{{ '<br>' | safe ~ data.x }}", "{{ '<br>' | safe + data.x }}"),
        *("{{ (data.x | e).unescape() }}", "{{ data.x | urlize }}", "{{ data | tojson | safe }}"),
    ],
)
def test_a_visitors_markup_stays_text(source):
    assert "<script" not in render(source, escaping.MARKUP, x="<script>&lt;script&gt;")


def test_a_misspelt_filter_is_found_before_any_delivery():
    with pytest.raises(ValueError, match="tickd"):
        Template("when", "{{ data.x | tickd }}", escaping.TEXT)


@pytest.mark.parametrize(
    ("posted", "ticked"),
    [
        *((["newsletter", "events"], True), (["events", "Newsletter"], True), (["0", "1"], True), (True, True)),
        *((["true", "false"], True), (["events"], False), (["", ""], False), ("no", False), (None, False)),
    ],
)
def test_consent_in_a_group(posted, ticked):
    assert is_ticked(posted, "newsletter") is ticked
