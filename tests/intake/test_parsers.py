"""Properties of the parsers. For a longer fuzz run: FUZZ_EXAMPLES=100000 pytest tests/intake/test_parsers.py"""

import csv
import io
import json
import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
from aiohttp.test_utils import make_mocked_request
from hypothesis import given, settings
from hypothesis import strategies as st

from forebay.config.forms import Form
from forebay.config.limits import Limits
from forebay.config.units import Rate
from forebay.importer.items import items_of, read_rows
from forebay.importer.rows import Names, Reading
from forebay.intake.entries import make_entry
from forebay.intake.forms.field_rules import broken_rules
from forebay.intake.forms.visitors import RateLimit, visitor_address
from forebay.intake.http.bodies import parse_body
from forebay.intake.http.json_stream import JsonStream
from forebay.intake.http.refusal import Refusal
from forebay.model import exact_json
from forebay.model.errors import ForebayError
from forebay.model.states import Lane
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
        ("number", ["-1.5", ".5", "1e3", 2], ["1,5", "nan", "1 2", True]),
        ("integer", ["007", 7], ["7.0", "seven"]),
        ("phone", ["+44 (0)20 7946-0958", "555.0100 ext. 2"], ["call me", "12"]),
        ("url", ["https://example.com/a?b"], ["example.com", "javascript:alert(1)"]),
        ("date", ["2028-02-29"], ["2027-02-29", "01/02/2027", "20270201"]),
        ("text", ["x", ["x", "y"]], [{"a": 1}]),
    ],
)
def test_types(kind, good, bad):
    form = Form(destinations="hook", public=True, types={"f": kind})
    assert [value for value in (*good, *bad) if broken_rules({"f": value}, form)] == bad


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
