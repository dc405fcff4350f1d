"""A database that has gone back in time sends nothing twice, and one that has lost nothing holds nothing."""

import asyncio
import shutil
from collections import Counter

import pytest

from forebay.local.binaries import find_postgres
from forebay.local.postgres import without_root
from forebay.local.process import run
from scripts.servers import Postgres
from tests.harness.database_faults import connected, stopped
from tests.harness.receiver import assert_each_once, received
from tests.harness.site import one_hook
from tests.harness.waiting import eventually


async def backlog(site, api, text=None):
    """A running instance, and two leads that wait because the integration is paused."""
    instance = await site.start(text or one_hook(api))
    await site.cli("pause", "acme")
    await site.until(lambda report: report["integrations"]["acme"]["halted"])
    return instance, [await site.post({"n": n}) for n in range(2)]


async def deliver(site):
    await site.cli("resume", "acme")
    return await site.settled()


@pytest.fixture
async def own_postgres(site, stack, tmp_path):
    """Gives the site a server of its own, whose files a test may replace. Returns the server's data folder."""
    site.postgres = stack.enter_context(Postgres(tmp_path / "postgres"))
    return tmp_path / "postgres/data"


@pytest.mark.slow
async def test_a_dump_of_a_running_deployment_is_checked_or_held_on_new_servers(site, api, own_postgres):
    checked = '[destinations.checked]\nintegration = "acme"\npath = "/checked"\nverify_path = "/checked/{{ key }}"\n'
    text = one_hook(api).replace('["hook"]', '["hook", "checked"]') + checked + 'settle = "1s"'
    instance, (sent, unsent) = await backlog(site, api, text)
    later = (await site.batch([{"data": {"n": 2}, "delay": "30d"}]))["items"][0]["id"]
    backup = await asyncio.to_thread(site.dump)
    for destination in ("hook", "checked"):  # stands for a lead that had not gone yet when the database was lost
        await site.cli("cancel", destination, "--id", unsent)
    await site.cli("resume", "acme")
    for destination in ("hook", "checked"):
        await site.outcome(sent, destination)
    await instance.stop()

    async with stopped(site):
        shutil.rmtree(own_postgres)
    async with connected(site) as connection:
        await connection.execute(f"create schema {site.name}")  # `restore` begins by dropping it
    await asyncio.to_thread(site.postgres.restore, site.name, backup)
    await site.management.delete_all()
    await instance.start()
    new = await site.post({"n": 3})
    await site.cli("resume", "acme")

    for lead, reason in ((sent, "unclear"), (unsent, "unclear"), (new, None)):
        assert (await site.outcome(lead))["reason"] == reason
        assert (await site.outcome(lead, "checked"))["state"] == "delivered"
    assert received(api, "/checked") == Counter([sent, unsent, new])
    assert received(api) - received(api, "/checked") == Counter([sent, new])
    assert (await site.delivery(later))["state"] == "pending"
    assert [each["made_unclear"] for each in instance.events("database restored")] == [4]
    assert "so 4 pending deliveries became unclear" in (await site.cli("status")).out
    assert "the database was restored" in (await site.cli("show", sent)).out


@pytest.mark.slow
async def test_a_dump_of_a_stopped_deployment_is_held_only_if_work_followed(site, api):
    instance, leads = await backlog(site, api)
    instance.process.kill()  # its row in the list of instances stays
    await instance.start()
    await instance.stop()
    backup = await asyncio.to_thread(site.dump)

    for ending in ({"delivered": 2}, {"dead": 2}):
        await asyncio.to_thread(site.postgres.restore, site.name, backup)
        await instance.start()
        assert await deliver(site) == ending
        await instance.stop()
    assert_each_once(api, leads)
    assert len(instance.events("database restored")) == 1


@pytest.mark.slow
async def test_a_crash_a_promotion_a_rewrite_and_pg_upgrade_hold_nothing(site, api, own_postgres, tmp_path):
    instance, leads = await backlog(site, api)
    async with stopped(site, "immediate"):
        pass
    async with stopped(site):  # recovery ends with a promotion to a new timeline, as a failover does
        (own_postgres / "recovery.signal").touch()
        (own_postgres / "postgresql.auto.conf").write_text("restore_command = 'false'")
    async with connected(site) as connection:
        assert await connection.fetchval("select timeline_id from pg_control_checkpoint()") == 2
        await connection.execute("vacuum (full, freeze) ledger_history")
    instance.process.kill()

    async with stopped(site):
        old, programs = own_postgres.rename(tmp_path / "old"), find_postgres()
        for command in (
            [programs / "initdb", own_postgres, "--username=forebay", "--encoding=UTF8", "--locale=C", "--no-sync"],
            ["cp", own_postgres / "pg_hba.conf", old],  # pg_upgrade logs in without a password
            [programs / "pg_upgrade", "-b", programs.folder, "-d", old, "-D", own_postgres, "-U", "forebay"],
        ):
            await asyncio.to_thread(run, without_root(["env", "-C", tmp_path, *command]), {"PATH": "/usr/bin:/bin"})
    await instance.start()

    assert await deliver(site) == {"delivered": 2}
    assert_each_once(api, leads)
    assert not instance.events("database restored")


@pytest.mark.slow
@pytest.mark.parametrize("witness", ["the broker", "the running instance"])
async def test_a_copy_of_the_files_that_has_forgotten_deliveries_is_held(site, api, own_postgres, tmp_path, witness):
    instance, leads = await backlog(site, api)
    async with stopped(site):
        shutil.copytree(own_postgres, tmp_path / "copy")
    assert await deliver(site) == {"delivered": 2}
    await eventually(lambda: site.management.look("mark"))

    if witness == "the broker":
        instance.process.kill()
    else:
        await site.management.delete("mark")
    async with stopped(site):
        for each in own_postgres.iterdir():
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        shutil.copytree(tmp_path / "copy", own_postgres, dirs_exist_ok=True)
    if witness == "the broker":
        await instance.start()

    assert await deliver(site) == {"dead": 2}
    new = await site.post({"n": 2})
    assert (await site.outcome(new))["state"] == "delivered"
    assert_each_once(api, [*leads, new])
    assert len(instance.events("database restored")) == 1
