"""The window, the throttle and the slots, on a virtual clock."""

import heapq
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forebay.config.units import Rate
from forebay.connectors.close.settings import CloseIntegration
from forebay.connectors.hubspot.settings import HubSpotIntegration
from forebay.dispatch.limits.concurrency import Concurrency
from forebay.dispatch.limits.rate import RetryBudget, Window
from forebay.dispatch.limits.throttle import Throttle
from forebay.importer.dry_run import least_duration_s
from forebay.rehearsal.meter import Meter, peak

rates = st.builds(Rate, st.integers(5, 200), st.sampled_from([1.0, 2.0, 10.0]))


def saturate(window, rate, trip, *, windows=12, now=0.0):
    """Send as fast as an even pace and the window allow. `trip` gives a call's time out and time back."""
    arrivals, replies = [], []
    while len(arrivals) < windows * rate.calls:
        while replies and replies[0][0] <= now:
            replied_at, sent_at = heapq.heappop(replies)
            window.answered(sent_at, replied_at)
        if wait_s := window.wait(now) or 0.01 * window.is_backed_up(now, 0):
            now += wait_s + 1e-9
            continue
        window.reserve()
        window.sent(now)
        out_s, back_s = trip(now)
        arrivals.append(now + out_s)
        heapq.heappush(replies, (now + out_s + back_s, now))
        now += 0.9 / rate.per_second
    return sorted(arrivals)


@settings(max_examples=30)
@given(rates, st.randoms(use_true_random=False))
def test_the_quota_holds_at_a_receiver_that_stalls(rate, chance):
    starts = [0, *(chance.uniform(1, 10) * rate.window_s for _ in range(3))]
    stalls = [(at, at + chance.uniform(0, 0.15 if at else 0.45)) for at in starts]

    def trip(now):
        return max([0.001, *(end - now for start, end in stalls if start <= now)]), 0.001

    assert peak(saturate(Window(rate), rate, trip), rate.window_s) <= rate.calls


@settings(max_examples=30)
@given(rates, st.integers())
def test_an_uneven_api_still_gets_95_percent_of_its_quota(rate, seed):
    chance = random.Random(seed)
    arrivals = saturate(Window(rate), rate, lambda _: (0.001, chance.uniform(0.001, 0.5)), windows=20)
    assert peak(arrivals, rate.window_s) <= rate.calls
    assert len(arrivals) / (arrivals[-1] - arrivals[0]) >= 0.95 * rate.per_second


@given(rates, st.floats(0, 3), st.integers(1, 4))
def test_a_new_owner_leaves_room_for_the_most_that_the_last_can_have_sent(rate, gap_s, burst):
    earlier = [-max(0, n - burst) / rate.per_second for n in range(1, rate.calls + 1)]
    window = Window(rate)
    window.assume_busy_until(0, rate.per_second, burst)
    later = saturate(window, rate, lambda _: (0, 0), windows=2, now=gap_s)
    assert peak(earlier + later, rate.window_s) <= rate.calls


@pytest.mark.parametrize("configured", [4, 40, math.inf])
@pytest.mark.parametrize("real", [Rate(25, 1), Rate(100, 10), Rate(300, 60)])
def test_the_throttle_finds_the_real_quota(real, configured):
    throttle = Throttle(configured * real.per_second, real.window_s if configured < math.inf else 1, 0)
    meter, now, answers, settled_at = Meter(), 0.0, [], 20 * real.window_s
    while now < 200 * real.window_s:
        throttle.called(now)
        if wait_s := meter.wait(real, now):
            throttle.refused(now, now + 0.001, math.ceil(wait_s))
        else:
            meter.count(now)
        answers += [not wait_s] if now > settled_at else []
        now = max(now + max(1 / throttle.per_second(now), 0.002), throttle.cooldown_until)

    assert answers.count(False) / len(answers) < 0.02
    assert answers.count(True) / (now - settled_at) > 0.8 * real.per_second


def test_one_stray_429_costs_only_its_cooldown():
    throttle = Throttle(50, 1, 0)
    for n in range(100):
        throttle.called(n / 50)
    throttle.refused(2, 2.01, 30)
    assert (throttle.cooldown_until, throttle.per_second(33)) == (32.01, 50)


@pytest.mark.parametrize("every", [20, 50, 400])
@pytest.mark.parametrize("at_random", [False, True])
def test_429s_that_come_at_any_rate_cost_little_more_than_their_waits(every, at_random):
    throttle, chance, now, refusals = Throttle(50, 1, 0), random.Random(every), 0.0, 0
    for n in range(1, 200 * every + 1):
        throttle.called(now)
        if chance.randrange(every) == 0 if at_random else n % every == 0:
            throttle.refused(now, now + 0.001, 1)
            refusals += 1
        now = max(now + 1 / throttle.per_second(now), throttle.cooldown_until)
    assert (200 * every / 50 + refusals) / now >= 0.8


@settings(max_examples=30)
@given(rates.filter(lambda rate: rate.per_second >= 20), st.floats(0.8, 4.5), st.floats(0.2, 3))
def test_the_quota_holds_however_long_and_often_the_receiver_stalls(rate, stall_s, calm_s):
    def trip(now):
        into_cycle_s = (now - 1) % (stall_s + calm_s)
        return max(0.001, stall_s - into_cycle_s if now > 1 else 0), 0.001

    assert peak(saturate(Window(rate), rate, trip), rate.window_s) <= rate.calls


@pytest.mark.parametrize("calm_s", [0.6, 0.9, 1.3, 2])
@pytest.mark.parametrize("rate", [Rate(40, 1), Rate(100, 1)])
def test_the_quota_holds_through_many_brief_stalls(rate, calm_s):
    def trip(now):
        return max(0.001, 0.4 - (now - 1) % (0.4 + calm_s) if now > 1 else 0), 0.001

    assert peak(saturate(Window(rate), rate, trip, windows=30), rate.window_s) <= rate.calls


@given(st.integers(1, 200), st.integers(1, 20))
def test_the_shares_of_the_retry_budget_never_add_up_to_more_than_it(calls, instances):
    budget, now, spent = RetryBudget(Rate(calls, 1)), 0.0, 0
    budget.divide_among(instances)
    while now < 60:
        if wait_s := budget.window.wait(now):
            now += wait_s + 1e-9
        else:
            budget.window.reserve()
            budget.window.sent(now)
            spent += 1
    assert 0.45 * 60 * calls <= spent * instances <= 60 * calls + instances


def test_slots_grow_under_a_backlog_and_halve_after_a_429_and_when_idle():
    slots = Concurrency(2, 64, 1, 0)

    def limits(seconds, *, backlog):
        seen = []
        for now in seconds:
            if backlog:
                slots.starved()
            slots.adjust(now)
            seen.append(slots.limit)
        return seen

    assert limits(range(4), backlog=True) == [8, 32, 64, 64]
    slots.back_off(cooldown_until=5)
    assert limits(range(4, 8), backlog=True) == [32, 32, 32, 64]
    assert limits(range(8, 20), backlog=False) == [64, 32, 32, 16, 16, 8, 8, 4, 4, 2, 2, 2]


def test_an_imports_duration_counts_every_call_that_a_vendor_needs():
    close = CloseIntegration.model_validate({"type": "close", "api_key": "key"})
    hubspot = HubSpotIntegration.model_validate({"type": "hubspot", "token": "token"})
    assert least_duration_s(close, 10_000) == 1500
    assert least_duration_s(hubspot, 10_000) == 20


def test_calls_that_are_still_connecting_count_toward_a_stalled_receivers_backlog():
    window = Window(Rate(40, 1))
    for n in range(37):
        window.reserve()
        window.sent(n / 40)
    assert not window.is_backed_up(1, ahead=0)

    for _ in range(3):
        window.reserve()
    assert window.is_backed_up(1, ahead=0)
