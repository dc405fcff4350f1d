"""A visitor's text stays text wherever a template puts it."""

import html
import json
import re
from datetime import UTC, datetime
from urllib.parse import parse_qsl, unquote
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.model import exact_json
from forebay.model.answers import visible
from forebay.model.outcomes import NotDone
from forebay.model.submissions import Submission
from forebay.templates import escaping
from forebay.templates.render import JsonTable, Template, Variables

characters = st.characters(codec="utf-8") | st.sampled_from('"\\{}<>&/?#%\r\n')
texts = st.text(characters, min_size=1).map(visible).filter(str.strip)


def values(**data):
    return Variables(Submission("id", "contact", datetime.now(UTC), None, exact_json.dumps(data)), "key")


def render(source, landing, **data):
    return Template("setting", source, landing).render(values(**data))


@given(texts)
def test_in_json_quoted_bare_or_filtered(text):
    source = r'{"a": "\"{{ data.x }}\"", "b": {{ data.x }}, "c": {{ data.x | tojson }}, "d": "{{ data.x | safe }}"}'
    assert json.loads(render(source, escaping.JSON, x=text)) == {"a": f'"{text}"', "b": text, "c": text, "d": text}


@given(texts)
def test_in_a_table(text):
    table = JsonTable("body", {"a": "<{{ data.x }}>", "b": ["{{ data.n }}", 2], "c": {"d": "{{ data.absent }}"}})
    assert json.loads(table.render(values(x=text, n=[1]))) == {"a": f"<{text}>", "b": [[1], 2], "c": {"d": None}}


@given(texts)
def test_in_a_url_a_form_markup_and_a_header(text):
    path = render("/{{ data.x }}/{{ data.x | urlencode }}", escaping.URL_PATH, x=text)
    assert [unquote(segment) for segment in path.split("/")] == ["", text, text]
    assert parse_qsl(render("a={{ data.x }}", escaping.FORM, x=text)) == [("a", text)]
    markup = render("{{ data.x }}", escaping.MARKUP, x=text)
    assert not set(markup) & set("<>\"'")
    assert (html.unescape(markup) == text) is not bool(re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", text))
    ElementTree.fromstring(f'<a b="{markup}">{markup}</a>')
    assert len(render("{{ data.x }}", escaping.HEADER, x=text).splitlines()) == 1


def test_fields_may_have_any_name():
    source = "{{ data.items }}|{{ data.keys }}|{{ data['Your name'] }}|{{ data.get('absent', 'd') }}"
    assert render(source, escaping.TEXT, items=["a", True], **{"Your name": "Ana"}) == "a, true||Ana|d"


def test_the_sandbox_holds():
    with pytest.raises(NotDone):
        render("{{ data.x.__class__.__mro__[1].__subclasses__() }}", escaping.TEXT, x="text")


def test_a_misspelt_variable_is_found_before_any_delivery():
    with pytest.raises(ValueError, match=r"data\.name"):
        Template("path", "/{{ name }}", escaping.URL_PATH)
