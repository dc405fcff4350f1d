"""Properties of the parsers. For a longer fuzz run: FUZZ_EXAMPLES=100000 pytest tests/intake/test_parsers.py"""

import csv
import io
import json
import os
from contextlib import suppress
from decimal import Decimal
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.parse import quote_from_bytes

import pytest
from aiohttp.test_utils import make_mocked_request
from hypothesis import given, settings
from hypothesis import strategies as st

from forebay.config.forms import Form
from forebay.config.limits import Limits
from forebay.config.units import Rate
from forebay.importer.items import items_of, read_rows
from forebay.importer.rows import Reading
from forebay.intake.entries import make_entry
from forebay.intake.forms.field_rules import broken_rules, standardise
from forebay.intake.forms.visitors import RateLimit, visitor_address
from forebay.intake.http.bodies import parse_body, raw_texts
from forebay.intake.http.charsets import undeclared_charset
from forebay.intake.http.json_stream import JsonStream
from forebay.intake.http.refusal import Refusal
from forebay.model import exact_json
from forebay.model.errors import ForebayError
from forebay.model.spelling import Names
from forebay.model.states import Lane
from forebay.model.typed_values import number_in
from tests.harness.front import ENCODINGS

fuzzed = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)))

FORM, LIMITS = Form(destinations="hook", public=True), Limits()
# A multipart header cannot say a backslash, a control character or "%22" without ambiguity.
names = st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\\%"), min_size=1).filter(
    lambda name: not name.endswith("[]")
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=4),
    max_leaves=12,
)


@st.composite
def damaged(draw, valid):
    body = draw(valid)
    for _ in range(draw(st.integers(0, 3))):
        at = draw(st.integers(0, len(body)))
        noise = st.binary(max_size=3) | st.sampled_from([b'"', b",", b"\r\n", b"--", b"%", b"[", b"}", b"\\ud800"])
        body = body[:at] + draw(noise) + body[at + draw(st.integers(0, 3)) :]
    return body


def stored(body, headers):
    pairs = parse_body(body, headers["Content-Type"], LIMITS)
    return exact_json.loads(make_entry("contact", FORM, LIMITS, pairs, key="k", lane=Lane.LIVE).data_json)


@pytest.mark.parametrize("kind", ENCODINGS)
@fuzzed
@given(pairs=st.lists(st.tuples(names, st.text()), min_size=1))
def test_any_fields_are_stored_as_sent(kind, pairs):
    assert stored(*ENCODINGS[kind](pairs)) == exact_json.gather(pairs)


@pytest.mark.parametrize("kind", ENCODINGS)
@fuzzed
@given(data=st.data())
def test_a_damaged_body_is_refused_or_can_be_stored(kind, data):
    bodies = st.lists(st.tuples(names, st.text()), max_size=3).map(lambda pairs: ENCODINGS[kind](pairs)[0])
    try:
        assert stored(data.draw(damaged(bodies)), ENCODINGS[kind]([])[1])
    except Refusal as refusal:
        assert 400 <= refusal.status < 500
        assert str(refusal).encode()


@fuzzed
@given(
    text=damaged(
        st.builds(lambda value, indent: json.dumps(value, indent=indent).encode(), json_values, st.none() | st.just(1))
    ),
    step=st.integers(1, 40),
)
def test_the_json_stream_agrees_with_the_standard_parser_wherever_the_window_ends(text, step):
    def walk(stream):
        if stream.peek() == "[":
            return [walk(stream) for _ in stream.elements()]
        if stream.peek() == "{":
            return exact_json.gather([(name, walk(stream)) for name in stream.members()])
        return stream.value()

    def streamed(read):
        stream = JsonStream(io.BytesIO(text), longest=1 << 20, most_members=1 << 20, step=step)
        value = read(stream)
        stream.end()
        return value

    def outcome(parse):
        try:
            return repr(parse())
        except ValueError:
            return "refused"

    expected = outcome(lambda: exact_json.loads(text.decode(json.detect_encoding(text))))
    assert outcome(lambda: streamed(walk)) == outcome(lambda: streamed(JsonStream.value)) == expected


def read(content, name):
    return list(items_of(read_rows(io.BytesIO(content), Path(name), Reading(Names([])), LIMITS), None))


def as_csv(notes, delimiter=","):
    text = io.StringIO()
    rows = [["email", "note"], *([f"a{n}@example.com", note] for n, note in enumerate(notes))]
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


notes = st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from(',;"\n\t|')), min_size=1)


@fuzzed
@given(notes, st.sampled_from(",;\t|"))
def test_any_cells_are_read_back_whatever_the_delimiter(notes, delimiter):
    assert [item.data["note"] for _, item in read(as_csv(notes, delimiter), "a.csv")] == [
        each.strip() for each in notes
    ]


@fuzzed
@given(
    damaged(notes.map(as_csv) | json_values.map(lambda value: json.dumps(value).encode())),
    st.sampled_from(["a.csv", "a.json", "a.jsonl"]),
)
def test_a_damaged_file_gives_rows_that_can_be_sent_or_a_clear_error(content, name):
    with suppress(ForebayError, UnicodeError):
        for _, item in read(content, name):
            assert isinstance(item, str) or exact_json.dumps([item.id, item.data])


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (
            "email",
            ["a@example.com", "zoë@bücher.example.com", ["a@example.com"], ""],
            ["a@b", "a b@c.de", ["a@c.de"] * 51],
        ),
        ("number", ["-1.5", ".5", "1e3", 2, "1,5"], ["1,5,5", "nan", "1 2", True]),
        ("integer", ["007", 7], ["7.0", "seven"]),
        ("phone", ["+44 (0)20 7946-0958", "555.0100 ext. 2"], ["call me", "12"]),
        ("url", ["https://example.com/a?b", "example.com"], ["example", "a@example.com", "javascript:alert(1)"]),
        ("date", ["2028-02-29", "01/02/2027"], ["2027-02-29", "2027-02-01T09:00", "20270201"]),
        ("text", ["x", ["x", "y"]], [{"a": 1}]),
    ],
)
def test_types(kind, good, bad):
    form = Form(destinations="hook", public=True, types={"f": kind})
    assert [value for value in (*good, *bad) if broken_rules({"f": value}, form)] == bad


@pytest.mark.parametrize(
    ("kind", "country", "typed", "expected"),
    [
        (
            "number",
            None,
            ["12,50", "1.234,5", "1 200", "1,200,000", "\uff11\uff12"],
            ["12.50", "1234.5", "1200", "1200000", "12"],
        ),
        ("number", None, ["1,500", "1.500", " 007.10"], ["1,500", "1.500", " 007.10"]),
        ("number", "DE", ["1,500", "0,125", "1.500"], ["1.5000", "0.125", "1.500"]),
        ("number", "US", ["1,500", "12,50"], ["1500", "12.50"]),
        ("number", "CH", ["1,500", "1\u2019500.50"], ["1,500", "1500.50"]),
        ("integer", None, ["1.500", "-1,500", "007"], ["1500", "-1500", "007"]),
        ("date", None, ["31.01.2027", "1/31/2027", "03/04/2027"], ["2027-01-31", "2027-01-31", "03/04/2027"]),
        ("date", "GB", ["03/04/2027", "4 March 2027"], ["2027-04-03", "2027-03-04"]),
        ("date", "US", ["03/04/2027", "31/01/2027"], ["2027-03-04", "2027-01-31"]),
        ("date", "CA", ["03/04/2027"], ["03/04/2027"]),
        ("url", None, ["www.example.de", "http://example.de", ""], ["https://www.example.de", "http://example.de", ""]),
    ],
)
def test_other_notations_are_rewritten_where_they_have_one_reading(kind, country, typed, expected):
    form = Form(destinations="hook", public=True, types={"f": kind}, country=country)

    def stored_as(value):
        return json.loads(make_entry("f", form, LIMITS, [("f", value)], key=None, lane=Lane.LIVE).data_json)["f"]

    assert list(map(stored_as, typed)) == stored_as(typed) == expected


@fuzzed
@given(st.decimals(-(10**9), 10**9, places=3) | st.decimals(0, 9999, places=2), st.sampled_from(["DE", "US"]))
def test_a_rewritten_number_keeps_its_value_at_a_crm(number, country):
    typed = f"{number:,f}".translate(str.maketrans(",.", ".,") if country == "DE" else {})
    data = {"f": typed}
    standardise(data, Form(destinations="hook", public=True, types={"f": "number"}, country=country))
    assert Decimal(data["f"]) == number
    assert data["f"] == typed or number_in(data["f"]) == float(number)


@pytest.mark.parametrize(
    ("codec", "country", "texts", "is_settled"),
    [
        (
            "cp1252",
            None,
            ["Zoë", "Müller", "João Gonçalves", "Søren Ærø", "Peña", "50 €", "£20", "20°C", "José", "Grüße"],
            True,
        ),
        ("cp1252", None, ["Irène"], False),  # too short to tell from Czech
        ("cp1252", "FR", ["Irène", "à 9h"], True),
        ("cp1250", None, ["Łukasz Wałęsa", "Dvořák"], False),
        ("cp1251", None, ["Иван"], False),
        ("cp932", None, ["山田太郎"], False),
        ("iso8859-2", "PL", ["Proszę o kontakt w środę, są pytania"], True),
        ("cp932", "JP", ["山田", "髙橋 ①"], True),
        ("euc_jp", "JP", ["山田太郎です"], True),
        ("gbk", "CN", ["张伟"], True),
    ],
)
def test_an_undeclared_charset(codec, country, texts, is_settled):
    found = [undeclared_charset([b"name", text.encode(codec)], country) for text in texts]
    read = [
        (charset.decode(text.encode(codec)), settled) for text, (charset, settled) in zip(texts, found, strict=True)
    ]
    assert read == [(text, is_settled) for text in texts]


@pytest.mark.parametrize("kind", ["urlencoded", "multipart"])
@fuzzed
@given(value=st.binary(), country=st.sampled_from([None, "DE", "PL", "JP", "CN"]))
def test_any_bytes_from_a_browser_can_be_stored(kind, value, country):
    body, headers = ENCODINGS[kind]([("a", "VALUE")])
    body = body.replace(b"VALUE", quote_from_bytes(value).encode() if kind == "urlencoded" else value)
    charset, _ = undeclared_charset(raw_texts(body, headers["Content-Type"], LIMITS), country)
    assert exact_json.dumps(dict(parse_body(body, headers["Content-Type"], LIMITS, charset=charset))["a"])


@fuzzed
@given(st.lists(st.tuples(st.sampled_from([None, 1, 2]), st.booleans()), max_size=40))
def test_posing_as_a_repeat_gains_one_post_at_most(posts):
    limit, address, stored = RateLimit(Rate(3, 100)), ip_address("203.0.113.1"), 0
    for now, (content, is_new) in enumerate(posts):
        if limit.wait_s(address, now, content):
            assert stored >= 3
        else:
            limit.settle(address, now, content, is_new=is_new)
            stored += is_new
    assert stored <= 4


@fuzzed
@given(st.lists(st.floats(0, 5), max_size=60))
def test_the_rate_limit_refuses_exactly_what_would_overfill_a_window(gaps):
    limit, now, accepted = RateLimit(Rate(3, 10)), 0, []
    for gap in gaps:
        now += gap
        full = sum(at > now - 10 for at in accepted) >= 3
        assert bool(limit.wait_s(ip_address(f"2001:db8::{len(accepted)}"), now)) == full
        accepted += [] if full else [now]


@pytest.mark.parametrize(
    ("peer", "forwarded", "expected"),
    [
        ("203.0.113.1", "198.51.100.1", "203.0.113.1"),
        ("10.0.0.1", "198.51.100.1, 203.0.113.1, 10.0.0.2", "203.0.113.1"),
        ("::ffff:10.0.0.1", "[2001:db8::1]:443", "2001:db8::1"),
        ("10.0.0.1", "198.51.100.1, unknown", "10.0.0.1"),
    ],
)
def test_only_trusted_proxies_are_believed(peer, forwarded, expected):
    request = make_mocked_request("POST", "/", {"X-Forwarded-For": forwarded}).clone(remote=peer)
    assert visitor_address(request, [ip_network("10.0.0.0/8")]) == ip_address(expected)
