import re

import pytest

from forebay.config.load import load
from forebay.rehearsal.drill.run import Drill
from forebay.rehearsal.simulator import ActThenReply, Reply
from tests.harness.receiver import script
from tests.harness.scene import longest_pause, two_hooks

pytestmark = pytest.mark.slow


async def test_a_drill_passes_touches_no_real_api_and_leaves_nothing_behind(site, api):
    secrets = f'oauth = {{ token_url = "{api.token_url}", client_id = "i", client_secret = "s" }}'
    await site.start(two_hooks(api, f'rate = ["60/s", "100000/day"]\nprobe_path = "/health"\n{secrets}'))

    ran = await site.cli("drill", "--json", "--submissions", 200, "--outage", "2s")
    report = ran.json()
    print(ran.err, report)

    assert all(each in ran.err for each in ("lose PostgreSQL", "504", "502", "revoked"))
    assert "No call met" not in ran.err
    assert report | {"passed": True, "accepted": 200, "lost": 0, "doubled": 0, "failures": []} == report
    assert report["delivered"] + report["held"] == 400
    assert 55 <= report["peaks"][0]["peak"] <= 60
    assert report["recovered_in_s"] > 400 / 60
    assert not api.calls
    assert (await site.status())["submissions"] == 0
    assert not await (await site.ledger()).shared.fetch("select from pg_namespace where nspname like 'drill%'")
    assert not [q for q in await site.management.request("GET", "queues") if q["name"].startswith("drill")]


async def test_a_drill_fails_on_each_planted_fault(site, api):
    instance = site.prepare(two_hooks(api, 'rate = "50/s"'))
    async with Drill(load(instance.config), print) as drill:
        drill.tables["integrations"]["acme"]["rate"] = "200/s"
        faults, server = script(Reply(200), ActThenReply(503)), drill.stand_ins["acme"].server
        # Only once the survivor has taken over, or the kill could turn either fault into a held delivery.
        server.fault = lambda call: faults(call) if call.route == "/plain" and longest_pause(server.calls) > 5 else None

        verdict = await drill.run(submissions=80, outage_s=0.5, timeout_s=90)

    assert (verdict.lost, verdict.doubled) == (1, 1)
    assert verdict.failures[:2] == ["plain: 1 lost", "plain: 1 doubled"]
    assert "against a quota of 50/s" in verdict.failures[2]


async def test_a_drill_shows_a_configuration_that_would_lose_leads(site, api):
    site.prepare(two_hooks(api) + 'max_age = "1s"')
    ran = await site.cli("drill", "--submissions", 30, "--outage", "3s", code=1)
    [lost] = re.findall(r"FAIL\n  plain: (\d+) lost \(dead: expired\)", ran.out)
    assert int(lost) >= 7, "those that were stored before PostgreSQL went away have waited longest"
