"""`init`, then `serve --local`, as a newcomer runs them."""

import asyncio
import os
import re
import signal
from pathlib import Path

import aiohttp
import pytest

from forebay.config.load import load
from forebay.config.starter import write_starter
from forebay.local.addresses import holding
from forebay.local.base import is_listening
from forebay.local.process import Process
from forebay.model.errors import ConfigError
from scripts.servers import free_port
from tests.harness.receiver import assert_each_once
from tests.harness.site import FOREBAY, forebay
from tests.harness.waiting import eventually


@pytest.fixture
def starter(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_starter(path := tmp_path / "config.toml")
    return path


def test_a_command_finds_the_private_servers_only_while_they_run(starter, tmp_path, monkeypatch):
    (data := tmp_path / "forebay-data").mkdir()
    monkeypatch.chdir(data)
    starter.write_text(starter.read_text() + '[database]\nschema = "mine"\n')
    with holding(data) as publish:
        publish({"database": {"url": "postgresql://here"}, "broker": {"url": "amqp://here"}})
        database = load(starter).database
    assert (database.url.get_secret_value(), database.schema_name) == ("postgresql://here", "mine")

    with pytest.raises(ConfigError, match="set both, or start `forebay serve --local`"):
        load(starter)


@pytest.mark.parametrize(
    ("added", "message"),
    [('[database]\nurl = "postgresql://mine"', "--local runs its own servers"), ("[sever]", 'unknown key "sever"')],
)
async def test_a_configuration_that_will_not_do_is_refused_before_a_server_starts(starter, added, message):
    starter.write_text(starter.read_text() + added)
    ran = await forebay("serve", "--local", cwd=starter.parent)
    assert (ran.code, message in ran.err) == (2, True)
    assert not starter.with_name("forebay-data").exists()


def processes_of(folder):
    """By id, the name of each process whose home or working directory is in the folder."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_at_home = b"\0HOME=" + bytes(folder) in b"\0" + (process / "environ").read_bytes()
            if is_at_home or (process / "cwd").readlink().is_relative_to(folder):
                found[int(process.name)] = (process / "comm").read_text().strip()
        except OSError:
            continue
    return found


@pytest.mark.slow
async def test_leads_outlive_a_stop_and_a_kill_and_no_process_does(tmp_path, api, stack):
    assert (await forebay("init", cwd=tmp_path)).code == 0
    config, port = tmp_path / "config.toml", free_port()
    config.write_text(config.read_text().replace(":8080", f":{port}").replace(":8081", f":{free_port()}"))
    http = await stack.enter_async_context(aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)))

    addresses = set()

    async def start(*options):
        daemon = Process("Forebay", [FOREBAY, "serve", "--local", *options], cwd=tmp_path, log=tmp_path / "log")
        stack.callback(daemon.kill)
        await asyncio.to_thread(daemon.wait_until, lambda: is_listening(port))
        assert {"postgres", "beam.smp", "epmd"} <= set(processes_of(tmp_path).values())
        addresses.add((tmp_path / "forebay-data/addresses.json").read_text())
        assert len(addresses) == 1, "a server has moved to another port"
        return daemon

    async def post():
        async with http.post(f"http://127.0.0.1:{port}/f/contact", data={"email": "ana@example.com"}) as reply:
            assert reply.status == 202
            return (await reply.json())["id"]

    async def cli(*arguments, code=0):
        ran = await forebay(*arguments, "--config", config)
        assert ran.code == code, ran.out + ran.err
        return ran.out + ran.err

    async def nothing_runs():
        return not processes_of(tmp_path)

    daemon = await start()
    leads = [await post()]
    await cli("check", "--live")
    assert "ana@example.com" in await cli("show", leads[0], "--reveal")
    assert "another `forebay serve --local`" in await cli("serve", "--local", code=1)
    await asyncio.to_thread(daemon.stop, signal.SIGINT)
    assert daemon.exit_code == 0
    await eventually(nothing_runs)

    daemon = await start()
    leads.append(await post())
    daemon.kill()
    daemon = await start("--processes", "2")  # at once, while the old servers are still stopping
    daemon.kill()
    await eventually(nothing_runs)
    assert "start `forebay serve --local`" in await cli("status", code=2)

    example = re.sub(r"(?m)^#(?!url|\[database|\[broker| )", "", config.read_text())
    config.write_text(example.replace("= []", '= ["hook"]').replace("https://api.acme.test", api.url))
    daemon = await start()
    await cli("backfill", "hook")
    await api.wait_until(lambda: len(api.calls) >= 2)

    [broker] = [pid for pid, name in processes_of(tmp_path).items() if name == "beam.smp"]
    os.kill(broker, signal.SIGKILL)
    leads.append(await post())
    await api.wait_until(lambda: len(api.calls) >= 3, timeout=90)
    assert_each_once(api, leads)
