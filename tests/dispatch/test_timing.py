"""A destination's `delay` and `hours`."""

import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.config.hours import Hours
from tests.dispatch.test_order import chain
from tests.harness.editing import reload
from tests.harness.receiver import writes
from tests.harness.site import one_hook, states

BERLIN = ZoneInfo("Europe/Berlin")


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).timestamp()


@pytest.mark.slow
@pytest.mark.parametrize("also", ["", 'order_by = "{{ email }}"', 'partition_by = "{{ email }}"'])
async def test_a_delay_counts_from_receipt_and_not_toward_max_age(site, api, also):
    await site.start(one_hook(api, destination=f'delay = "3s"\nmax_age = "2900ms"\n{also}'))
    began = time.monotonic()
    await site.post({"email": "ana@example.com"})

    assert await site.settled() == {"delivered": 1}
    assert writes(api)[0].at - began >= 3


async def test_a_followers_delay_counts_from_the_end_of_its_predecessor(site, api):
    api.latency = 1
    await site.start(chain(api, 'delay = "2s"'))
    await site.post({"n": "1"})

    assert await site.settled() == {"delivered": 2}
    first, second = writes(api)
    assert second.at - first.at >= 1 + 2


async def test_an_opt_out_during_a_delay_stops_the_delivery(site, api):
    await site.start(one_hook(api, destination='delay = "4s"\npurpose = "marketing"'))
    await site.post({"email": "ana@example.com"})
    await site.cli("opt-out", "ana@example.com")

    assert await site.settled() == {"suppressed": 1}
    assert writes(api) == []


async def test_outside_its_hours_a_delivery_waits_without_ageing_and_other_destinations_go_on(site, api):
    now = datetime.now(BERLIN)
    closed = f'hours = "{now + timedelta(hours=2):%H:%M}-{now + timedelta(hours=3):%H:%M}"'
    tables = one_hook(api, destination=f'max_age = "1s"\n{closed}').replace('["hook"]', '["hook", "other"]')
    other = '[destinations.other]\nintegration = "acme"\npath = "/other"\ndelay = "3s"'
    instance = await site.start(tables + other, server='time_zone = "Europe/Berlin"')
    await site.post({"n": "1"})
    await site.until(lambda status: states(status) == {"delivered": 1, "pending": 1})
    assert [call.route for call in writes(api)] == ["/other"]

    opened = f'hours = "{now - timedelta(hours=1):%H:%M}-{now + timedelta(hours=1):%H:%M}"'
    await reload(instance, {closed: opened, 'max_age = "1s"': ""})
    assert await site.settled() == {"delivered": 2}


@pytest.mark.parametrize(
    ("text", "now", "opens"),
    [
        ("Mon-Fri 09:00-17:00", "2027-01-08 17:00", "2027-01-11 09:00"),
        ("monday \u2013 friday 9:00 \u2013 17:00; Sat 10:00-12:00", "2027-01-08 17:00", "2027-01-09 10:00"),
        ("Mon, Wed 09:00-12:00, Wed 14:00-15:00", "2027-01-06 12:30", "2027-01-06 14:00"),
        ("Sat-Mon 22:00-06:00", "2027-01-05 06:00", "2027-01-09 22:00"),
        ("08:00-24:00", "2027-03-28 01:00", "2027-03-28 08:00"),
    ],
)
def test_hours_as_people_write_them(text, now, opens):
    assert Hours.parse(text).next_period(at(now), BERLIN)[0] == at(opens)


@pytest.mark.parametrize(
    "text", ["", "Mon-Fri", "9-17", "Mo 09:00-17:00", "09:00-25:00", "09:00-09:00", "9:00-17:00 x"]
)
def test_hours_that_cannot_be_read_are_refused(text):
    with pytest.raises(ValueError, match=r"expected days and times|is not a period"):
        Hours.parse(text)


@given(
    st.sampled_from(["Mon-Fri 09:00-17:00", "Sun 01:00-04:00", "22:00-06:00", "00:00-24:00"]),
    st.datetimes(datetime(2027, 1, 1), datetime(2028, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    st.integers(1, 100_000),
)
def test_the_age_at_which_a_delivery_expires_holds_exactly_max_age_of_open_time(text, moment, max_age):
    hours, now = Hours.parse(text), moment.timestamp()
    assert hours.open_s(now - hours.elapsed_s(max_age, now, BERLIN), now, BERLIN) == pytest.approx(max_age, abs=0.01)
