"""Links and disposable addresses, in conditions and in mail."""

import html
from datetime import UTC, datetime

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.connectors.base import Delivery
from forebay.connectors.smtp.mime import compose
from forebay.connectors.smtp.settings import SmtpDestination
from forebay.model.submissions import Submission
from forebay.templates.render import Condition, Variables

ANA = "ana@example.com"
LINKS = [
    *("http://spam.example/x", "HTTPS://SPAM.EXAMPLE", "ftp://spam", "www.spam.example", "spam.com", "spam.co.uk/x"),
    *(
        "(spam.com)",
        "<a href=//spam.com>",
        "[x](spam.com)",
        "访问spam.com了解",
        "spam.рф",
        "spam.xn--p1ai",
        "@spam.com",
    ),
    *("spam\u200b.com", "spam.com/x@example.org", "a@spam.com/x", "203.0.113.7/spam", "spam.com.Thanks"),
]
NOT_LINKS = [
    *("Ana Ruiz", "J.R. O'Neil", "e.g. 1.500,00", "v2.4.1", "01.23.45.67.89", "Node.js", "A.José", "10:30", "and/or"),
    *(ANA, "ana.li+news@mail.example.com.", f"mailto:{ANA}", "你好。中国", ""),
]


def submission(data, **more):
    return Submission("id", "contact", datetime.now(UTC), data.get("email"), orjson.dumps(data), **more)


def holds(expression, **data):
    return Condition("when", expression).holds(Variables(submission(data), "key"))


def mail(data, *, is_trusted=False, about=None, **settings):
    usual = {"from": "Acme.com <forms@example.com>", "to": "{{ data.name }} <{{ email }}>", "purpose": "transactional"}
    destination = SmtpDestination(type="smtp", integration="mail", **usual | settings)
    stored = submission({"email": ANA} | data, **about or {})
    composed = compose(Delivery("key", "mail", destination, stored, is_trusted=is_trusted))
    parts = [part.get_content() for part in composed.message.walk() if not part.is_multipart()]
    return "\n".join([*(str(value) for value in composed.message.values()), *parts]), composed


@pytest.mark.parametrize("text", LINKS)
def test_a_link_is_recognised_and_never_mailed_to_a_stranger(text):
    assert holds("data.name is linking", name=f"Hi {text} there")
    everywhere = "{{ data.name }} {{ posted }} {{ source.page }} {% for name in data.keys() %}{{ name }}{% endfor %}"
    settings = dict.fromkeys(("subject", "text", "html"), everywhere) | {"reply_to": "{{ data.name }} <a@example.com>"}

    shown, composed = mail({"name": text, text: [{"a": text}]}, about={"source": {"page": text}}, **settings)

    assert "spam" not in shown.lower()
    assert (composed.recipients, list(composed.left_out)) == ([ANA], ["keep_links"])


@pytest.mark.parametrize("text", NOT_LINKS)
def test_other_text_is_left_alone(text):
    assert not holds("data.name is linking", name=text)
    shown, composed = mail({"name": text}, text="Hi {{ data.name }}!")
    assert f"Hi {text}!" in shown and not composed.left_out


def test_a_missing_space_is_no_reason_for_quarantine_but_a_mail_program_would_link_it():
    assert not holds("data.name is linking", name="Dr.Li")
    assert "Spam" not in mail({"name": "Spam.Com"}, text="{{ data.name }}")[0]


def test_the_tests_take_missing_repeated_and_nested_answers():
    assert holds("data is linking and data | links | length == 3", a=["x", "a.com b.com"], b={"c": "www.c.test"}, n=1)
    assert holds("[data.a, data.b] is linking", b="a.com")
    assert holds("data.a is not linking and data.a | links | length == 0 and email is not disposable", b="")
    assert not holds("data.a | links | length > 2", b="")
    for address in ("x@mailinator.com", "X <x@Team.MAILINATOR.com>"):
        assert holds("data.other is disposable", other=["a@example.com", address])
    for text in ("mailinator.com", "x@mailinator.com.example", "mailinator.com@example.com"):
        assert not holds("data.other is disposable", other=text)


def test_the_operators_own_links_stay():
    text = "https://acme.com/a?e={{ email | urlencode }} {{ results.booking.url }} {{ data['contact.name'] }}"
    text += "{% if data.plan == 'Acme.io' %} cloud{% endif %}"
    about = {"results": {"booking": {"url": "https://cal.example/7"}}}

    shown, composed = mail({"contact.name": "Ana", "plan": "Acme.io"}, about=about, text=text)

    assert "https://acme.com/a?e=ana%40example.com https://cal.example/7 Ana cloud" in shown
    assert "Acme.com" in shown and not composed.left_out


@pytest.mark.parametrize("case", [{"is_trusted": True}, {"keep_links": True}, {"to": "sales@example.com"}])
def test_links_stay_for_a_private_form_for_your_own_people_and_on_request(case):
    assert "https://app.example/reset" in mail({"url": "https://app.example/reset"}, text="{{ data.url }}", **case)[0]


@given(st.lists(st.sampled_from(["spam", ".", "com", ".com", "<b>", "&#46;", "\u200b", " ", "<", ">", '"', "/", "é"])))
def test_no_filter_puts_a_link_together(parts):
    text = "{{ data.m }} {{ data.m | striptags }} {{ data.m | lower | trim }}"
    shown, _ = mail({"m": "".join(parts)}, text=text, html=text)
    assert not any(word.strip('./"<>') == "spam.com" for word in html.unescape(shown).split())
