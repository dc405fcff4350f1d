"""The limiter as a whole, and the supervisor, in virtual time."""

import asyncio
import itertools
import math

import pytest

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.config.units import Rate
from forebay.dispatch.limits.attempt import LimitedAttempt
from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.limits.rate import RetryBudget
from forebay.ledger.cluster.leases import Grant, Handover, Orders
from forebay.model.deliveries import Lease
from forebay.model.outcomes import Withheld
from forebay.model.states import Lane
from forebay.rehearsal.meter import peak
from forebay.tasks import Supervisor
from tests.harness.virtual_time import run_virtually


def limiter_for(clock, lease_s=math.inf, quotas=None, **settings):
    grant = Grant(Lease("acme", 1), Orders(False, 0), Handover(quiet_s=3600, cooldown_s=0))
    limiter = Limiter(
        Integration(type="http", **settings),
        {"hook": Destination(type="http", integration="acme")},
        grant,
        quotas,
        RetryBudget(Rate(100, 1)),
        clock,
    )
    limiter.lease_renewed(clock.now() + lease_s, grant.orders)
    return limiter


async def call(limiter, latency_s=0.05, connect_s=0):
    """When the call left."""
    with LimitedAttempt(limiter, Lane.LIVE, "hook") as attempt:
        permit = await attempt.permit()
        await asyncio.sleep(connect_s)
        permit.use()
        await asyncio.sleep(latency_s)
        permit.close()
        return attempt.sent_at


def test_ten_minutes_of_backlog_fill_every_rate_and_pass_none():
    async def main(clock):
        limiter = limiter_for(clock, rate=["10/s", "300/min"])
        return sorted(await asyncio.gather(*(call(limiter) for _ in range(3000))))

    times = run_virtually(main)

    assert peak(times, 1) <= 10 and peak(times, 60) <= 300
    assert 3000 / (times[-1] - times[0]) >= 0.95 * 5


def test_the_last_calls_of_a_days_quota_go_although_it_runs_out_while_they_connect():
    class FiveCalls:
        left = 5

        async def reserve(self, *_):
            self.left -= 1
            return (1, None) if self.left >= 0 else (0, 86_400)

    async def main(clock):
        limiter = limiter_for(clock, quotas=FiveCalls(), rate="5/day")
        return await asyncio.gather(*(call(limiter, connect_s=0.1) for _ in range(8)), return_exceptions=True)

    assert [type(each) for each in run_virtually(main)] == [float] * 5 + [Withheld] * 3


def test_no_call_leaves_once_the_lease_may_have_run_out():
    async def main(clock):
        limiter = limiter_for(clock, lease_s=7, rate="1/s")
        return clock.now(), await asyncio.gather(*(call(limiter) for _ in range(20)), return_exceptions=True)

    began, results = run_virtually(main)

    assert [type(each) for each in results] == [float] * 7 + [Withheld] * 13
    assert results[6] < began + 7


def test_a_task_that_crashes_is_restarted_with_a_growing_gap_and_forgotten_once_it_runs():
    async def main(clock):
        supervisor, starts = Supervisor(clock), []

        async def task():
            starts.append(clock.now())
            if len(starts) <= 9:
                raise KeyError("ana@example.com")

        await supervisor.keep_running("sweeper", task)
        assert supervisor.recent_crashes() == {"sweeper": {"count": 9, "error": "KeyError"}}
        await asyncio.sleep(300)
        assert supervisor.recent_crashes() == {}
        return [later - earlier for earlier, later in itertools.pairwise(starts)]

    assert run_virtually(main) == pytest.approx([0.5, 1, 2, 4, 8, 16, 32, 60, 60], abs=0.11)
