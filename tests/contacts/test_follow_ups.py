"""Erasure covers the follow-ups that jobs submit, before it and after it."""

from pathlib import Path

import pytest

from tests.harness.site import one_hook
from tests.harness.waiting import eventually
from tests.operations.test_privacy import erasures_finished, readable

ANA, BO, CY = "ana@example.com", "bo@example.com", "cy@example.com"


@pytest.mark.slow
async def test_a_running_job_cannot_store_an_erased_person_again(site, api, workers, enqueue):
    await site.start(one_hook(api) + "[jobs.work]")
    await site.cli("pause", "acme")
    await workers.start("follow_up_app:worker", cwd=Path(__file__).parent)
    before = [{"note": "private, with no address"}, {"email": CY, "note": "Cy's own"}]
    [hers] = await enqueue(email=ANA, before=before, after=[{"email": ANA, "note": "private"}])
    listed = [{"email": ANA, "note": "private"}, {"email": BO, "referred_by": ANA}, {"note": "Bo's own"}]
    [his] = await enqueue(first=1, email=BO, before=[], after=listed)
    await eventually(lambda: all((workers.folder / f"waiting-{each}").exists() for each in (hers, his)))

    erased = (await site.cli("erase", ANA, "--wait", "0", "--json")).json()
    assert (erased["submissions"], erased["waiting_for"]) == (2, ["work"])
    workers.open_gate()
    assert (await site.outcome(his, "work"))["state"] == "delivered"
    await erasures_finished(site)
    await site.cli("resume", "acme")
    await site.settled()

    delivered = sorted((each.json()["data"] for each in api.calls), key=str)
    assert delivered == [{"email": BO, "referred_by": ""}, before[1], listed[2]]
    assert ANA not in await readable(site)
    assert "no address" not in await readable(site)
