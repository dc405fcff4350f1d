"""Whose fault a run of failures is, and when an open breaker is tried again."""

from itertools import pairwise
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from forebay.dispatch.faults.breaker import Breaker, Breakers
from forebay.dispatch.faults.failures import Failures
from forebay.model.outcomes import Failed, Forbidden, Unauthorized, Unclear
from tests.dispatch.test_outcome_policies import claim, destination


def fail(failures, keys, now, outcome=Failed, *, costly=False):
    """How many of these fail before the run counts as an outage; None if it never does."""
    for n, key in enumerate(keys, 1):
        failures.failed(claim(str(key)), outcome(), now, now)
        if failures.is_outage(outcome(), now, costly=costly, is_last_attempt=False):
            return n
    return None


def test_how_many_failures_make_an_outage():
    assert fail(Failures(), "a" * 50, 1) is None
    assert fail(Failures(), "abcdefgh", 1) == fail(Failures(), "abababab", 1) == 5
    assert fail(Failures(), "abcdefgh", 1, Unclear, costly=True) == 3
    assert fail(Failures(), "abcdefgh", 1, Unauthorized) == fail(Failures(), "abcdefgh", 1, Forbidden) == 1


@given(st.lists(st.integers(5, 40), max_size=20))
def test_recovered_outages_leave_no_memory(sizes):
    failures = Failures()
    for n, size in enumerate(sizes):
        at, keys = 10 * n, [f"{n}-{row}" for row in range(size)]
        assert fail(failures, keys, at) == 5
        for key in keys[5:]:
            failures.failed(claim(key), Failed(), at, at)
        for key in ["a trial", *keys]:
            failures.succeeded(key, at + 1)
    assert fail(failures, "abcdefgh", 10 * len(sizes)) == 5


def test_a_block_of_bad_rows_is_got_through_in_a_few_rounds_and_then_forgotten():
    failures, rounds = Failures(), []
    while opened_after := fail(failures, [f"{len(rounds)}-{n}" for n in range(1000)], len(rounds)):
        failures.succeeded("a good row", len(rounds) + 0.5)
        rounds.append(opened_after)
    for n in range(500):
        failures.succeeded(str(n), 10 + n / 100)
    assert len(rounds) == 4
    assert fail(failures, "abcdefgh", 20) <= 6


def test_the_tolerance_for_bad_rows_ends_with_time_on_a_quiet_form():
    failures = Failures()
    for n in range(1000):
        failures.failed(claim(str(n)), Failed(), 0, 0)
    failures.succeeded("a good row", 1)
    assert fail(failures, "abcdefgh", 400) == 5


def test_a_slow_success_from_before_an_outage_neither_closes_it_nor_blames_its_victims():
    breakers = Breakers("acme", ["hook"])
    fail(breakers.failures["hook"], "abc", 2)
    breakers.succeeded("hook", "slow", sent_at=1, now=2.5)
    assert fail(breakers.failures["hook"], "de", 3) == 2
    assert [each.claim.key for each in breakers.failures["hook"].to_refund()] == list("abcde")
    breakers.open("hook", Failed(), 3, costly=False)
    breakers.succeeded("hook", "slower", sent_at=1.5, now=3.5)
    assert breakers.stop("hook")
    breakers.succeeded("hook", "trial", sent_at=4, now=4)
    assert not breakers.stop("hook")


def test_deliveries_that_fail_while_others_succeed_make_no_outage():
    failures = Failures()
    fail(failures, "abcd", 1)
    failures.succeeded("good", 2)
    assert fail(failures, "abcd" * 50, 3) is None
    assert failures.failed(claim("a"), Failed(), 4, 4).is_own
    assert not failures.failed(claim("a"), Unauthorized(status=401), 4, 4).is_own


def test_an_api_that_fails_half_of_all_calls_is_not_an_outage():
    failures, chance, openings = Failures(), Random(0), 0
    for n in range(20_000):
        if chance.random() < 0.5:
            failures.succeeded(str(n), n / 100)
        elif fail(failures, [n], n / 100):
            openings += 1
            failures.succeeded("a trial", n / 100)
    assert openings <= 1


def test_a_fault_of_the_account_stops_every_destination_until_any_succeeds():
    breakers = Breakers("acme", ["a", "b"])
    breakers.open("a", Unauthorized("HTTP 401"), 1, costly=False)
    assert breakers.report(3)["b"] == {"scope": "account", "cause": "HTTP 401", "open_for_s": 2}
    breakers.succeeded("b", "key", sent_at=2, now=2)
    breakers.open("a", Unauthorized("HTTP 401"), 3, costly=False)
    assert (breakers.stop("a"), breakers.stop("b")) == (True, False)


def test_the_gaps_between_tries():
    def gaps(failed, due_at):
        breaker, seen = Breaker(), []
        breaker.open(Failed(), 0, costly=False)
        for _ in range(6):
            failed(breaker)
            seen.append(getattr(breaker, due_at))
        return seen

    def trials(costly):
        return gaps(lambda breaker: breaker.trial_failed(Failed(), 0, costly=costly, sharing=1), "trial_due_at")

    assert gaps(lambda breaker: breaker.probed(0, fails=True), "probe_due_at") == [2, 4, 8, 16, 30, 30]
    assert gaps(lambda breaker: breaker.probed(0, fails=True), "trial_due_at") == [60] * 6
    assert trials(costly=False) == [2, 4, 5, 5, 5, 5]
    assert trials(costly=True) == [4, 16, 64, 256, 900, 900]


def test_a_lead_that_always_fails_is_a_trial_about_once_an_hour_in_the_long_run():
    failures, settings, sent_at = Failures(), destination(), []
    for now in range(0, 7 * 86_400, 2):
        if not failures.backing_off(settings, now):
            failures.failed(claim(), Failed(), now, now)
            sent_at.append(now)

    assert [later - earlier for earlier, later in pairwise(sent_at[:14])] == [2**n for n in range(1, 12)] + [3600] * 2
    assert len(sent_at) < 7 * 24 + 12


def test_a_lead_does_not_back_off_when_the_reply_blames_the_account():
    failures = Failures()
    for now in range(20):
        failures.failed(claim(), Unauthorized(), now, now)
    assert not failures.backing_off(destination(), 20)
