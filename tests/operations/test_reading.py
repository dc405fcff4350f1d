"""What lists show of a submission, what a search matches, which replies group together, and how days are counted."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.console.charts import RANGES
from forebay.contacts.gist import gist_of
from forebay.model import local_time
from forebay.model.submissions import Submission
from forebay.model.text_search import TextSearch
from forebay.operations.arguments import moment
from forebay.operations.formatting import moment as shown
from forebay.operations.objections import objection_in

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 10**12) | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=8,
)
DATA = st.dictionaries(st.sampled_from(["name", "first_name", "message", "x"]) | st.text(max_size=8), JSON, max_size=4)


def stored(data, email=None):
    return Submission("id", "contact", datetime.now(UTC), email, json.dumps(data).encode())


def exchange(sent, reply):
    return {
        "request": {"body": json.dumps(sent)},
        "reply": {"body": reply if isinstance(reply, str) else json.dumps(reply)},
    }


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        ({"your-name": "Ana", "your-message": " Hi,\n\nthere"}, "Ana", "Hi, there"),
        ({"Prénom": "Ana", "Nom": "Roux", "company_name": "Roux SA"}, "Ana Roux", "company_name: Roux SA"),
        ({"name": "", "seats": 3, "wishes": ["a demo", "prices"]}, None, "wishes: a demo, prices · seats: 3"),
        ({"comments": "x" * 500}, None, "x" * 159 + "…"),
        ({}, None, None),
    ],
)
def test_the_gist_has_the_name_and_the_start_of_the_message(data, name, message):
    assert gist_of(stored(data | {"email": "a@example.com"}, "a@example.com")) == (name, "a@example.com", message)


@pytest.mark.parametrize(
    ("text", "matches"),
    {"strasse ZOE": True, '"an offer"': True, '"offer an"': False, "zoe absent": False, "note": False, "1200": True,
     "030 901820": True, "030 901821": False, ".*": False}.items(),
)  # fmt: skip
def test_a_search_needs_every_word_in_the_values(text, matches):
    data = {
        "name": "Zoë",
        "note": "an\n offer",
        "address": {"street": "Hauptstraße"},
        "n": [1200],
        "tel": "+49 30 901820",
    }
    assert TextSearch(text).matches(stored(data)) is matches


@given(DATA, st.text(max_size=10))
def test_any_data_has_a_short_gist_and_can_be_searched_and_grouped(data, text):
    assert all(len(part or "") <= 160 and "\n" not in (part or "") for part in gist_of(stored(data))[::2])
    assert TextSearch("needle").matches(stored(data | {"other": [f"{text} Needle"]}))
    assert TextSearch(text).matches(stored({"said": text})) or '"' in text or not text.isascii()
    assert objection_in(exchange(data, data)) == objection_in(exchange(data, data | {"requestId": text}))


@given(
    st.lists(st.from_regex(r"[qxz]{1,8}( [A-Z]\d)?", fullmatch=True), min_size=2, max_size=2),
    st.lists(st.uuids(), min_size=2, max_size=2),
)
def test_replies_group_by_what_they_object_to_and_not_by_the_lead(values, ids):
    def objections(field, complaint):
        replies = (
            ({field: value}, {"ref": str(call), "at": call.int, "errors": [f'{field}: "{value}" {complaint}']})
            for value, call in zip(values, ids, strict=True)
        )
        return {objection_in(exchange(*each)) for each in replies}

    kinds = [
        objections(*each) for each in (("address1", "is bad"), ("address2", "is bad"), ("address1", "is too long"))
    ]
    assert [len(each) for each in kinds] == [1, 1, 1]
    assert len(set().union(*kinds)) == 3


def test_mail_replies_and_tracebacks_group_too():
    def mail(text):
        return objection_in({"reply": {"status": 550, "body": text}})

    def job(line, error):
        return objection_in({"traceback": f'Traceback:\n  File "app.py", line {line}, in sync\n    go()\n{error}'})

    assert mail("5.1.1 <a@b.de> is unknown x12si") == mail("5.1.1 <c@d.fr> is unknown q7ab") != mail("5.7.1 blocked")
    assert job(3, "KeyError: 'ana'") == job(3, "KeyError: 'bo'") != job(9, "KeyError: 'bo'")


@pytest.mark.parametrize("name", ["UTC", "Europe/Berlin", "Asia/Kathmandu", "Pacific/Kiritimati", "America/St_Johns"])
def test_days_and_bars_begin_by_the_local_clock(name, monkeypatch):
    zone = ZoneInfo(name)
    monkeypatch.setattr(local_time, "_source", [lambda: zone])

    assert moment("Yesterday").astimezone(zone).date() == datetime.now(zone).date() - timedelta(days=1)
    assert f"{moment('today').astimezone(zone):%T}" == "00:00:00"
    assert (
        moment("2027-07-01 00:20")
        == datetime(2027, 7, 1, 0, 20, tzinfo=zone)
        == moment(shown(moment("2027-07-01 00:20")))
    )
    for each in RANGES.values():
        starts = [at.timestamp() for at in each.starts()]
        assert len(starts) == each.bars
        assert all(earlier < later for earlier, later in pairwise(starts))
        assert all(at % min(each.bar_s, 900) == 0 for at in starts)
    assert RANGES["30d"].starts()[-1] == moment("today")
