from forebay.config.load import load
from forebay.operations.status.findings import current_findings
from forebay.rehearsal.simulator import Reply
from tests.harness.site import one_hook
from tests.harness.waiting import eventually


async def test_a_schedule_whose_source_keeps_failing_is_an_alert(site, api):
    async def late():
        return [each for each in await current_findings(config, ledger) if each.alert == "schedule_late"]

    api.fault = lambda _: Reply(401)
    schedule = f'[schedules.sync]\nform = "contact"\ncron = "* * * * *"\nsource = {{ url = "{api.url}" }}'
    config, ledger = load((await site.start(one_hook(api) + schedule)).config), await site.ledger()

    await eventually(lambda: ledger.shared.fetch("select true from schedule where cron is not null"))
    assert not await late()
    await ledger.shared.fetch("update schedule set done_until = now() - interval '1 hour'")
    assert len(await late()) == 1
