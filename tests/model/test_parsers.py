"""Units, exact JSON and the headers that say how long to wait."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.config.units import Rate, parse_address, parse_duration, parse_rate, parse_size
from forebay.connectors.net.statuses import LONGEST_WAIT_S, exhausted_for, retry_after
from forebay.model import exact_json


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_duration, "500ms", 0.5),
        (parse_duration, " 1H 30m ", 5400),
        (parse_duration, "1.5 days", 129_600),
        (parse_duration, 0, 0),
        (parse_size, "256 KB", 262_144),
        (parse_rate, "100/10s", Rate(100, 10)),
        (parse_rate, "600 / min", Rate(600, 60)),
        (parse_rate, "250,000/day", Rate(250_000, 86400)),
        (parse_address, "[::1]:80", ("::1", 80)),
    ],
)
def test_units_as_people_write_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *((parse_duration, text) for text in (15, "15", "-1s", "1,5s", "1 month", "s", "")),
        *((parse_rate, text) for text in (100, "0/s", "1/0s", "1.5/s", "1,5/s", "10/10")),
        (parse_size, 256),
        (parse_address, "8080"),
    ],
)
def test_what_is_ambiguous_is_refused_with_an_example(parse, text):
    with pytest.raises(ValueError, match="such as"):
        parse(text)


@given(st.text("0123456789.,/ smhdkb:-_"), st.sampled_from([parse_duration, parse_rate, parse_size, parse_address]))
def test_units_fail_only_with_their_own_message(text, parse):
    try:
        parse(text)
    except ValueError as error:
        assert "such as" in str(error)


numbers = st.from_regex(r"-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,4})?", fullmatch=True)
strings = st.text().map(lambda text: exact_json.dumps(text).decode())
documents = st.recursive(
    numbers | strings | st.sampled_from(["true", "false", "null"]),
    lambda inner: (
        st.lists(inner, max_size=4).map(lambda items: f"[{','.join(items)}]")
        | st.dictionaries(strings, inner, max_size=4).map(lambda d: "{" + ",".join(map(":".join, d.items())) + "}")
    ),
    max_leaves=10,
)


@given(documents)
def test_json_comes_back_digit_for_digit(text):
    assert exact_json.dumps(exact_json.loads(text)).decode() == text


def test_a_repeated_json_key_loses_no_value():
    assert json.loads(exact_json.dumps(exact_json.loads('{"a": 1, "b": [2], "a": 3}'))) == {"a": [1, 3], "b": [2]}


@pytest.mark.parametrize(
    "date", ["Sun, 03 Jan 2027 08:00:30 GMT", "Sunday, 03-Jan-27 08:00:30 GMT", "Sun Jan  3 08:00:30 2027", "30"]
)
def test_retry_after_in_each_form_by_the_apis_own_clock(date):
    assert retry_after({"Retry-After": date, "Date": "Sun, 03 Jan 2027 08:00:00 GMT"}) == 30


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        ({"RateLimit": "limit=40, remaining=0, reset=2.5"}, 2.5),
        ({"RateLimit": "limit=40; remaining=1; reset=2"}, None),
        ({"RateLimit": '"day";r=9;t=900, "burst";r=0;t=4'}, 4),
        ({"RateLimit-Remaining": "0", "RateLimit-Reset": "7"}, 7),
    ],
)
def test_rate_limit_headers(headers, wait_s):
    assert exhausted_for(headers) == wait_s


def test_a_reset_given_as_a_unix_time():
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(time.time() + 600)}
    assert exhausted_for(headers) == pytest.approx(600, abs=60)


@given(st.text() | numbers | st.sampled_from(["nan", "inf", "Sun, 03 Jan 99999 08:00:30 GMT"]))
def test_no_header_can_stop_an_integration_for_ever(text):
    for wait_s in (retry_after({"Retry-After": text}), exhausted_for({"RateLimit": f"remaining=0, reset={text}"})):
        assert wait_s is None or 0 <= wait_s <= LONGEST_WAIT_S
