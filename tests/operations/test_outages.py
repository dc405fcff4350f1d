"""What operators are told around an outage, and when there is none."""

import aiohttp
import pytest

from tests.harness.console_client import Console, text_of
from tests.harness.database_faults import connected, locked, stopped
from tests.harness.site import ADMIN_TOKEN, one_hook
from tests.harness.waiting import eventually

pytestmark = pytest.mark.slow

NOTE_EACH_REPORT = """
    create table reported (broker_ok boolean);
    create function note() returns trigger language plpgsql as $$
        begin insert into reported values (new.broker_ok); return null; end $$;
    create trigger note after insert or update on instance for each row execute function note();
"""


async def test_an_instance_that_starts_well_never_reports_rabbitmq_as_unavailable(site, api):
    instance = await site.start(one_hook(api))
    await instance.stop()
    async with connected(site) as connection:
        await connection.execute(NOTE_EACH_REPORT)
        await instance.start()
        await site.outcome(await site.post({"n": 1}))

        assert [row[0] for row in await connection.fetch("select distinct broker_ok from reported")] == [True]


async def test_an_export_in_an_outage_is_refused_or_broken_off_and_logs_no_error(site, api):
    instance = await site.start(one_hook(api))
    for _ in range(4):  # more than the sockets' buffers hold
        await site.batch([{"data": {"text": "x" * 8000}, "delay": "1h"} for _ in range(1000)])

    def export():
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        return site.http.post(f"{instance.admin_url}/v1/admin/export", json={"format": "jsonl"}, headers=headers)

    async with export() as begun, stopped(site):
        assert begun.status == 200
        with pytest.raises(aiohttp.ClientPayloadError):
            await begun.read()
        async with export() as refused:
            assert (refused.status, (await refused.json())["errors"][0]["code"]) == (503, "UNAVAILABLE")
    assert len(instance.events("download broken off")) == 1


async def test_the_console_does_not_hang_with_the_database(site, api, stack):
    instance = await site.start(one_hook(api))
    console = await stack.enter_async_context(Console(instance))

    async with locked(site, f"submission, {site.name}.console_session"):
        await eventually(lambda: instance.events("spooling posts"))
        assert "Delivery has stopped" in text_of(await console.get("/submissions", 503))
