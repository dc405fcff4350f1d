"""RabbitMQ refuses something, or the prefix is another deployment's."""

import asyncio
import itertools
from datetime import datetime

import asyncpg
import pytest

from tests.harness.proxy import Proxy
from tests.harness.receiver import assert_each_once
from tests.harness.site import Site, one_hook
from tests.harness.waiting import eventually
from tests.monitoring.test_alerts import Pager
from tests.upgrade import release


@pytest.fixture
async def tenant(site):
    """A virtual host and a login of its own, whose rights a test can change."""

    class Tenant:
        broker = f'url = "amqp://{site.name}:secret@127.0.0.1:{site.rabbitmq.port}/{site.name}"'

        async def allow(self, **rights):
            own = f"^{site.name}\\."
            usual = {"configure": own, "read": own, "write": f"{own}|^amq\\.default$"}
            await site.management.request("PUT", f"permissions/{site.name}/{site.name}", usual | rights)

        async def limit(self, queues):
            await site.management.request("PUT", f"vhost-limits/{site.name}/max-queues", {"value": queues})

    await site.management.request("PUT", f"vhosts/{site.name}", {})
    await site.management.request("PUT", f"users/{site.name}", {"password": "secret", "tags": ""})
    await Tenant().allow()
    yield Tenant()
    await site.management.request("DELETE", f"vhosts/{site.name}")


async def live_check(site, name, code):
    checks = (await site.cli("check", "--live", "--json", code=code)).json()["checks"]
    return next(each["detail"] for each in checks if each["name"] == name)


@pytest.mark.parametrize("fault", ["amq.default", pytest.param("max-queues", marks=pytest.mark.slow)])
async def test_a_refusal_is_logged_alerted_and_retried_with_a_growing_gap(site, api, stack, tenant, fault):
    await (tenant.limit(0) if fault == "max-queues" else tenant.allow(write=f"^{site.name}\\."))
    pager = await stack.enter_async_context(Pager())
    instance = await site.start(one_hook(api) + pager.settings(), broker=tenant.broker)
    ids = await site.post_many(2)

    def tries():
        refusals = instance.events("broker refuses")
        return [each for each in refusals if each["action"] == refusals[0]["action"]]

    await eventually(lambda: len(tries()) >= 3)
    times = [datetime.fromisoformat(each["timestamp"]).timestamp() for each in tries()[:3]]
    first_gap_s, second_gap_s = (later - earlier for earlier, later in itertools.pairwise(times))
    print(f"\ntried again after {first_gap_s:.1f} s and {second_gap_s:.1f} s: {tries()[0]['error']}")
    assert first_gap_s >= 1 and second_gap_s >= 2
    assert fault in await live_check(site, "broker", code=1)
    await pager.wait_for("firing", "broker_refuses")
    assert "a refusal in RabbitMQ" in (await site.cli("status")).out

    await tenant.allow()
    await tenant.limit(-1)
    assert await site.settled() == {"delivered": 2}
    assert_each_once(api, ids)
    await eventually(lambda: instance.events("broker no longer refuses"))


@pytest.mark.slow
async def test_a_queue_that_is_refused_holds_up_no_other_destination(site, api, tenant):
    await tenant.allow(configure=f"^{site.name}\\.(?!other\\.)")
    tables = one_hook(api).replace('["hook"]', '["hook", "other"]') + '[destinations.other]\nintegration = "acme"'
    await site.start(tables, broker=tenant.broker)
    await site.post_many(20)
    await site.until(lambda status: status["destinations"]["hook"]["delivered"] == 20)

    await tenant.allow()

    assert await site.settled() == {"delivered": 40}
    assert len(api.calls) == 40


async def test_the_live_check_names_each_missing_right_in_the_broker(site, api, tenant):
    site.prepare(one_hook(api), broker=tenant.broker)
    assert not await live_check(site, "broker", code=0)
    for right in ("configure", "read"):
        await tenant.allow(**{right: "^$"})
        assert f"the login needs {right}" in await live_check(site, "broker", code=1)


async def test_the_live_check_names_what_a_read_only_database_login_lacks(site, api, stack):
    await site.start(one_hook(api))
    admin, role = await asyncpg.connect(site.postgres.url), site.name
    stack.callback(admin.terminate)
    await admin.execute(f"create role {role} login password 'secret' in role pg_read_all_data")
    site.prepare(database=f'url = "postgresql://{role}:secret@127.0.0.1:{site.postgres.port}/postgres"')
    assert "INSERT on" in await live_check(site, "database", code=1)

    await admin.execute(f"alter role {role} superuser; alter role {role} set default_transaction_read_only = on")
    assert "default_transaction_read_only" in await live_check(site, "database", code=1)


@pytest.fixture
async def rival(site, stack, tmp_path):
    """Another deployment, with a schema of its own. `share` gives an instance of it the first one's prefix."""
    (tmp_path / "rival").mkdir()
    rival = await stack.enter_async_context(Site(tmp_path / "rival", site.postgres, site.rabbitmq))

    def share(text, **settings):
        instance = rival.prepare(text, **settings)
        written = instance.config.read_text()
        instance.config.write_text(written.replace(f'prefix = "{rival.name}"', f'prefix = "{site.name}"'))
        return instance

    rival.share = share
    return rival


async def assert_delivers(site, api):
    ids = await site.post_many(20)
    await api.wait_until(lambda: set(ids) <= {call.json()["id"] for call in api.calls if call.body})


@pytest.mark.slow
async def test_the_second_deployment_refuses_to_start_unless_it_takes_over(site, rival, api):
    first = await site.start(one_hook(api))
    assert await first.stop() == 0
    rival.share(one_hook(api))
    assert "belongs to another deployment" in await live_check(rival, "broker", code=1)
    assert f"FOREBAY_TAKE_OVER_PREFIX={site.name}" in (await rival.cli("serve", code=2)).err
    await first.start()
    await assert_delivers(site, api)
    assert await first.stop() == 0

    second = rival.share(None, variables={"FOREBAY_TAKE_OVER_PREFIX": site.name})
    await second.start()
    await assert_delivers(rival, api)
    assert "belongs to another deployment" in (await site.cli("serve", code=2)).err


@pytest.mark.parametrize("wiped", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_one_that_started_without_the_broker_leaves_a_foreign_prefix_alone(site, rival, api, stack, wiped):
    await site.start(one_hook(api))
    await assert_delivers(site, api)
    proxy = await stack.enter_async_context(Proxy(site.rabbitmq))
    proxy.refusing = True
    second = rival.share(one_hook(api), broker=f'url = "{proxy.url}"')
    await second.start()
    waiting = await rival.post({"n": "1"})
    if wiped:
        site.rabbitmq.kill()
        site.rabbitmq.wipe()
    proxy.refusing = False
    await asyncio.to_thread(site.rabbitmq.start)

    [refusal, *_] = await eventually(lambda: second.events("broker refuses"))
    await assert_delivers(site, api)

    assert "belongs to another deployment" in refusal["error"]
    assert not second.events("broker connected")
    assert (await rival.delivery(waiting))["state"] == "pending"


@pytest.mark.slow
async def test_the_release_keeps_its_prefix_through_an_upgrade_and_a_restore(site, rival, api, tmp_path):
    old = await release.start(site, release.FIRST.extract(tmp_path), one_hook(api))
    await assert_delivers(site, api)
    assert await old.stop() == 0
    backup = site.dump()
    rival.share(one_hook(api))

    new = await site.start()
    await assert_delivers(site, api)
    assert await new.stop() == 0
    site.postgres.restore(site.name, backup)
    await new.start()

    await assert_delivers(site, api)
    await rival.cli("serve", code=2)
