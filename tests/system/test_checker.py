"""The checker must notice each planted breach, and nothing else."""

from dataclasses import replace
from math import inf

import pytest

from tests.system.checker import Checker, report
from tests.system.evidence import Act, Arrival, Destination, Evidence, Lead, TaskRun

EMAIL = "ana@example.com"


@pytest.fixture
def run():
    """Three leads of one person, posted at 0, 1 and 2 s, that arrive in order at 10, 11 and 12 s."""
    evidence = Evidence({"hook": Destination("hook", "acme", ordered_since=-inf)}, {"acme": 2})
    for n in range(3):
        evidence.leads[n] = Lead(n, EMAIL, sent_at=n, accepted_at=n + 0.1)
        body = {"n": n, "key": f"key{n}", "email": EMAIL, "amount": 1500, "version": 0}
        evidence.arrivals.append(Arrival("hook", body, 10 + n, 10 + n, 10.1 + n, call=n))
        delivery = {"state": "delivered", "reason": None, "key": f"key{n}", "kept": []}
        evidence.submissions.append({"n": n, "form": "contact", "deliveries": {"hook": delivery}})
    return evidence


def broken(evidence):
    evidence.arrivals.sort(key=lambda each: each.at)
    return list(Checker(evidence).violations())


def at(arrival, time, **body):
    return replace(arrival, at=time, earliest=time, ended=time + 0.1, body=arrival.body | body)


def test_a_good_run_passes(run):
    assert report(run) == ""


def test_a_double_is_reported_with_its_history(run):
    run.arrivals.append(at(run.arrivals[1], 20))
    assert broken(run) == ["nothing_happens_twice"]
    assert [line.split()[0] for line in report(run).splitlines()[1:5]] == ["1.000", "1.100", "11.000", "20.000"]


def test_a_resend_explains_one_new_key_but_no_repeat(run):
    run.arrivals.append(at(run.arrivals[1], 20, key="new"))
    assert broken(run) == ["nothing_happens_twice"]
    run.acts.append(Act("resend", 19, 19.1, True, "hook", (1,)))
    assert broken(run) == []
    run.arrivals.append(at(run.arrivals[-1], 21))
    assert broken(run) == ["nothing_happens_twice"]


def test_a_loss_is_caught(run):
    del run.arrivals[1]
    assert broken(run) == ["nothing_is_lost"]
    run.submissions[1]["deliveries"]["hook"]["state"] = "pending"
    assert broken(run) == ["everything_drains"]
    del run.submissions[1]
    assert broken(run) == ["accepted_leads_are_stored_once"]


def test_a_reordering_is_caught_unless_the_posts_overlapped(run):
    run.arrivals[1] = at(run.arrivals[1], 20)
    assert broken(run) == ["order_holds"]
    run.leads[1].accepted_at = 2.05
    assert broken(run) == []


def test_a_dead_delivery_may_be_overtaken_only_until_it_is_replayed(run):
    run.arrivals += [replace(at(run.arrivals[1], 1.2), call=9, status=422, acted=False), at(run.arrivals.pop(1), 20)]
    run.acts.append(replay := Act("replay", 1.5, 19, True, "hook", (1,)))
    assert broken(run) == []
    replay.ended = 1.6
    assert broken(run) == ["order_holds"]
    replay.ended, run.destinations["hook"].kind = 19, "record"
    assert broken(run) == ["newer_data_is_never_overwritten"]


def test_calls_over_a_limit_are_caught(run):
    run.calls["acme"] = [(0, 0), (0.5, 0.5), (1, 1)]
    run.destinations["hook"].partition_rate = run.destinations["hook"].partition_concurrency = 1
    assert broken(run) == []
    run.calls["acme"].append((1.2, 1.2))
    run.arrivals[1] = at(run.arrivals[1], 10.05)
    assert broken(run) == ["ordered_deliveries_go_one_at_a_time", "quotas_hold", "partition_limits_hold"]
    assert len(Checker(run).violations()["partition_limits_hold"]) == 2


def test_a_missing_result_is_caught(run):
    run.destinations["next"] = Destination("next", "acme", after="hook")
    for n, result in enumerate(["hook:key0", "hook:key1", None]):
        run.arrivals.append(replace(at(run.arrivals[n], 20 + n, result=result), destination="next"))
        run.submissions[n]["deliveries"]["next"] = run.submissions[n]["deliveries"]["hook"]
    assert [each.leads for each in Checker(run).violations()["results_reach_followers"]] == [(2,)]


@pytest.mark.parametrize(
    ("name", "promise"), [("opt out", "consent_is_respected"), ("erase", "erased_data_stays_erased")]
)
def test_an_arrival_after_an_opt_out_or_an_erasure_is_caught(run, name, promise):
    run.destinations["hook"].needs_consent = True
    run.submissions = [] if name == "erase" else run.submissions
    run.acts.append(act := Act(name, 5, 13, True, email=EMAIL))
    assert broken(run) == []
    act.ended = 6
    assert broken(run) == [promise]


def test_an_arrival_from_quarantine_is_caught(run):
    run.acts += [Act("spam", 5, 5.1, True, leads=(1,)), release := Act("release", 10.5, 10.6, True, leads=(1,))]
    assert broken(run) == []
    release.began = 11.5
    assert broken(run) == ["spam_is_stopped"]


def test_a_wrong_result_or_an_ignored_cancellation_is_caught(run):
    run.tasks = [TaskRun("a", 2, False, "delivered", 4), TaskRun("b", 3, True, "cancelled")]
    assert broken(run) == []
    run.tasks[0].result, run.tasks[1].state = 6, "dead"
    assert len(Checker(run).violations()["tasks_end_as_asked"]) == 2


def test_a_preview_that_differs_from_the_request_is_caught(run):
    run.previews = [("hook", run.arrivals[0].body | {"version": 1})]
    assert broken(run) == []
    run.previews.append(("hook", run.arrivals[1].body | {"amount": 1.5}))
    assert broken(run) == ["previews_are_true"]


def test_a_report_that_miscounts_is_caught(run):
    run.report = {"leads": 3, "destinations": {"hook": {"delivered": 3}}}
    assert broken(run) == []
    run.report = {"leads": 4, "destinations": {"hook": {"delivered": 2}}}
    assert len(Checker(run).violations()["the_report_agrees_with_the_listing"]) == 2
