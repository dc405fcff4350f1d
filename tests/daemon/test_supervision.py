"""A background task or a whole integration that crashes is restarted, and people are told."""

import shutil

from forebay.config.load import load
from forebay.ledger import open_ledger
from forebay.rehearsal.http_api import HttpApi
from tests.harness.receiver import assert_each_once
from tests.harness.site import one_hook
from tests.harness.waiting import eventually


async def test_a_job_that_keeps_crashing_is_shown_and_alerted_while_leads_flow(site, stack, api):
    pager = await stack.enter_async_context(HttpApi())
    site.expects_errors = True
    await site.start(one_hook(api) + f'[alerts]\nwebhook = "{pager.url}"\nhold = "0"')
    database = (await site.ledger()).shared

    await database.fetch("alter table tally rename n to broken")
    await site.until(
        lambda report: any(each["crashes"].get("counters", {}).get("count", 0) >= 2 for each in report["instances"])
    )
    await pager.wait_until(lambda: any(call.json()["alert"] == "task_crashed" for call in pager.calls))
    ids = await site.post_many(2)
    await site.settled()

    assert_each_once(api, ids)
    assert {call.json()["subject"] for call in pager.calls if call.json()["alert"] == "task_crashed"} == {"counters"}
    assert "counters has crashed" in (await site.cli("status")).out


async def test_an_integration_that_cannot_start_is_tried_again_and_holds_up_no_other(site, stack, api, tls, tmp_path):
    other, ca_file = await stack.enter_async_context(HttpApi()), shutil.copy(tls.ca, tmp_path / "ca.pem")
    fragile = f"""
        [forms.other]
        destinations = ["other"]
        public = true
        [integrations.other]
        type = "http"
        base_url = "{other.url}"
        ca_file = "{ca_file}"
        [destinations.other]
        integration = "other"
    """
    site.expects_errors = True
    instance = site.prepare(one_hook(api) + fragile)
    config = load(instance.config)
    database = (await stack.enter_async_context(open_ledger(config, migrate=True))).shared
    # A lease held elsewhere keeps the integration from starting until its certificate file has gone.
    await database.fetch("insert into lease (integration, holder, expires_at) values ('other', 'x', now() + '1h')")
    await instance.start()
    ca_file.rename(tmp_path / "moved.pem")
    await database.fetch("update lease set expires_at = now() where integration = 'other'")

    waiting = await site.post_many(2, form="other")
    await eventually(lambda: database.value("select crashes ? 'integration other' from instance"))
    ids = await site.post_many(2)
    await api.wait_until(lambda: len(api.writes) == 2)
    assert not other.calls
    (tmp_path / "moved.pem").rename(ca_file)

    assert await site.settled() == {"delivered": 4}
    assert_each_once(api, ids)
    assert_each_once(other, waiting)
