"""Long jobs under a rate, and partitions of a job."""

import pytest

from tests.harness.site import states


@pytest.mark.slow
@pytest.mark.timed
@pytest.mark.timeout(180)
async def test_jobs_that_run_for_minutes_still_start_at_their_rate(site, workers, enqueue):
    await site.start('[jobs.work]\nrate = "1/s"')
    await workers.start("app:tasks")  # it has 100 slots
    await enqueue(60, until="gate")  # none ends until all have started

    times = [each["at"] for each in await workers.seen("start", 60, timeout=90)]
    assert workers.events("end") == []
    print(f"all started within {times[-1] - times[0]:.2f} s")
    assert 0.95 <= 59 / (times[-1] - times[0]) <= 1  # the share of the rate that was used
    workers.open_gate()
    assert await site.settled() == {"delivered": 60}


@pytest.mark.slow
async def test_one_tenants_cool_down_delays_no_other_tenant(site, workers, enqueue):
    await site.start('[jobs.work]\npartition_by = "{{ data.tenant }}"')
    await workers.start()
    await enqueue(tenant="noisy", do="cool down", after=8)
    [refused] = await workers.seen("start")
    await site.until(lambda status: states(status) == {"pending": 1})
    await enqueue(5, first=1, tenant="noisy")
    await enqueue(30, first=100, tenant="calm")

    await site.until(lambda status: states(status) == {"delivered": 30, "pending": 6}, timeout=7)
    assert await site.settled() == {"delivered": 36}
    noisy = [each["at"] for each in workers.events("start")[1:] if each["data"]["tenant"] == "noisy"]
    assert len(noisy) == 6
    assert min(noisy) - refused["at"] >= 8
